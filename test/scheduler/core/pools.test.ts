import { describe, expect, test } from "vitest";
import { GiB, Rig, shape } from "./rig.js";

/** The options of a pool that leaves the size of its jobs to the site. */
const OPEN = shape(Infinity, { memoryBytes: Infinity });
const SMALL = shape(1, { memoryBytes: GiB / 2 });
const LARGE = shape(1, { memoryBytes: 8 * GiB });
const HUNGRY = { need: { memoryBytes: 4 * GiB } };
const UNSATISFIABLE = { code: "UNSATISFIABLE" };

/** Workers of these shapes have come and gone. */
function afterWorkers(rig, shapes, pool = "pool") {
  for (const resources of shapes) rig.leave(rig.join(resources, { pool }), "signal");
  return rig;
}

describe("a pool whose nodes differ", () => {
  test("keeps tasks that only its large node can run, when that has gone and a small one is left", () => {
    const rig = new Rig({ worker: OPEN });
    const large = rig.join(LARGE);
    rig.join(SMALL);
    rig.map("f", 6, HUNGRY);
    expect(rig.demand.awaitsLargerNode).toBe(false);
    rig.leave(large, "signal");
    expect(rig.settled.f).toBeUndefined();
    expect(rig.demand).toMatchObject({ waiting: 6, awaitsLargerNode: true });
    expect(rig.demand.poolTiers).toEqual([[{ pool: "pool", tasksPerWorker: 1 }]]);

    rig.join(LARGE);
    while (rig.running.length > 0) rig.finish();
    expect(rig.settled.f).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test("does not add up the cores of one node and the memory of another", () => {
    const rig = afterWorkers(new Rig({ worker: OPEN }), [shape(8, { memoryBytes: GiB }), LARGE, SMALL]);
    rig.map("wide", 1, { need: { cores: 8 } });
    rig.map("hungry", 1, HUNGRY);
    rig.map("both", 1, { need: { cores: 8, memoryBytes: 4 * GiB } });
    const message = expect.stringContaining('"pool" has cores: 8, memory: 1 GiB, or cores: 1, memory: 8 GiB)');
    expect(rig.settled).toMatchObject({ both: [{ ...UNSATISFIABLE, message }] });
    expect(Object.keys(rig.settled)).toEqual(["both"]);
  });

  test("is remembered by no shape that another covers", () => {
    const shapes = Array.from({ length: 100 }, (_, nth) => shape(2, { memoryBytes: GiB + ((nth * 37) % 100) }));
    const rig = afterWorkers(new Rig({ worker: OPEN }), shapes);
    expect(rig.core.state.pools[0].shapes).toEqual([shape(2, { memoryBytes: GiB + 99 })]);
  });
});

describe("a task that is too large for a pool's first worker", () => {
  function withSmallWorker() {
    const rig = new Rig({ worker: OPEN, expectsWorkers: true });
    rig.map("f", 1, HUNGRY);
    rig.join(SMALL);
    return rig;
  }

  test("waits for the jobs that are on their way, and causes no others", () => {
    const rig = withSmallWorker();
    expect(rig.demand).toMatchObject({ waiting: 1, poolTiers: [], awaitsLargerNode: true });
    const worker = rig.join(LARGE);
    expect(rig.running).toMatchObject([{ worker }]);
  });

  test("fails once no job is on its way", () => {
    const rig = withSmallWorker();
    rig.setPools({ worker: OPEN, expectsWorkers: false });
    expect(rig.settled.f).toMatchObject([UNSATISFIABLE]);
  });

  test("fails once eight workers have been too small", () => {
    const rig = afterWorkers(withSmallWorker(), Array(6).fill(SMALL));
    expect(rig.settled.f).toBeUndefined();
    rig.join(SMALL);
    expect(rig.settled.f).toMatchObject([UNSATISFIABLE]);
  });

  test("fails at once if the pool's options rule it out", () => {
    const rig = new Rig({ worker: SMALL, expectsWorkers: true });
    rig.map("f", 1, HUNGRY);
    expect(rig.settled.f).toMatchObject([UNSATISFIABLE]);
  });
});

describe("a pool whose nodes are listed", () => {
  const nodes = [shape(4, { memoryBytes: Infinity }), shape(2, { memoryBytes: Infinity, gpus: 2 })];

  test("counts a node that has had no worker, and fails what fits no single one", () => {
    const rig = afterWorkers(new Rig({ worker: OPEN, nodes }), [shape(4)]);
    rig.map("gpu", 1, { need: { gpus: 2, memoryBytes: GiB } });
    rig.map("both", 1, { need: { cores: 4, gpus: 1 } });
    expect(Object.keys(rig.settled)).toEqual(["both"]);
  });

  test("learns the memory that the list leaves out", () => {
    const rig = new Rig({ worker: OPEN, nodes });
    rig.map("f", 1, { need: { memoryBytes: 1000 * GiB } });
    expect(rig.settled.f).toBeUndefined();
    rig.join(shape(4));
    expect(rig.settled.f).toMatchObject([UNSATISFIABLE]);
  });
});

describe("the pools that are named for a task", () => {
  const POOLS = [
    { name: "large", worker: shape(1, { memoryBytes: 64 * GiB }) },
    { name: "licensed", worker: shape(1, { memoryBytes: GiB, resources: { licence: 1 } }) },
    { name: "gpu", worker: shape(1, { gpus: 1 }) },
    { name: "plain", worker: shape(1) },
    { name: "equal", worker: shape(2, { memoryBytes: 16 * GiB }) },
  ];

  test.each([
    [{}, [["plain", "equal"], ["large"], ["licensed"]]],
    [{ memoryBytes: 10 * GiB }, [["equal"], ["large"]]],
    [{ gpus: 1 }, [["gpu"]]],
    [{ resources: { licence: 1 } }, [["licensed"]]],
  ])("that needs %j are %j", (need, tiers) => {
    const rig = new Rig(...POOLS);
    rig.map("f", 1, { need });
    expect(rig.tiers).toEqual(tiers);
  });

  test("begin with one in which every job will do", () => {
    const rig = afterWorkers(new Rig({ worker: OPEN }, POOLS[0]), [LARGE, SMALL]);
    rig.map("f", 1, HUNGRY);
    expect(rig.tiers).toEqual([["large"], ["pool"]]);
  });

  test("are taken to run one task on each worker, until a worker has shown its cores", () => {
    const rig = new Rig({ worker: OPEN });
    rig.map("f", 100, { need: { cores: 2 } });
    expect(rig.demand.poolTiers).toEqual([[{ pool: "pool", tasksPerWorker: 1 }]]);
    rig.join(shape(8));
    expect(rig.demand.poolTiers).toEqual([[{ pool: "pool", tasksPerWorker: 4 }]]);
  });
});
