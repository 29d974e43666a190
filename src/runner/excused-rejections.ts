// When a task's client is closed under it, all that waits for its children is rejected, and nobody may be left to handle
// that. Such a rejection must not end the runner, which may be running another task by then.
import { ownerOfThisCode } from "./async-context.js";

/** The errors with which clients were closed, and the tasks that lost children by that. */
const excused = new WeakSet<object>();
let isListening = false;

/** With `task`, any rejection in its code is excused, since that code may wrap the error in one of its own. */
export function excuseRejections(cause: Error, task: object | undefined): void {
  excused.add(cause);
  if (task) excused.add(task);
  if (!isListening) process.on("unhandledRejection", onUnhandledRejection);
  isListening = true;
}

function onUnhandledRejection(reason: unknown): void {
  const suspects = [reason, (reason as Error | undefined)?.cause, ownerOfThisCode()];
  if (suspects.some((suspect) => excused.has(suspect as object))) return;
  // Node would have thrown it but for this listener, unless the user has one too.
  if (process.listenerCount("unhandledRejection") === 1) throw reason;
}
