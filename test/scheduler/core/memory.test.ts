import { describe, expect, test } from "vitest";
import { YIELDING_SHARE } from "../../../src/protocol/usage.js";
import { GiB, Rig, shape } from "./rig.js";

const MiB = 2 ** 20;
const SMALL = shape(2, { memoryBytes: 600 * MiB });
const LARGE = shape(2, { memoryBytes: 4 * GiB });
const FILE = { file: "outcome", sizes: [300_000] };

function kill(rig, batch, { cause = "kernel", reachedBytes = 250 * MiB, limitBytes = 600 * MiB, outcome } = {}) {
  const end = outcome === undefined ? { crash: { cause: "outOfMemory" } } : { outcomes: [outcome], busyMs: 100 };
  rig.report(batch, { ...end, outOfMemory: { cause, reachedBytes, limitBytes } });
}

const finish = (rig, batch, peakBytes) => rig.report(batch, { outcomes: batch.items, busyMs: 1000, peakBytes });

function tellUse(rig, uses) {
  const batches = uses.map(([{ batch }, bytes]) => ({ batch, bytes, peakBytes: bytes }));
  const totalBytes = batches.reduce((sum, { bytes }) => sum + bytes, 0);
  rig.say(uses[0][0], { type: "memoryUse", batches, totalBytes });
}

/** Runs all tasks on one worker, whose kernel kills the largest while they need too much. Counts kills and tasks at once. */
function runAll(rig, limitBytes, needOf, { isSeen = true } = {}) {
  const counts = { kills: 0, atOnce: [] };
  const bytesOf = ({ items }) => needOf(items[0]);
  while (rig.running.length > 0) {
    if (rig.running.reduce((sum, batch) => sum + bytesOf(batch), 0) > limitBytes) {
      counts.kills++;
      const largest = rig.running.reduce((a, b) => (bytesOf(b) > bytesOf(a) ? b : a));
      kill(rig, largest, { limitBytes, reachedBytes: isSeen ? 0.8 * bytesOf(largest) : 0 });
    } else {
      counts.atOnce.push(rig.running.length);
      finish(rig, rig.running[0], isSeen ? bytesOf(rig.running[0]) : 20 * MiB);
    }
  }
  return counts;
}

/** Kills the only task until it has outgrown the worker that it is on. */
function outgrow(rig, options) {
  const { worker } = rig.running[0];
  let kills = 0;
  for (; rig.running[0]?.worker === worker; kills++) kill(rig, rig.running[0], options);
  return kills;
}

describe("what one task teaches", () => {
  test.each([
    ["seen", true, 5],
    ["too brief to be seen", false, 20],
  ])("a thousand hungry tasks whose use is %s cost a handful of kills", (_, isSeen, mostKills) => {
    const rig = new Rig({ worker: SMALL });
    rig.join(SMALL);
    rig.map("f", 1000);
    expect(runAll(rig, 600 * MiB, () => 320 * MiB, { isSeen }).kills).toBeLessThanOrEqual(mostKills);
    expect(rig.settled.f.toSorted((a, b) => a - b)).toEqual([...Array(1000).keys()]);
  });

  test("one outlier does not throttle the rest for good", () => {
    const rig = new Rig({ worker: shape(8) });
    rig.join(shape(8));
    rig.map("f", 200);
    const { atOnce } = runAll(rig, 8 * GiB, (item) => (item === 3 ? 7 * GiB : 500 * MiB));
    expect(new Set(atOnce.slice(30, -8))).toEqual(new Set([8]));
  });

  test("the user is told once, and the demand counts what fits", () => {
    const rig = new Rig({ worker: SMALL });
    rig.join(SMALL, { memory: { limitBytes: 600 * MiB, ownBytes: 40 * MiB } });
    rig.map("f", 50);
    kill(rig, rig.running[0]);
    for (let count = 0; count < 20; count++) finish(rig, rig.running[0], 290 * MiB);
    expect(rig.demand.poolTiers).toEqual([[{ pool: "pool", tasksPerWorker: 1 }]]);
    expect(rig.all("notice")).toMatchObject([{ text: expect.stringMatching(/1 at a time, and not 2.*"768MB"/) }]);
  });

  test("the user is told what finished tasks used, and not what killed ones had reached", () => {
    const rig = new Rig();
    rig.join(shape(4));
    rig.map("f", 20);
    for (const batch of rig.running.slice(1))
      kill(rig, batch, { cause: "heap", reachedBytes: 1.6 * GiB, limitBytes: 2 * GiB });
    finish(rig, rig.running[0], 3.5 * GiB);
    expect(rig.all("notice")).toMatchObject([{ text: expect.stringMatching(/3.5 GiB.*2 at a time.*"16GB"/) }]);
  });

  test("nothing is held back where nothing has been killed", () => {
    const rig = new Rig({ worker: SMALL });
    rig.join(SMALL);
    rig.map("f", 50);
    tellUse(rig, [[rig.running[1], GiB]]);
    for (let count = 0; count < 20; count++) finish(rig, rig.running[0], GiB);
    expect(rig.running).toMatchObject([{ reservedBytes: undefined }, { reservedBytes: undefined }]);
    expect(rig.all("notice")).toEqual([]);
  });

  describe("after a kill", () => {
    function afterKill(pools = [{ worker: shape(4) }]) {
      const rig = new Rig(...pools);
      rig.join(shape(4), { memory: { limitBytes: 8 * GiB, ownBytes: 100 * MiB } });
      rig.map("killed", 1);
      kill(rig, rig.running[0]);
      rig.finish();
      return rig;
    }

    test("small tasks hold nothing, and a task that states all the memory runs beside them", () => {
      const rig = afterKill();
      rig.map("small", 4);
      finish(rig, rig.running[0], 50 * MiB);
      rig.map("stated", 1, { need: { memoryBytes: 8 * GiB } });
      expect(rig.names).toEqual(["small", "small", "small", "stated"]);
    });

    test("a stated amount stays a floor", () => {
      const rig = afterKill();
      rig.map("f", 20, { need: { memoryBytes: 4 * GiB } });
      for (let count = 0; count < 10; count++) finish(rig, rig.running[0], 50 * MiB);
      expect(rig.running).toHaveLength(2);
    });

    test("a running task counts for what it uses", () => {
      const rig = afterKill();
      rig.map("grown", 1);
      tellUse(rig, [[rig.running[0], 7 * GiB]]);
      rig.map("f", 1, { need: { memoryBytes: 2 * GiB } });
      expect(rig.names).toEqual(["grown"]);
      rig.finish();
      expect(rig.names).toEqual(["f"]);
    });

    test("a use above every worker's memory rules out no worker, and starts no larger pool", () => {
      const rig = afterKill([{ worker: shape(4) }, { name: "large", worker: shape(4, { memoryBytes: 64 * GiB }) }]);
      rig.map("f", 20);
      for (let count = 0; count < 10; count++) finish(rig, rig.running[0], 20 * GiB);
      expect(rig.running).toHaveLength(1);
      expect(rig.tiers[0]).toEqual(["pool"]);
    });
  });
});

describe("a killed task", () => {
  test("runs again on a new runner with more reserved, in the end alone, and then fails with what is known", () => {
    const rig = new Rig({ worker: SMALL });
    const worker = rig.join(SMALL);
    rig.map("f", 1);
    rig.map("other", 1);
    kill(rig, rig.running[0]);
    expect(rig.running[1]).toMatchObject({
      name: "f",
      needsNewRunner: true,
      reservedBytes: Math.ceil((384 * MiB) / YIELDING_SHARE),
    });
    kill(rig, rig.running[1], { reachedBytes: 500 * MiB });
    expect(rig.names).toEqual(["other"]);
    rig.finish();
    rig.map("later", 1);
    expect(rig.running).toMatchObject([{ name: "f", reservedBytes: 600 * MiB }]);
    kill(rig, rig.running[0], { reachedBytes: 0 });
    const facts = { outOfMemory: true, reachedBytes: 500 * MiB, limitBytes: 600 * MiB, jobId: `${worker}` };
    expect(rig.settled.f).toMatchObject([{ code: "TASK_CRASHED", host: "node", ...facts }]);
    expect(rig.settled.f[0].message).toMatch(/600 MiB to itself.*at least 500 MiB.*memory: "1280MB"/);
  });

  test("goes to a pool with more memory, and to one with GPUs only if no other has", () => {
    const gpu = { name: "gpu", worker: shape(2, { memoryBytes: 64 * GiB, gpus: 1 }) };
    const rig = new Rig({ worker: SMALL }, { name: "large", worker: LARGE }, gpu);
    rig.join(SMALL);
    rig.map("f", 1);
    expect(outgrow(rig)).toBe(2);
    expect(rig.tiers).toEqual([["large"]]);
    rig.join(LARGE, { pool: "large" });
    expect(outgrow(rig)).toBe(2);
    expect(rig.tiers).toEqual([["gpu"]]);
  });

  test("waits for a pool of unknown memory, and fails if its worker has no more", () => {
    const rig = new Rig({ worker: SMALL }, { name: "unknown", worker: { ...SMALL, memoryBytes: Infinity } });
    rig.join(SMALL);
    rig.map("f", 1);
    outgrow(rig);
    expect(rig.tiers).toEqual([["unknown"]]);
    rig.join({ ...SMALL, memoryBytes: 610 * MiB }, { pool: "unknown" });
    expect(rig.settled.f).toMatchObject([{ outOfMemory: true }]);
  });

  test("waits for a larger node of its own pool, if the pool has had one", () => {
    const rig = new Rig({ worker: { ...SMALL, memoryBytes: Infinity } });
    rig.leave(rig.join(LARGE), "walltime");
    rig.join(SMALL);
    rig.map("f", 1);
    outgrow(rig);
    expect(rig.demand).toMatchObject({ awaitsLargerNode: true, outgrownBytes: 600 * MiB });
  });

  test("with no pools, tries the larger workers that are there, and then fails", () => {
    const rig = new Rig();
    rig.join(LARGE);
    rig.join(SMALL);
    rig.map("f", 1);
    outgrow(rig);
    outgrow(rig);
    expect(rig.settled.f).toMatchObject([{ outOfMemory: true }]);
  });

  test("gets a larger heap at once, and so do the others of its function", () => {
    const rig = new Rig();
    rig.join(shape(8));
    rig.map("f", 20);
    kill(rig, rig.running[0], { cause: "heap", reachedBytes: 800 * MiB, limitBytes: GiB });
    finish(rig, rig.running[0], 100 * MiB);
    finish(rig, rig.running[0], 100 * MiB);
    expect(rig.running.slice(-2)).toMatchObject([{ heapBytes: 4 * GiB }, { heapBytes: 4 * GiB }]);
  });

  test("at a heap limit of the user's own gets a new runner and nothing more", () => {
    const rig = new Rig({ worker: SMALL }, { name: "large", worker: LARGE });
    rig.join(SMALL);
    rig.map("f", 1);
    expect(outgrow(rig, { cause: "fixedHeap" })).toBe(2);
    expect(rig.settled.f).toMatchObject([{ outOfMemory: true, message: expect.stringContaining("max-old-space") }]);
  });

  test("that is a command ends with its own last outcome, and the earlier ones are deleted", () => {
    const rig = new Rig({ worker: SMALL });
    rig.join(SMALL);
    const group = rig.map("sh", 1, { kind: "commands" });
    kill(rig, rig.running[0], { outcome: { ...FILE, file: "first" } });
    kill(rig, rig.running[0], { outcome: FILE });
    expect([rig.settled.sh, rig.deletedFiles]).toEqual([[FILE], ["first"]]);
    rig.tell({ type: "received", group, indices: [0] });
    expect(rig.core.state.files.size).toBe(0);
  });
});

describe("a job that is ended as a whole", () => {
  function rigWithTasks(count) {
    const rig = new Rig({ worker: SMALL });
    const worker = rig.join(SMALL);
    rig.map("f", count);
    return { rig, worker };
  }
  function explain(rig, worker, verdict) {
    rig.core.setJobVerdict(`${worker}`, verdict);
    rig.decide();
  }

  test("when it was seen to be full, makes more be reserved for its large task alone", () => {
    const { rig, worker } = rigWithTasks(1);
    rig.map("small", 1);
    tellUse(rig, [
      [rig.running[0], 560 * MiB],
      [rig.running[1], 20 * MiB],
    ]);
    rig.leave(worker, "signal");
    rig.join(SMALL);
    rig.join(SMALL);
    expect(rig.running.map(({ reservedBytes }) => reservedBytes)).toEqual([600 * MiB, undefined]);
  });

  test("unseen, fails its task after two jobs by the batch system's verdict", () => {
    const { rig, worker } = rigWithTasks(1);
    rig.leave(worker);
    explain(rig, worker, "outOfMemory");
    const second = rig.join(SMALL);
    rig.leave(second);
    expect(rig.settled.f).toBeUndefined();
    explain(rig, second, "outOfMemory");
    expect(rig.settled.f).toMatchObject([{ outOfMemory: true, message: expect.stringContaining("batch system") }]);
    expect(rig.core.state.lostJobs.size).toBe(0);
  });

  test("unseen, holds back the other tasks of the function once the verdict has come", () => {
    const { rig, worker } = rigWithTasks(10);
    rig.leave(worker);
    explain(rig, worker, "outOfMemory");
    rig.join(SMALL);
    for (let count = 0; count < 4; count++) rig.finish();
    expect(rig.running).toHaveLength(1);
  });

  test.each([
    ["unknown", [{ outOfMemory: true, message: expect.stringContaining("it seems") }]],
    ["otherCause", undefined],
  ])("full, with the verdict %s four times", (verdict, outcomes) => {
    const { rig } = rigWithTasks(1);
    for (let jobs = 0; jobs < 4; jobs++) {
      const { worker } = rig.running[0];
      tellUse(rig, [[rig.running[0], 590 * MiB]]);
      rig.leave(worker, "signal");
      explain(rig, worker, verdict);
      rig.join(SMALL);
    }
    expect({ outcomes: rig.settled.f }).toMatchObject({ outcomes });
  });
});

describe("yielding to older tasks", () => {
  test.each([
    ["kernel", true],
    ["heap", undefined],
  ])("after a kill by the %s, a new task's `mayYield` is %s, and the killed one's is not set", (cause, mayYield) => {
    const rig = new Rig({ worker: shape(2) });
    rig.join(shape(2));
    rig.map("f", 3);
    expect(rig.running).toMatchObject([{ mayYield: undefined }, { mayYield: undefined }]);
    kill(rig, rig.running[0], { cause, reachedBytes: 100 * MiB });
    while (!rig.running.some(({ items }) => items[0] === 2)) {
      expect(rig.running.map((batch) => batch.mayYield)).not.toContain(true);
      finish(rig, rig.running[0], 100 * MiB);
    }
    expect(rig.running.at(-1)).toMatchObject({ items: [2], mayYield });
  });

  test("a task yields only a few times, and is charged with nothing", () => {
    const rig = new Rig({ worker: shape(2) });
    rig.join(shape(2));
    rig.map("f", 1);
    kill(rig, rig.running[0]);
    finish(rig, rig.running[0], 100 * MiB);
    rig.map("g", 1);
    let yields = 0;
    for (; rig.running[0].mayYield; yields++) rig.report(rig.running[0], { hasYielded: true });
    expect(yields).toBe(3);
    expect(rig.running).toMatchObject([{ details: [{ attempt: 4 }], needsNewRunner: false }]);
  });
});

test("tasks of mixed sizes that reach their peaks unseen are not throttled to one at a time", () => {
  const rig = new Rig({ worker: shape(8) });
  rig.join(shape(8));
  rig.map("f", 600);
  const bytesOf = ({ items }) => (items[0] % 7 === 0 ? 4 * GiB : GiB);
  const atOnce = [];
  while (rig.running.length > 0) {
    if (rig.running.reduce((sum, batch) => sum + bytesOf(batch), 0) > 8 * GiB) {
      kill(rig, rig.running.at(-1), { limitBytes: 8 * GiB, reachedBytes: 0 });
    } else {
      atOnce.push(rig.running.length);
      finish(rig, rig.running[0], bytesOf(rig.running[0]));
    }
  }
  const later = atOnce.slice(300, 550);
  expect(later.reduce((a, b) => a + b) / later.length).toBeGreaterThan(3.5);
});
