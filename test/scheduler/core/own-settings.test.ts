import { expect, test } from "vitest";
import { GiB, MINUTE, Rig, shape } from "./rig.js";

const needOf = (memoryBytes) => ({ memoryBytes, gpus: 0, resources: {} });

/** Submits a map in which each item has the settings that `settingsOf` gives it. */
function mapWith(rig, count, settingsOf, groupSettings) {
  const group = rig.map("f", 0, groupSettings);
  for (let index = 0; index < count; index++) {
    const settings = { need: needOf(0), ...settingsOf(index) };
    rig.core.onClientMessage(1, { type: "submit", group, firstIndex: index, priority: 0, items: [index], settings });
  }
  rig.decide();
}

test("a task's own settings replace all of its group's, and go to the worker", () => {
  const rig = new Rig();
  rig.join(shape(4));
  mapWith(rig, 3, (index) => ({ need: needOf(index * GiB), timeoutMs: index || undefined }), { timeoutMs: 99 });
  expect(rig.running.map(({ settings }) => settings)).toEqual([
    { need: needOf(0) },
    { need: needOf(GiB), timeoutMs: 1 },
    { need: needOf(2 * GiB), timeoutMs: 2 },
  ]);
});

test("groups of one function keep their own settings", () => {
  const rig = new Rig();
  rig.join(shape(4));
  rig.map("f", 1, { need: { memoryBytes: GiB }, timeoutMs: 1 });
  rig.map("f", 1, { need: { memoryBytes: GiB }, timeoutMs: 2 });
  rig.map("f", 1, { need: { memoryBytes: 2 * GiB } });
  expect(rig.all("define").map(({ settings: { need, timeoutMs } }) => [need.memoryBytes, timeoutMs])).toEqual([
    [GiB, 1],
    [GiB, 2],
    [2 * GiB, undefined],
  ]);
});

test.each([
  ["duration", (index) => ({ durationMs: 1000 + index }), 100],
  ["memory", (index) => ({ need: needOf(GiB + 300_000 * index) }), 100],
  [
    "memory and duration",
    (index) => ({ need: needOf(GiB + 300_000 * index), durationMs: 1000 + ((index * 7919) % 50_000) }),
    300,
  ],
])("items that each have their own %s share few queues", (_, settingsOf, mostQueues) => {
  const rig = new Rig({ worker: shape(4), walltimeMs: MINUTE });
  mapWith(rig, 20_000, settingsOf);
  expect(rig.core.load(0).demands.length).toBeLessThan(mostQueues);
});

test.each([
  ["a pool", [{ worker: shape(1, { memoryBytes: GiB + 500 }) }], 499],
  ["a worker that was started by hand", [], 0],
])("rounding keeps no task from %s that it just fits", (_, pools, failures) => {
  const rig = new Rig(...pools);
  mapWith(rig, 1000, (index) => ({ need: needOf(GiB + index) }));
  rig.join(shape(1, { memoryBytes: GiB + 500 }));
  while (rig.running.length > 0) {
    const { settings, items } = rig.running[0];
    expect(settings.need.memoryBytes).toBeGreaterThanOrEqual(GiB + items[0]);
    rig.finish();
  }
  const errors = rig.settled.f.filter((outcome) => outcome instanceof Error);
  expect([rig.settled.f.length - errors.length, errors.length]).toEqual([501, failures]);
});

test("rounding fails no task whose duration just fits the walltime", () => {
  const rig = new Rig({ walltimeMs: MINUTE });
  mapWith(rig, 200, (index) => ({ durationMs: MINUTE - 150 + index }));
  expect(rig.settled.f).toHaveLength(49);
});
