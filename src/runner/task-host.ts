// Where `batchpool/task` meets the runner. Each has its own copy of our code, so they meet on the global object.
import { TASK_HOST_KEY, type RunnerHook } from "../common/runner-hook.js";
import type { CurrentTask } from "./current-task.js";
import type { PerRunnerValues } from "./per-runner.js";

export interface TaskHost extends RunnerHook {
  readonly isRunner: boolean;
  readonly values: PerRunnerValues;
  currentTask(): CurrentTask | undefined;
  /** From now on, remember which task began each piece of asynchronous work. That slows promises down a little. */
  followAsyncWork(): void;
}

/** Gives the host that the process has already, if it has one. A runner installs its own before it loads any other code. */
export function installTaskHost(host: TaskHost): TaskHost {
  if (!(TASK_HOST_KEY in globalThis)) Object.defineProperty(globalThis, TASK_HOST_KEY, { value: host });
  return Reflect.get(globalThis, TASK_HOST_KEY) as TaskHost;
}
