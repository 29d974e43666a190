import type { AttemptEnd } from "../protocol/task-history.js";

/** What happened to an attempt, to follow "it". */
export const ATTEMPT_ENDS: Record<AttemptEnd, string> = {
  done: "succeeded",
  failed: "failed",
  timeout: "timed out",
  crashed: "crashed",
  outOfMemory: "was stopped for want of memory",
  walltime: "was cut off by its job's walltime",
  jobEnded: "was cut off when its job ended",
  workerLost: "was cut off when its worker was lost",
  cancelled: "was cancelled",
};
