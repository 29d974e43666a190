// When a job runs out of memory, the kernel kills its largest task, which has mostly done the most work and is the
// hardest to place again. Some batch systems end the whole job. So just before that, the worker kills the youngest.
import { YIELDING_SHARE } from "../../protocol/usage.js";

export interface YieldCandidate {
  startedAt: number;
  mayYield: boolean;
}

export interface JobUse {
  bytes: number;
  /** At the sample before. */
  earlierBytes: number;
  limitBytes: number;
}

/** The oldest task never yields, so some work always gets done. */
export function chooseToYield<Task extends YieldCandidate>(tasks: readonly Task[], use: JobUse): Task | undefined {
  if (use.bytes <= YIELDING_SHARE * use.limitBytes || use.bytes <= use.earlierBytes) return undefined;
  const oldestFirst = tasks.toSorted((a, b) => a.startedAt - b.startedAt);
  return oldestFirst.slice(1).findLast(({ mayYield }) => mayYield);
}

/**
 * A task may also grow too fast for a sample to see it coming. The kernel then judges each process as if it used so many
 * thousandths of the job's limit more than it does. So it kills an idle runner first, then a young task, and the worker last.
 */
export const KILL_SCORES = { idle: 1000, young: 600, settled: 200 };

/** The tasks that the kernel should spare if it can: all but the youngest, and any that keeps within what it states. */
export function chooseSettled<Task extends { startedAt: number; keepsToStated: boolean }>(
  tasks: readonly Task[],
): Task[] {
  const latestStart = Math.max(...tasks.map(({ startedAt }) => startedAt));
  return tasks.filter(({ startedAt, keepsToStated }) => startedAt < latestStart || keepsToStated);
}
