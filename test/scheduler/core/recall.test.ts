import { describe, expect, test } from "vitest";
import { failure } from "../../../src/values/failure.js";
import { Rig, shape } from "./rig.js";

/** Each worker has one runner, which holds two batches of a map of 1 ms tasks. */
function flooded(shapes, tasks = 100_000) {
  const rig = new Rig();
  const workers = shapes.map((one) => rig.join(one));
  rig.map("flood", tasks);
  for (const batch of rig.running) rig.finish(1, batch);
  return { rig, workers };
}

/** Answers a recall: the batch that waits comes back whole, and the one that runs after its first task. */
function giveBack(rig, worker) {
  const [running, waiting] = rig.running.filter((batch) => batch.worker === worker);
  if (waiting) rig.report(waiting, { returnFrom: 0 });
  rig.report(running, { outcomes: running.items.slice(0, 1), busyMs: 1, returnFrom: 1 });
}

const plain = (count) => Array.from({ length: count }, () => shape(1));

describe("a higher priority", () => {
  test("gets a runner as soon as one lane has given its tasks back, and they run next", () => {
    const { rig } = flooded(plain(3));
    rig.map("urgent", 1, { priority: 1 });
    expect(rig.recalled).toHaveLength(1);
    const [worker] = rig.recalled;
    const held = () => rig.running.filter((batch) => batch.worker === worker);
    const second = held()[0].items[1];
    giveBack(rig, worker);
    expect(held().map(({ name }) => name)).toEqual(["urgent"]);
    rig.finish(1, held()[0]);
    expect(held()[0].items[0]).toBe(second);
    expect(rig.recalled).toHaveLength(1);
  });

  test("recalls a lane for each long task, and one for many quick ones", () => {
    const { rig: long } = flooded(plain(5));
    long.map("urgent", 3, { priority: 1 });
    expect(new Set(long.recalled).size).toBe(3);
    const { rig: quick } = flooded(plain(5));
    quick.map("flood", 100, { priority: 1 });
    expect(quick.recalled).toHaveLength(1);
  });

  test("is not put behind a batch of its own function", () => {
    const { rig, workers } = flooded(plain(2));
    const group = rig.map("flood", 1, { priority: 1 });
    const other = workers.find((worker) => worker !== rig.recalled[0]);
    rig.finish(
      1,
      rig.running.find(({ worker }) => worker === other),
    );
    giveBack(rig, rig.recalled[0]);
    expect(rig.running.find((batch) => batch.group === group).worker).toBe(rig.recalled[0]);
  });

  test("recalls only where it could run", () => {
    const { rig, workers } = flooded([shape(1), shape(1, { gpus: 1 }), shape(1)]);
    rig.map("urgent", 3, { priority: 1, need: { gpus: 1 } });
    expect(rig.recalled).toEqual([workers[1]]);
  });

  test("recalls nothing that is about to be done", () => {
    const { rig } = flooded(plain(1));
    rig.now += 290;
    rig.map("urgent", 1, { priority: 1 });
    expect(rig.recalled).toEqual([]);
  });
});

describe("a higher priority that has to run again", () => {
  /** Two urgent tasks are on one worker, with more of the flood behind them. */
  function withUrgentBatch() {
    const { rig } = flooded(plain(2));
    const group = rig.map("flood", 2, { priority: 1, retries: 1 });
    giveBack(rig, rig.recalled.pop());
    return { rig, batch: rig.running.find((one) => one.group === group) };
  }

  test.each([
    ["its worker has left", (rig, batch) => rig.leave(batch.worker, "signal")],
    ["it has thrown", (rig, batch) => rig.report(batch, { outcomes: [0, failure("TIMEOUT", "")] })],
    ["it has crashed", (rig, batch) => rig.report(batch, { outcomes: [0], crash: { cause: "outOfMemory" } })],
    ["its batch ran out of time", (rig, batch) => rig.report(batch, { outcomes: [0], returnFrom: 1 })],
  ])("recalls a lane when %s", (_, setBack) => {
    const { rig, batch } = withUrgentBatch();
    setBack(rig, batch);
    expect(rig.recalled).toHaveLength(1);
  });

  test("recalls nothing if it was recalled itself", () => {
    const { rig, workers } = flooded([0, 1].map((nth) => shape(1, { resources: { [`only${nth}`]: 1 } })));
    rig.map("flood", 100, { priority: 1 });
    const [worker] = rig.recalled;
    giveBack(rig, worker);
    rig.map("urgent", 1, { priority: 2, need: { resources: { [`only${workers.indexOf(worker)}`]: 1 } } });
    giveBack(rig, worker);
    expect(rig.names).toContain("urgent");
    expect(rig.recalled).toEqual([worker, worker]);
  });
});

test.each([
  ["the same priority", {}],
  ["a lower priority", { priority: -1 }],
  ["another client's priority", { priority: 1, client: 2 }],
])("%s recalls nothing", (_, options) => {
  const { rig } = flooded(plain(2));
  rig.map("other", 1, options);
  expect(rig.recalled).toEqual([]);
});

describe("a runner with nothing to do", () => {
  /** A second worker joins, and runs all that the first does not hold. */
  function withLateJoiner(resources) {
    const { rig, workers } = flooded(plain(1), 1000);
    const late = rig.join(resources);
    for (let batch; (batch = rig.running.find(({ worker }) => worker === late));) rig.finish(1, batch);
    return { rig, early: workers[0], late };
  }

  test("gets a share of what another holds, and every task runs once", () => {
    const { rig, early, late } = withLateJoiner(shape(1));
    expect(rig.recalled).toEqual([early]);
    giveBack(rig, early);
    expect(new Set(rig.running.map(({ worker }) => worker))).toEqual(new Set([early, late]));
    while (rig.running.length > 0) rig.finish(1);
    expect(rig.settled.flood.toSorted((a, b) => a - b)).toEqual([...Array(1000).keys()]);
  });

  test("recalls nothing that it could not run", () => {
    const rig = new Rig();
    rig.join(shape(1, { gpus: 1 }));
    rig.join();
    rig.map("flood", 1000, { need: { gpus: 1 } });
    while (rig.running.length > 0) rig.finish(1);
    expect(rig.recalled).toEqual([]);
  });
});
