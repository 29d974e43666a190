// When a job runs out of memory, the kernel kills its largest task, which has mostly done the most work and is the
// hardest to place again. Some batch systems end the whole job. So just before that, the worker kills the youngest.
import { YIELDING_SHARE } from "./tuning.js";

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
