// Which task a piece of code belongs to. A timer that one task leaves behind fires during a later task, and must not
// save a state in that one's name.
import type * as AsyncHooks from "node:async_hooks";
import { createRequire } from "node:module";
import type { CurrentTask } from "./current-task.js";

/** A `RunningTask`, as far as the code that runs in it needs one. */
export interface CodeOwner {
  readonly view: CurrentTask;
  isTooLateFor(call: "currentTask"): boolean;
}

/** Absent until `batchpool/task` is imported. */
let storage: AsyncHooks.AsyncLocalStorage<CodeOwner | undefined> | undefined;

export function followAsyncWork(): void {
  const { AsyncLocalStorage } = createRequire(import.meta.url)("node:async_hooks") as typeof AsyncHooks;
  storage ??= new AsyncLocalStorage();
}

export function isFollowingAsyncWork(): boolean {
  return storage !== undefined;
}

/** Work that belongs to no task, such as a connection that all share, counts as part of whichever task is running. */
export function runAsPartOf<Result>(task: CodeOwner | undefined, work: () => Result): Result {
  return storage === undefined ? work() : storage.run(task, work);
}

export function ownerOfThisCode(): CodeOwner | undefined {
  return storage?.getStore();
}
