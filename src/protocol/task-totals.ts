// How many tasks are in each state, for the run's record.

/** They add up to what was submitted. The items that a stream of known length has yet to take count as `waiting`. */
export interface TaskTotals {
  done: number;
  /** Up to date, or found in a checkpoint. */
  cached: number;
  failed: number;
  cancelled: number;
  /** They were running when their driver was lost. */
  cutOff: number;
  running: number;
  waiting: number;
}

export const NO_TASKS: TaskTotals = { done: 0, cached: 0, failed: 0, cancelled: 0, cutOff: 0, running: 0, waiting: 0 };

export interface TaskProgress {
  tasks: TaskTotals;
  workers: number;
  /** The workers' `processes`, added up. */
  runners: number;
  /** A stream has more items to take, and cannot tell how many. */
  isOpenEnded?: boolean;
}
