import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { ProtocolError } from "../../../src/scheduler/core/state.js";
import { Rig } from "./rig.js";

const MAP = 0;
const CALLS = 9;
const FILE = { file: "value", sizes: [1] };
const settings = { need: { memoryBytes: 0, gpus: 0, resources: {} }, retries: 0 };
const define = (group, more) => ({
  type: "define",
  group,
  key: "g",
  kind: "calls",
  fn: 0,
  args: [],
  settings,
  ...more,
});
const submit = (firstIndex, ...items) => ({ type: "submit", group: CALLS, firstIndex, priority: 0, items });

/** A map whose batches are on a worker, a shared value, and one call that waits. */
function busyRig() {
  const rig = new Rig();
  rig.join();
  rig.map("f", 1000);
  rig.finish(1);
  for (const message of [{ type: "share", shared: 1, value: 1 }, define(CALLS), submit(0, [1])]) {
    rig.core.onClientMessage(1, message);
  }
  return rig;
}

function expectRefusal(rig, send) {
  const before = structuredClone(rig.core.state);
  expect(send).toThrow(ProtocolError);
  expect(isDeepStrictEqual(structuredClone(rig.core.state), before)).toBe(true);
}

test.each([
  ["a group that exists", define(CALLS, { fn: FILE })],
  ["a group with an unknown shared value", define(10, { fn: FILE, args: [{ shared: 2 }] })],
  ["a shared value that exists", { type: "share", shared: 1, value: FILE }],
  ["an unknown group", { type: "finish", group: 10 }],
  ["an index that was used", submit(0, [1])],
  ["a good item and then an unknown shared value", submit(5, [FILE], [{ shared: 2 }])],
  ["a good item and then an unknown task", submit(5, [{ group: CALLS, index: 0 }], [{ group: CALLS, index: 4 }])],
  ["a task that depends on itself", submit(1, [1], [{ group: CALLS, index: 2 }])],
  ["a task that depends on a later one", submit(1, [[{ group: CALLS, index: 2 }]], [1])],
  ["a task that depends on one of a map", submit(1, [{ group: MAP, index: 1 }])],
])("a client that sends %s changes nothing", (_, message) => {
  const rig = busyRig();
  expectRefusal(rig, () => rig.core.onClientMessage(1, message));
});

test.each([
  ["skips a task", { from: 1, outcomes: [1] }],
  ["has too many outcomes", { outcomes: Array(1000).fill(1) }],
  ["gives back what it has run", { outcomes: [1, FILE], returnFrom: 1 }],
  ["gives back what has crashed", { crash: { cause: "outOfMemory" }, returnFrom: 0 }],
])("a report that %s changes nothing", (_, fields) => {
  const rig = busyRig();
  const [{ worker, batch }] = rig.running;
  const report = { type: "report", batch, from: 0, outcomes: [], busyMs: 1, ...fields };
  expectRefusal(rig, () => rig.core.onWorkerMessage(worker, report, 0));
});

test("a task may depend on an earlier one of the same message", () => {
  const rig = busyRig();
  rig.core.onClientMessage(1, submit(5, [1], [{ group: CALLS, index: 5 }]));
  expect(rig.core.state.clients.get(1).groups.get(CALLS).ranges.get(6).state).toEqual({
    phase: "blocked",
    missingOutcomes: 1,
  });
});
