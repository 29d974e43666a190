// How a job's state is worded, alike in errors, in the progress line and on the dashboard.
import { groupBy } from "./group.js";

interface JobWithState {
  state: string;
  reason?: string;
}

/** Groups jobs by a label such as "PENDING (Priority)". */
export function groupByState<Job extends JobWithState>(jobs: readonly Job[]): Map<string, Job[]> {
  return groupBy(jobs, ({ state, reason }) => (reason ? `${state} (${reason})` : state));
}

/** A count for each label, such as "2 PENDING (Priority)", the commonest first. */
export function countByState(jobs: readonly JobWithState[]): string[] {
  const groups = [...groupByState(jobs)].sort(([, a], [, b]) => b.length - a.length);
  return groups.map(([label, members]) => `${members.length} ${label}`);
}
