// Status commands that lag, cache, omit jobs or fail, clocks that disagree, ids that wrap, and nodes that fail.
import { describe, expect, test } from "vitest";
import { MINUTE, refusal, Scene, SECOND } from "./scene.js";

const showing = (show, config) => Object.assign(new Scene(config), { show });
const nothing = () => [];
const believed = (scene) => scene.policy.jobIds();
const cancelled = (scene) => scene.all("cancel").flatMap(({ ids }) => ids);

describe("a job that the queue has never listed", () => {
  test("gets three minutes, and is then cancelled and reported as that", () => {
    const scene = showing(nothing).scale(1);
    expect(scene.pass(179 * SECOND)).toMatchObject({ live: ["1"], notices: [] });
    expect(scene.pass(5 * SECOND)).toMatchObject({ live: ["2"], notices: [expect.stringContaining("did not list")] });
  });

  test("lasts as long as its worker is connected", () => {
    const scene = showing(nothing)
      .scale(1)
      .start("1", 1)
      .work({ running: 1 })
      .pass(5 * MINUTE);
    expect([scene.live, scene.all("drop")]).toEqual([["1"], []]);
  });

  test.for([
    ["certain", 1],
    ["likely", 31],
    ["possible", 181],
  ])("ends on a sign that is %s after %i s", ([sign, seconds]) => {
    const scene = Object.assign(showing(nothing), { signs: { 1: sign } }).scale(1);
    expect(believed(scene.pass((seconds - 1) * SECOND))).toEqual(["1"]);
    expect(believed(scene.pass())).toEqual([]);
  });
});

describe("a job that the queue stops listing", () => {
  const dropped = (scene = new Scene().scale(1).pass()) => Object.assign(scene, { show: nothing });

  test("is kept if it is back within 30 s", () => {
    const scene = dropped().pass(29 * SECOND);
    expect(Object.assign(scene, { show: (jobs) => jobs }).pass(MINUTE).live).toEqual(["1"]);
  });

  test("has ended at once if its worker has left too", () => {
    const scene = new Scene().scale(1).start("1").pass().leave("1", "signal");
    expect(believed(dropped(scene).pass())).toEqual(["2"]);
  });

  test("keeps its id until it has been cancelled, and is not adopted from a cache", () => {
    const scene = dropped();
    const [stale] = structuredClone([...scene.queue.values()]);
    scene.isCancelWorking = false;
    expect(scene.pass(MINUTE).policy.writtenOffJobIds()).toEqual(["1"]);
    scene.isCancelWorking = true;
    expect(scene.pass(MINUTE).policy.writtenOffJobIds()).toEqual([]);
    expect(believed(Object.assign(scene, { show: () => [stale] }).pass())).toEqual(["2"]);
  });

  test("may still be in its epilogue, if its worker has left as planned", () => {
    const scene = dropped(new Scene({ hasEpilogue: true }).scale(1).start("1").pass()).leave("1", "walltime");
    expect(believed(scene.pass(MINUTE))).not.toContain("1");
    expect(scene.policy.jobIdsInEpilogue([])).toEqual(["1"]);
    expect(scene.pass(10 * MINUTE).policy.jobIdsInEpilogue([])).toEqual([]);
  });

  test("is not cancelled once its id is another job's", () => {
    const scene = new Scene().scale(1).pass();
    scene.show = (jobs) => jobs.map((job) => (job.id === "1" ? { ...job, tag: "bpother-1" } : job));
    expect([believed(scene.pass(MINUTE)), cancelled(scene)]).toEqual([["2"], []]);
  });
});

test("a cache that shows a job as pending takes nothing from its worker", () => {
  const scene = showing((jobs) => jobs.map((job) => ({ ...job, phase: "pending" })));
  expect(scene.scale(1).start("1").pass(MINUTE).all("drop")).toEqual([]);
});

test.for([{ tag: "bpold-1" }, { submittedAt: -1e10 }])("the end of an older job with %j is not this one's", (old) => {
  const scene = showing(() => [{ id: "1", phase: "ended", state: "FAILED", ...old }]);
  expect(believed(scene.scale(1).pass(MINUTE))).toEqual(["1"]);
});

describe("with a status command that never works", () => {
  const blind = (config) => Object.assign(new Scene(config), { isStatusWorking: false }).adapt({ maximumJobs: 1 });

  test("a job that has run out is succeeded, though only one is allowed", () => {
    const scene = blind().work({ waiting: 9 }).start("1").pass().leave("1", "walltime");
    expect(scene.pass(30 * SECOND).live).toEqual(["2"]);
  });

  test("an epilogue is given its time", () => {
    const scene = blind({ hasEpilogue: true }).work({ waiting: 9 }).start("1").pass().leave("1", "walltime");
    expect(scene.pass(2 * MINUTE).live).toEqual(["1"]);
  });

  test("jobs that fail to start stop the pool", () => {
    const scene = Object.assign(blind(), { signs: { 1: "certain", 2: "likely", 3: "certain" } });
    expect(scene.work({ waiting: 9 }).pass(2 * MINUTE).failure).toMatchObject({ code: "JOB_FAILED", jobId: "3" });
  });
});

test.for([-15, 15, 300])("a job's end is right by our clock, if the controller's is %i minutes ahead", (minutes) => {
  const scene = new Scene().scale(1);
  const theirNow = () => scene.now + minutes * MINUTE;
  Object.assign(scene.queue.get("1"), { submittedAt: theirNow() });
  scene.pass(30 * MINUTE).start("1");
  Object.assign(scene.queue.get("1"), { startedAt: theirNow(), endsAt: theirNow() + 10 * MINUTE });
  const endsAt = scene.now + 10 * MINUTE;
  expect(Math.abs(scene.pass().all("setJobEnd")[0].endsAt - endsAt)).toBeLessThanOrEqual(SECOND);
});

describe("a job that seems unable to start", () => {
  function stuck(config, status) {
    const scene = new Scene(config).scale(1);
    Object.assign(scene.queue.get("1"), { reason: "InvalidAccount", stuck: "Change it.", ...status });
    return scene;
  }

  test("is reported at once, and is final only when its reason has had time to clear", () => {
    const scene = stuck({}, { mayClearWithinMs: MINUTE }).pass(MINUTE);
    expect(scene).toMatchObject({ failure: undefined, notices: [expect.stringMatching(/InvalidAccount.*gets 1m/)] });
    expect(scene.pass(2 * SECOND).failure.message).toContain('`stuckJobs: "wait"`');
  });

  test("stays queued if `stuckJobs` says so", () => {
    const scene = stuck({ stuckJobs: "wait" }).pass(MINUTE);
    expect(scene).toMatchObject({ failure: undefined, live: ["1"], notices: [expect.stringContaining("Change it.")] });
  });
});

describe("a limit that turns jobs away while the queue shows none", () => {
  const SHUT = { ...refusal("limited"), isQueueEmpty: true };

  test("stops the pool, and points at the account", () => {
    const { failure } = Object.assign(new Scene(), { reply: () => SHUT })
      .scale(9)
      .pass(31 * SECOND);
    expect(failure).toMatchObject({ code: "SUBMIT_FAILED", message: expect.stringContaining("`account`") });
  });

  test("is waited out if the cluster has a job that the queue is slow to show", () => {
    const scene = Object.assign(showing(nothing).scale(1), { reply: () => SHUT });
    expect(scene.scale(2).pass(MINUTE).failure).toBeUndefined();
  });
});

test("an array above the site's maximum is split", () => {
  const scene = new Scene({ jobArray: true });
  scene.reply = (job) => (job.count > 3 ? refusal("refused") : scene.accept(job));
  expect(scene.scale(20)).toMatchObject({ live: { length: 20 }, failure: undefined });
});

describe("nodes on which jobs fail to start", () => {
  /** Starts each job on the first node that it does not avoid, and refuses one that avoids them all. */
  function run({ nodes, bad, jobs, canAvoidNodes = true }) {
    const scene = new Scene({ canAvoidNodes });
    const nodeFor = ({ avoidedNodes }) => nodes.find((node) => !avoidedNodes.includes(node));
    scene.reply = (job) => (nodeFor(job) ? scene.accept(job) : refusal("refused"));
    scene.scale(jobs);
    for (let second = 0; second < 40; second++) {
      for (const job of [...scene.queue.values()].filter(({ phase }) => phase === "pending")) {
        job.node = nodeFor(job);
        if (bad.includes(job.node)) scene.end(job.id);
        else scene.start(job.id);
      }
      scene.pass();
    }
    return scene;
  }

  test.for([
    [1, ["a"]],
    [8, ["a"]],
    [8, ["a", "b"]],
  ])("are named and avoided by a pool of %i (%j)", ([jobs, bad]) => {
    const scene = run({ nodes: ["a", "b", "c"], bad, jobs });
    expect(scene).toMatchObject({ failure: undefined, workers: { length: jobs } });
    for (const node of bad) expect(scene.notices.join()).toContain(`off the node ${node}`);
  });

  test.for([[["a"]], [["a", "b"]], [["a", "b", "c", "d"]]])(
    "stop the pool at its third job if %j all fail",
    ([nodes]) => {
      const scene = run({ nodes, bad: nodes, jobs: 1 });
      expect(scene.failure).toMatchObject({ code: "JOB_FAILED", jobId: "3" });
    },
  );

  test("are named where they cannot be avoided", () => {
    const { failure } = run({ nodes: ["a", "b"], bad: ["a"], jobs: 1, canAvoidNodes: false });
    expect(failure).toMatchObject({ node: "a", message: expect.stringContaining("Each of these jobs ran on a.") });
  });

  test("do not include one that failed once, while the pool's other jobs run", () => {
    const scene = new Scene({ canAvoidNodes: true }).scale(2).start("1").pass();
    scene.queue.get("2").node = "a";
    expect(
      scene
        .end("2")
        .pass(5 * SECOND)
        .queue.get("3").avoidedNodes,
    ).toEqual([]);
  });
});

test("workers that are killed as soon as they join cause no storm of jobs", () => {
  const scene = new Scene().scale(1);
  for (let second = 0; second < 120; second++) {
    for (const id of scene.live) scene.start(id).leave(id, "lost").end(id);
    scene.pass();
  }
  expect(scene.all("submit").length).toBeLessThan(15);
});

test("in the pause after a failed job, the policy can say why there is none", () => {
  const scene = new Scene().scale(1).end("1").pass();
  expect([believed(scene), scene.policy.trouble()]).toEqual([[], expect.stringContaining("Job 1 ended before")]);
});
