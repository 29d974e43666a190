// A task's `log`. The worker writes the file (worker/runner-output.ts), because it also sees what native code and child
// programs print, and outlives a runner that crashes or is killed.
import { BatchpoolError } from "../common/errors.js";
import { holdsCommands } from "../protocol/task-history.js";
import { askWorker } from "./pipe.js";
import { TaskLoop } from "./task-loop.js";

let isOpen = false;

/** Call this inside a running task. `path` is absolute, and its directory exists. The log is complete when this settles. */
export async function withLog<Result>(path: string, run: () => Result | Promise<Result>): Promise<Result> {
  const { task, place } = TaskLoop.present!.watch()!;
  const append = task.view.attempt > 1;
  // A command has pipes of its own. What the runner prints meanwhile is left over from other tasks.
  const takesRunnerOutput = !holdsCommands(place.group);
  const opened = await askWorker({ type: "openLog", path, append, takesRunnerOutput });
  if (opened?.logProblem !== undefined) throw logError(path, opened.logProblem);

  isOpen = true;
  let result: Result;
  try {
    result = await run();
  } catch (thrown) {
    await closeLog(path, thrown);
    throw thrown;
  }
  await closeLog(path);
  return result;
}

export function hasLog(): boolean {
  return isOpen;
}

/** `thrown` is the task's own error, if it has failed. */
async function closeLog(path: string, thrown?: unknown): Promise<void> {
  isOpen = false;
  const closed = await askWorker({ type: "closeLog" });
  if (closed?.logProblem !== undefined) throw logError(path, closed.logProblem, thrown);
}

function logError(path: string, problem: string, cause?: unknown): BatchpoolError {
  const message = `Cannot write the log ${path}: ${problem}. Make room there, or choose another \`log\`.`;
  return new BatchpoolError("STORAGE_FAILED", message, { cause, details: { path } });
}
