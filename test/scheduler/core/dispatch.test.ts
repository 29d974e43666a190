import { describe, expect, test } from "vitest";
import { GiB, Rig, shape } from "./rig.js";

const sizes = (rig) => rig.running.map(({ items }) => items.length);

describe("clients", () => {
  test("a latecomer gets half of the runners as they come free", () => {
    const rig = new Rig();
    rig.join(shape(4));
    rig.map("early", 100);
    rig.map("late", 100, { client: 2, priority: -5 });
    for (let count = 0; count < 10; count++) rig.finish();
    expect(rig.names.toSorted()).toEqual(["early", "early", "late", "late"]);
  });

  test("shares are of cores, not of tasks", () => {
    const rig = new Rig();
    rig.map("wide", 100, { need: { cores: 4 } });
    rig.map("narrow", 100, { client: 2 });
    rig.join(shape(8));
    expect(rig.names.toSorted()).toEqual(["narrow", "narrow", "narrow", "narrow", "wide"]);
  });

  test("a flood of quick tasks gives up its only runner within two batches", () => {
    const rig = new Rig();
    rig.join();
    rig.map("flood", 10_000);
    rig.finish(1);
    rig.map("other", 1, { client: 2 });
    rig.finish(1);
    rig.finish(1);
    expect(rig.names).toEqual(["other"]);
  });
});

describe("order", () => {
  test("is by priority, then by age, across functions", () => {
    const rig = new Rig();
    rig.map("a", 1);
    rig.map("b", 1);
    rig.map("a", 1);
    rig.map("b", 1, { priority: 1 });
    rig.join(shape(4));
    expect(rig.running.map(({ group }) => group)).toEqual([3, 0, 1, 2]);
  });

  test("a batch mixes priorities, but passes over no other function's higher one", () => {
    const rig = new Rig();
    rig.join();
    const group = rig.map("a", 1);
    for (const [at, priority] of [9, 8, 5, 1, 0].entries())
      rig.core.onClientMessage(1, { type: "submit", group, firstIndex: 1 + at, priority, items: [priority] });
    rig.map("b", 1, { priority: 5 });
    const order = [];
    for (rig.finish(0.01); rig.running.length > 0; rig.finish(0.01))
      order.push([rig.names[0], ...rig.running[0].items]);
    expect(order).toEqual([
      ["a", 9, 8, 5],
      ["b", 0],
      ["a", 1, 0],
    ]);
  });

  test("small requests do not starve a large one", () => {
    const rig = new Rig();
    rig.join(shape(4));
    rig.map("small", 4);
    rig.map("large", 1, { need: { cores: 4 } });
    rig.map("later", 100);
    for (let count = 0; count < 4; count++) rig.finish();
    expect(rig.names).toEqual(["large"]);
  });

  test("one large request reserves one worker, and the others stay in use", () => {
    const rig = new Rig();
    const workers = [rig.join(shape(2)), rig.join(shape(2))];
    rig.map("small", 4);
    rig.map("large", 1, { need: { cores: 2 } });
    rig.map("later", 100);
    for (const id of workers)
      rig.finish(
        1000,
        rig.running.find(({ worker }) => worker === id),
      );
    expect(rig.names).toEqual(["small", "small", "later"]);
  });

  test("room that was reserved is given out when the large request is cancelled", () => {
    const rig = new Rig();
    rig.join(shape(2));
    rig.map("small", 1);
    const group = rig.map("large", 1, { need: { cores: 2 } });
    rig.map("later", 1);
    expect(rig.names).toEqual(["small"]);
    rig.core.onClientMessage(1, { type: "finish", group });
    rig.decide();
    expect(rig.names).toEqual(["small", "later"]);
  });

  test("a request that waits for memory leaves spare cores to those that need none", () => {
    const rig = new Rig();
    rig.join(shape(3));
    rig.map("hungry", 2, { need: { memoryBytes: 6 * GiB } });
    rig.map("modest", 5);
    expect(rig.names).toEqual(["hungry", "modest", "modest"]);
  });

  test("tasks without GPUs stay off GPU workers while others have room", () => {
    const rig = new Rig();
    const plain = rig.join();
    rig.join(shape(1, { gpus: 1 }));
    rig.map("f", 1);
    expect(rig.running[0].worker).toBe(plain);
  });
});

describe("batches", () => {
  test.each([
    ["1 ms tasks go 150 at a time, with a second batch waiting", 1, {}, [150, 150]],
    ["no batch is above 4,096 tasks", 0.001, {}, [4096, 4096]],
    ["long tasks travel alone", 100, {}, [1]],
    ["so do those declared long", 1, { durationMs: 1000 }, [1]],
    ["and those with a short timeout", 1, { timeoutMs: 100 }, [1, 1]],
  ])("%s", (_, taskMs, settings, expected) => {
    const rig = new Rig();
    rig.join();
    rig.map("f", 20_000, settings);
    expect(sizes(rig)).toEqual([1]);
    rig.finish(taskMs);
    expect(sizes(rig)).toEqual(expected);
  });

  test("shrink towards the end of a backlog", () => {
    const rig = new Rig();
    rig.join();
    rig.map("f", 21);
    rig.finish(1);
    expect(sizes(rig)).toEqual([10, 5]);
  });

  test("stay full where the scheduler could not serve smaller ones in time", () => {
    const rig = new Rig();
    const first = rig.join();
    rig.map("f", 1);
    rig.finish(1);
    rig.leave(first, "signal");
    for (let count = 0; count < 20; count++) rig.join(shape(100));
    rig.map("f", 300_000);
    // They shrink only once fewer than 1,500 tasks are left.
    expect(sizes(rig).filter((size) => size === 150)).toHaveLength(1991);
  });

  test("what a stalled runner gives back goes to another, one at a time", () => {
    const rig = new Rig();
    rig.join();
    rig.map("f", 1000);
    rig.finish(1);
    const [first, second] = rig.running;
    rig.report(first, { returnFrom: 1, isStalled: true });
    rig.report(second, { returnFrom: 0, isStalled: true });
    const worker = rig.join();
    expect(rig.running).toMatchObject([{ worker, items: [2] }]);
  });
});
