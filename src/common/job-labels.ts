// One wording for jobs, in errors, in the progress line and on the dashboard.

interface Stated {
  state: string;
  reason?: string;
}

/** Jobs by a label such as "PENDING (Priority)". */
export function groupByState<Job extends Stated>(jobs: readonly Job[]): Map<string, Job[]> {
  const groups = new Map<string, Job[]>();
  for (const job of jobs) {
    const label = job.reason ? `${job.state} (${job.reason})` : job.state;
    if (!groups.has(label)) groups.set(label, []);
    groups.get(label)!.push(job);
  }
  return groups;
}

/** Such as "2 PENDING (Priority)", the commonest first. */
export function countByState(jobs: readonly Stated[]): string[] {
  const groups = [...groupByState(jobs)].sort(([, a], [, b]) => b.length - a.length);
  return groups.map(([label, { length }]) => `${length} ${label}`);
}
