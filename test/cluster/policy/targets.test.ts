import { describe, expect, test } from "vitest";
import { MINUTE, Scene, SECOND, WORKER } from "./scene.js";

const HOUR = 60 * MINUTE;

describe("scale", () => {
  test("makes few submissions at a time", () => {
    const scene = new Scene();
    scene.reply = () => undefined;
    expect(scene.scale(50).all("submit")).toHaveLength(4);
  });

  test("grows an array pool with one submission for each thousand", () => {
    const submissions = new Scene({ jobArray: true }).scale(2100).all("submit");
    expect(submissions.map(({ count }) => count)).toEqual([1000, 1000, 100]);
  });

  test("keeps within maxPendingJobs", () => {
    const scene = new Scene({ maxPendingJobs: 2 }).scale(5);
    expect(scene.live).toEqual(["1", "2"]);
    expect(scene.start("1").pass().live).toEqual(["1", "2", "3"]);
  });

  test("gives up the newest pending jobs, then idle ones, and only drains busy ones", () => {
    const scene = new Scene().scale(5).start("1", 0).start("2", 1).pass();
    expect(scene.scale(3).all("cancel")).toMatchObject([{ ids: ["5", "4"] }]);
    expect(scene.scale(1)).toMatchObject({ live: ["1", "2"], draining: ["1"] });
    expect(scene.scale(0).pass(HOUR)).toMatchObject({ live: ["1", "2"], draining: ["1", "2"] });
  });
});

describe("adapt", () => {
  test("submits one job for tasks of unknown length, and more only if the queue is slow", () => {
    const scene = new Scene().adapt({ maximumJobs: 20 }).pass(MINUTE);
    expect(scene.live).toEqual([]);
    expect(scene.work({ waiting: 1000 }).pass(5 * SECOND).live).toEqual(["1"]);
    expect(scene.pass(MINUTE).live).toHaveLength(20);
  });

  test.for([
    [{ waiting: 100_000, taskMs: 0.01 }, 1],
    [{ waiting: 24, taskMs: HOUR }, 3],
    [{ waiting: 24, taskMs: HOUR, tasksPerWorker: 2 }, 12],
    [{ waiting: 100_000, taskMs: HOUR }, 100],
  ])("asks for what %o can use: %i jobs of 8 cores", ([demand, jobs]) => {
    const scene = new Scene().adapt().work({ tasksPerWorker: 8, ...demand });
    expect(scene.pass(5 * SECOND).live).toHaveLength(jobs);
  });

  test("submits nothing for a backlog that will be gone before a job can come", () => {
    const scene = new Scene().adapt({ minimumJobs: 1 }).pass(HOUR).start("1", 1);
    expect(scene.work({ waiting: 10, running: 1, taskMs: MINUTE }).pass(5 * SECOND).live).toEqual(["1"]);
    expect(scene.work({ waiting: 100, running: 1, taskMs: MINUTE }).pass(5 * SECOND).live).toHaveLength(100);
  });

  test("does not grow for tiny tasks while its first job is slow to start up", () => {
    const scene = new Scene().adapt().work({ waiting: 100_000 });
    Object.assign(scene.queue.get("1"), { phase: "running", state: "RUNNING" });
    scene
      .pass(MINUTE)
      .start("1", 1)
      .work({ waiting: 100_000, running: 1 })
      .pass(2 * SECOND);
    expect(scene.work({ waiting: 90_000, running: 1, taskMs: 0.01 }).pass(5 * SECOND).live).toEqual(["1"]);
  });

  test("does not grow while the first runners start on a slow node", () => {
    const scene = new Scene()
      .adapt()
      .work({ waiting: 100_000 })
      .pass(2 * SECOND)
      .start("1", 1);
    for (const taskMs of [500, 1500, 2500, 3500, 0.01]) scene.work({ waiting: 100_000, running: 1, taskMs });
    expect(scene.pass(5 * SECOND).live).toEqual(["1"]);
  });

  test("does not grow because a first task looked slow", () => {
    const scene = new Scene().adapt().work({ waiting: 100_000 }).start("1", 1);
    scene.work({ waiting: 100_000, running: 1, taskMs: 300 }).work({ waiting: 90_000, running: 1, taskMs: 0.01 });
    expect(scene.pass(5 * SECOND).live).toEqual(["1"]);
  });

  test("keeps its places in the queue over a lull, and is at its minimum after idleTimeout", () => {
    const scene = new Scene().adapt({ minimumJobs: 1, idleTimeoutMs: 5 * MINUTE }).work({ waiting: 3, taskMs: HOUR });
    scene.start("1").start("2").work();
    expect(scene.pass(5 * MINUTE - 2 * SECOND)).toMatchObject({ live: ["1", "2", "3"], draining: [] });
    expect(scene.pass()).toMatchObject({ live: ["1", "2"], draining: ["2"] });
  });

  test("learns to sit out the lulls that it has regretted", () => {
    const scene = new Scene().adapt();
    for (let round = 0; round < 5; round++)
      scene
        .work({ waiting: 10, taskMs: HOUR })
        .work()
        .pass(90 * SECOND);
    expect(scene.all("submit")).toHaveLength(20);
  });

  test("gives the jobs of an earlier scale a whole idle timeout", () => {
    const scene = new Scene().scale(2).adapt({ idleTimeoutMs: MINUTE });
    expect(scene.pass(50 * SECOND).live).toHaveLength(2);
    expect(scene.pass(10 * SECOND).live).toEqual([]);
  });
});

describe("several pools", () => {
  const poolsOf = (scene) => scene.all("submit").map(({ pool }) => pool);

  test("tasks cause jobs only in the pools that the scheduler names", () => {
    const scene = new Scene();
    scene.addPool("gpu");
    scene.adapt({}, "gpu").work({ waiting: 50, taskMs: HOUR }).pass(MINUTE);
    expect(scene.notices).toEqual([expect.stringContaining('"default" has been asked for no jobs')]);
    expect(poolsOf(scene.adapt({ maximumJobs: 1 }))).toEqual(["default"]);
    scene.work({ waiting: 2, taskMs: HOUR, tiers: [["gpu"]] });
    expect(poolsOf(scene)).toEqual(["default", "gpu", "gpu"]);
  });

  test("tasks overflow into a pool of the same tier, but not into the next tier", () => {
    const scene = new Scene();
    scene.addPool("large");
    scene.addPool("equal");
    scene.adapt({ maximumJobs: 1 }).adapt({}, "large").adapt({}, "equal");
    scene.work({ waiting: 3, taskMs: HOUR, tiers: [["default", "equal"], ["large"]] });
    expect(poolsOf(scene)).toEqual(["default", "equal", "equal"]);
  });

  test("tasks go to the next tier if the first may have no jobs", () => {
    const scene = new Scene();
    scene.addPool("large");
    scene.adapt({}, "large").work({ waiting: 1, taskMs: HOUR, tiers: [["default"], ["large"]] });
    expect(poolsOf(scene)).toEqual(["large"]);
  });
});

describe("a job near its walltime", () => {
  const BUSY = { waiting: 1000, running: 1, taskMs: MINUTE };
  const startAfterTenMinutes = (scene) =>
    scene
      .work(BUSY)
      .pass(10 * MINUTE)
      .start("1", 1);

  test("gets one successor, queued a wait ahead, and is drained when that has come", () => {
    const scene = startAfterTenMinutes(new Scene({ walltimeMs: HOUR }).scale(1));
    expect(scene.pass(48 * MINUTE).live).toEqual(["1"]);
    expect(scene.pass(2 * MINUTE)).toMatchObject({ live: ["1", "2"], draining: [] });
    expect(
      scene
        .pass(5 * MINUTE)
        .start("2")
        .pass(),
    ).toMatchObject({ live: ["1", "2"], draining: ["1"] });
  });

  test("gets no successor beyond maximumJobs", () => {
    const scene = startAfterTenMinutes(new Scene({ walltimeMs: HOUR }).adapt({ maximumJobs: 1 }));
    expect(scene.pass(HOUR).leave("1", "walltime").pass().live).toEqual(["1"]);
    expect(scene.end("1", "completed").pass().live).toEqual(["2"]);
  });

  test("has its successor withdrawn when the work has dried up", () => {
    const scene = startAfterTenMinutes(new Scene({ walltimeMs: HOUR }).scale(1)).pass(50 * MINUTE);
    expect(
      scene
        .work()
        .pass(9 * MINUTE)
        .leave("1", "walltime")
        .end("1", "completed")
        .pass().live,
    ).toEqual(["2"]);
    expect(scene.pass(2 * MINUTE).live).toEqual([]);
  });

  test("is not replaced in an idle pool, until there is work", () => {
    const scene = new Scene({ walltimeMs: 2 * MINUTE })
      .scale(1)
      .start("1")
      .pass(2 * MINUTE);
    expect(scene.leave("1", "walltime").end("1", "completed").pass(HOUR).all("submit")).toHaveLength(1);
    expect(scene.work({ waiting: 1 }).live).toEqual(["2"]);
  });
});

test("a cluster that holds jobs without a task says so once, after ten minutes", () => {
  const scene = new Scene().scale(1).start("1");
  expect(scene.pass(9 * MINUTE).notices).toEqual([]);
  expect(scene.pass(HOUR).notices).toEqual([expect.stringContaining("cluster.close()")]);
});

describe("a wait for workers", () => {
  const told = (text) => [expect.stringContaining(text)];

  test.for([
    ["no goal", (scene) => scene, 0],
    ["too low a target", (scene) => scene.scale(1).start("1").start("1"), 2],
    ["adapt with no work", (scene) => scene.adapt(), 0],
    ["a job that has lost a node", (scene) => scene.scale(2).start("1").start("1").start("2").start("2").leave("2"), 3],
  ])("that cannot end, given %s, is mentioned once and soon", ([, prepare, expected]) => {
    const scene = prepare(new Scene({ nodes: 2 })).waitFor(4);
    expect(scene.pass(10 * SECOND).notices).toEqual(
      told(`waiting for 4, but the jobs asked for make that ${expected}`),
    );
    expect(scene.pass(5 * MINUTE).notices).toHaveLength(1);
  });

  test("counts workers that were started by hand, and a scale that follows", () => {
    const scene = new Scene().waitFor(3).pass().scale(2);
    scene.workers.push({ resources: WORKER, running: 0 });
    expect(scene.pass(MINUTE).notices).toEqual([]);
  });

  test("in a long queue gives the reason, once", () => {
    const scene = new Scene().scale(1).waitFor(1);
    scene.queue.get("1").reason = "Priority";
    expect(scene.pass(HOUR).notices).toEqual(told("1 PENDING (Priority)"));
  });
});
