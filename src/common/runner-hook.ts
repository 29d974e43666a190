// What any copy of the library can learn of the runner that it is loaded in. runner/task-host.ts has the rest.
export const TASK_HOST_KEY = Symbol.for("batchpool.task");

export interface RunnerHook {
  /** Gives the driver a notice. Absent outside a runner. */
  readonly notifyDriver?: (text: string) => void;
}

export function runnerHook(): RunnerHook {
  return (Reflect.get(globalThis, TASK_HOST_KEY) as RunnerHook | undefined) ?? {};
}
