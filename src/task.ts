// `batchpool/task`: for code that runs in tasks. It is small, and a module that imports it is not part of the driver.
import { invalidOption } from "./common/errors.js";
import type { CurrentTask } from "./runner/current-task.js";
import { PerRunnerValues } from "./runner/per-runner.js";
import { installTaskHost, type TaskHost } from "./runner/task-host.js";

export type { CurrentTask };

const host = installTaskHost({
  isRunner: false,
  values: new PerRunnerValues(),
  currentTask: () => undefined,
  followAsyncWork: () => {},
});
host.followAsyncWork();

/** The task that this code runs in, or `undefined` outside a task. `State` is the type of what the task saves. */
export function currentTask<State = unknown>(): CurrentTask<State> | undefined {
  return host.currentTask() as CurrentTask<State> | undefined;
}

/**
 * Gives a function that returns the value of `setUp()`, which is called once in each runner, when it is first needed.
 * `tearDown` gets that value when the runner ends in good order. Call `perRunner` once, outside the task's function.
 */
export function perRunner<Value>(setUp: () => Value, tearDown?: (value: Awaited<Value>) => unknown): () => Value {
  if (typeof setUp !== "function") throw invalidOption("setUp", setUp, "Pass a function that makes the value.");
  if (tearDown !== undefined && typeof tearDown !== "function") {
    throw invalidOption("tearDown", tearDown, "Pass a function that takes the value, or nothing.");
  }
  // The driver's keys meet a runner's own in that runner. A key is part of a checkpoint's fingerprint, so it is not
  // random, and does not depend on the calls for other set-ups.
  const source = Function.prototype.toString.call(setUp);
  const key = `${host.isRunner ? "runner" : "driver"} ${host.values.countCall(source)} ${source}`;
  // This function travels to runners as source, so it uses nothing of this module. Its text is part of fingerprints too.
  return () => (Reflect.get(globalThis, Symbol.for("batchpool.task")) as TaskHost).values.get(key, setUp, tearDown);
}
