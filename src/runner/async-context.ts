// Which task a piece of code belongs to. A timer that one task leaves behind fires during a later task, and must not
// save a state in that one's name.
import type * as AsyncHooks from "node:async_hooks";
import { createRequire } from "node:module";
import type { RunningTask } from "./running-task.js";

/** Absent until `batchpool/task` is imported. */
let storage: AsyncHooks.AsyncLocalStorage<RunningTask | undefined> | undefined;

export function followAsyncWork(): void {
  const { AsyncLocalStorage } = createRequire(import.meta.url)("node:async_hooks") as typeof AsyncHooks;
  storage ??= new AsyncLocalStorage();
}

export function isFollowingAsyncWork(): boolean {
  return storage !== undefined;
}

/** Work that belongs to no task, such as a connection that all share, counts as part of whichever task is running. */
export function runAsPartOf<Result>(task: RunningTask | undefined, work: () => Result): Result {
  return storage === undefined ? work() : storage.run(task, work);
}

export function ownerOfThisCode(): RunningTask | undefined {
  return storage?.getStore();
}
