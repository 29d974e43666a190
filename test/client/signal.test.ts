import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { combineSignals } from "../../src/client/signal.js";

test("a signal that nothing else holds lives as long as its combination with another", async () => {
  setFlagsFromString("--expose-gc");
  const timeout = new WeakRef(AbortSignal.timeout(3_600_000));
  const combined = combineSignals(new AbortController().signal, timeout.deref());
  await nextTurn();
  runInNewContext("gc")();
  expect([timeout.deref()?.aborted, combined.aborted]).toEqual([false, false]);
});
