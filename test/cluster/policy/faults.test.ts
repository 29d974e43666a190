import { describe, expect, test } from "vitest";
import { demandOf, MINUTE, refusal, Scene, SECOND } from "./scene.js";

describe("jobs that end before their worker joins", () => {
  test("stop the pool after three, with growing pauses, until the next goal", () => {
    const scene = new Scene().scale(1);
    for (const id of ["1", "2", "3"]) scene.end(id).pass(MINUTE);
    const [first, second, third, ...more] = scene.all("submit").map(({ at }) => at);
    expect([second - first, third - second, more]).toEqual([3 * SECOND, MINUTE + 2 * SECOND, []]);
    expect(scene.failure).toMatchObject({ code: "JOB_FAILED", jobId: "3", exitCode: 3, logTail: "oops" });
    expect(scene.scale(1)).toMatchObject({ live: ["4"], failure: undefined });
  });

  test("count only in a row", () => {
    const scene = new Scene().scale(4).end("1").end("2").pass().start("3").pass().end("4");
    expect(scene.pass(MINUTE).failure).toBeUndefined();
  });

  test.for(["lost", "cancelled"])("do not stop the pool when five are %s at once", (result) => {
    const scene = new Scene().scale(5);
    for (const id of scene.live) scene.end(id, result);
    expect(scene.pass(MINUTE)).toMatchObject({ failure: undefined, live: ["6", "7", "8", "9", "10"] });
  });

  test("are no failure when the pool cancelled them", () => {
    expect(new Scene().scale(5).scale(0).pass(MINUTE).all("explain")).toEqual([]);
  });
});

describe("a job that can never start", () => {
  const STUCK = { reason: "PartitionTimeLimit", stuck: "Lower it." };

  test("stops a pool that has never worked, once two answers say so", () => {
    const scene = new Scene().scale(1);
    Object.assign(scene.queue.get("1"), STUCK);
    expect(scene.pass().failure).toBeUndefined();
    expect(scene.pass().failure).toMatchObject({ code: "JOB_FAILED", reason: "PartitionTimeLimit" });
  });

  test("is replaced when the pool is resumed", () => {
    const scene = new Scene().scale(1);
    Object.assign(scene.queue.get("1"), STUCK);
    expect(scene.pass(MINUTE).scale(1).pass()).toMatchObject({ live: ["2"], failure: undefined });
  });

  test("is replaced in a pool that works", () => {
    const scene = new Scene().scale(2).start("1");
    Object.assign(scene.queue.get("2"), STUCK);
    expect(scene.pass(MINUTE)).toMatchObject({ live: ["1", "3"], failure: undefined });
  });
});

describe("a job that loses its worker", () => {
  const lose = () => new Scene().scale(1).start("1", 1).work({ waiting: 5 }).leave("1", "lost");

  test("is cancelled and replaced", () => {
    expect(lose().pass(12 * SECOND).live).toEqual(["2"]);
  });

  test("is kept if the worker comes back", () => {
    expect(
      lose()
        .pass(5 * SECOND)
        .start("1")
        .pass(MINUTE).live,
    ).toEqual(["1"]);
  });

  test("is cancelled again if the cancel command failed", () => {
    const scene = Object.assign(lose(), { isAnswering: false });
    expect(scene.pass(5 * MINUTE)).toMatchObject({ live: ["1"], notices: [expect.stringContaining("no answer")] });
    expect(Object.assign(scene, { isAnswering: true }).pass(12 * SECOND).live).toEqual(["2"]);
  });
});

test("an answer to an old question neither ends a new job nor requeues a started one", () => {
  const scene = new Scene();
  const beforeSubmission = scene.answer();
  const beforeStart = scene.scale(1).answer();
  scene.tell({ type: "queried", answer: beforeSubmission });
  scene.start("1").pass().tell({ type: "queried", answer: beforeStart });
  expect(scene.policy.jobs()).toMatchObject([{ id: "1", state: "RUNNING" }]);
  expect(scene.all("drop")).toEqual([]);
});

describe("a submission with no clear reply", () => {
  test("is adopted after an outage, and not made twice", () => {
    const scene = Object.assign(new Scene(), { isAnswering: false });
    scene.reply = (submission) => scene.accept(submission) && refusal("uncertain");
    scene.scale(1).pass(30 * MINUTE).isAnswering = true;
    expect(scene.pass(MINUTE).policy.jobs()).toMatchObject([{ id: "1" }]);
    expect(scene.all("submit")).toHaveLength(1);
  });

  test("is made again if it queued nothing, and its job is withdrawn should it still turn up", () => {
    const scene = new Scene();
    scene.reply = (submission) => (scene.all("submit").length === 1 ? refusal("uncertain") : scene.accept(submission));
    expect(scene.scale(1).pass(MINUTE).live).toEqual(["1"]);
    scene.accept(scene.all("submit")[0]);
    expect(scene.pass().live).toEqual(["1"]);
  });

  test("stops the pool the third time that it queued nothing", () => {
    const scene = Object.assign(new Scene(), { reply: () => refusal("uncertain") });
    expect(scene.scale(1).pass(10 * MINUTE).failure).toMatchObject({ code: "SUBMIT_FAILED" });
    expect(scene.all("submit")).toHaveLength(3);
  });
});

test.for([false, true])("a limit on jobs is back-pressure, told once (jobArray: %s)", (jobArray) => {
  const scene = new Scene({ jobArray });
  let limit = 2;
  scene.reply = (job) => (scene.live.length + job.count > limit ? refusal("limited") : scene.accept(job));
  expect(scene.scale(40).pass(60 * MINUTE).live).toHaveLength(2);
  expect(scene.all("submit").length).toBeLessThan(50);
  limit = 100;
  expect(scene.pass(3 * MINUTE)).toMatchObject({ live: { length: 40 }, failure: undefined, notices: { length: 1 } });
});

describe("a limit on jobs that one pool has filled", () => {
  const CPU_WORK = demandOf({ waiting: 9 });
  const GPU_WORK = demandOf({ waiting: 9, tiers: [["gpu"]] });
  const poolsOf = (scene) => scene.live.map((id) => scene.queue.get(id).pool);

  function filled(limit, demands, isLimited = (scene) => scene.live.length >= limit) {
    const scene = new Scene();
    scene.addPool("gpu");
    scene.reply = (job) => (isLimited(scene, job) ? refusal("limited") : scene.accept(job));
    for (const id of scene.scale(limit).live) scene.start(id);
    return Object.assign(scene, { demands }).adapt({ maximumJobs: 4 }, "gpu");
  }

  function passWhileWorkersObey(scene, ms) {
    for (let passed = 0; passed < ms; passed += SECOND) {
      for (const id of scene.pass().draining) scene.leave(id, "drained").end(id, "completed");
    }
    return scene;
  }

  test.for([
    [1, [GPU_WORK], ["gpu"]],
    [3, [GPU_WORK], ["default", "default", "gpu"]],
    [3, [CPU_WORK, GPU_WORK], ["default", "default", "gpu"]],
  ])("does not starve another (%#)", ([limit, demands, pools]) => {
    const scene = passWhileWorkersObey(filled(limit, demands), 15 * SECOND);
    expect(poolsOf(scene)).toEqual(pools);
    expect(poolsOf(passWhileWorkersObey(scene, 10 * MINUTE))).toEqual(pools);
  });

  test("leaves a busy pool its last job, but not the next", () => {
    const scene = passWhileWorkersObey(filled(1, [CPU_WORK, GPU_WORK]), 10 * MINUTE);
    expect(scene.live).toEqual(["1"]);
    expect(poolsOf(scene.leave("1", "walltime").end("1", "completed").pass())).toEqual(["gpu"]);
  });

  test("costs one job, which is replaced, if it is the other pool's own", () => {
    const scene = filled(3, [CPU_WORK, GPU_WORK], (_, { pool }) => pool === "gpu");
    expect(passWhileWorkersObey(scene, 60 * MINUTE).live).toEqual(["1", "2", "4"]);
  });
});

test("a refusal stops a new pool at once, and one that has worked only the third time", () => {
  const fresh = Object.assign(new Scene(), { reply: () => refusal("refused") });
  expect(fresh.scale(1).failure).toMatchObject({ code: "SUBMIT_FAILED" });
  const proven = Object.assign(new Scene().scale(1), { reply: () => refusal("refused") });
  expect(proven.end("1", "lost").pass().failure).toBeUndefined();
  expect(proven.pass(MINUTE).all("submit")).toHaveLength(4);
  expect(proven.failure).toMatchObject({ code: "SUBMIT_FAILED" });
});

test("a job that runs for long without a worker is mentioned once", () => {
  const scene = new Scene().scale(1);
  scene.queue.get("1").phase = "running";
  expect(scene.pass(9 * MINUTE).notices).toEqual([expect.stringContaining("its worker has not joined")]);
});

test("a job that is ending counts against maximumJobs until the queue shows that it is stuck so", () => {
  const scene = new Scene().adapt({ minimumJobs: 1, maximumJobs: 1 }).start("1").pass().leave("1", "signal");
  scene.queue.get("1").phase = "ending";
  scene.pass().isAnswering = false;
  expect(scene.pass(MINUTE).live).toEqual(["1"]);
  expect(Object.assign(scene, { isAnswering: true }).pass().live).toEqual(["1", "2"]);
});
