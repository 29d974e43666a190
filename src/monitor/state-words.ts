import type { RecordedState } from "../protocol/task-history.js";

/** In the order in which counts are shown. */
export const STATE_WORDS: Record<RecordedState, string> = {
  done: "done",
  cached: "cached",
  failed: "failed",
  cancelled: "cancelled",
  cutOff: "cut off",
  running: "running",
  waiting: "waiting",
};
