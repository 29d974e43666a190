// Where `batchpool/task` meets the runner. Each has its own copy of our code, so they meet on the global object.
import type { CurrentTask } from "./current-task.js";
import type { PerRunnerValues } from "./per-runner.js";

export interface TaskHost {
  readonly isRunner: boolean;
  readonly values: PerRunnerValues;
  currentTask(): CurrentTask | undefined;
  /** From now on, remember which task began each piece of asynchronous work. That slows promises down a little. */
  followAsyncWork(): void;
}

const KEY = Symbol.for("batchpool.task");

/** Gives the host that the process has already, if it has one. A runner installs its own before it loads any other code. */
export function installTaskHost(host: TaskHost): TaskHost {
  if (!(KEY in globalThis)) Object.defineProperty(globalThis, KEY, { value: host });
  return Reflect.get(globalThis, KEY) as TaskHost;
}
