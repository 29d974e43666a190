// Keeps batchpool's own work around a task, such as hashing its files, from counting towards the task's `timeout`.
import { tellWorker } from "./pipe.js";
import { TaskLoop } from "./task-loop.js";

/** The calls of `withoutTimeout` that have not ended. */
let pauses = 0;

/** The running task's `timeout` does not run during `work`, and starts again in full after it. */
export async function withoutTimeout<Result>(work: () => Promise<Result>): Promise<Result> {
  if (TaskLoop.present?.watch()?.place.batch.timeoutMs === undefined) return work();
  if (pauses === 0) tellWorker({ type: "timeoutPaused" });
  pauses++;
  try {
    return await work();
  } finally {
    pauses--;
    if (pauses === 0) tellWorker({ type: "timeoutRestarted" });
  }
}
