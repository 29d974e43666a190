import { describe, expect, test } from "vitest";
import { MINUTE, Rig, shape } from "./rig.js";

const HOUR = 60 * MINUTE;
const joinFor = (rig, leftMs, hello) => rig.join(shape(1), { leftMs, ...hello });

function runToTheEnd(rig, leftMs, reason, hello) {
  const worker = joinFor(rig, leftMs, hello);
  expect(rig.running).toHaveLength(1);
  rig.now += leftMs;
  rig.leave(worker, reason);
}

describe("a worker near its end", () => {
  test("gets only what fits, and is dismissed once it is idle", () => {
    const rig = new Rig({ walltimeMs: HOUR });
    const worker = rig.join(shape(2), { leftMs: HOUR });
    rig.now += 50 * MINUTE;
    rig.map("short", 1, { durationMs: MINUTE });
    rig.map("long", 1, { durationMs: 20 * MINUTE });
    expect([rig.names, rig.left]).toEqual([["short"], []]);
    rig.finish();
    expect([rig.names, rig.left]).toEqual([[], [[worker, "walltime"]]]);
  });

  test("goes by what the function has taken", () => {
    const rig = new Rig({ walltimeMs: HOUR });
    joinFor(rig, HOUR);
    rig.map("f", 2);
    rig.now += 40 * MINUTE;
    rig.finish(40 * MINUTE);
    expect(rig.running).toEqual([]);
    joinFor(rig, HOUR);
    expect(rig.names).toEqual(["f"]);
  });

  test("that is drained finishes its task, takes no other, and leaves", () => {
    const rig = new Rig({});
    const worker = rig.join();
    rig.map("f", 2);
    rig.core.drain(`${worker}`, rig.now);
    rig.finish();
    expect([rig.settled.f, rig.running, rig.left]).toEqual([[0], [], [[worker, "drained"]]]);
  });
});

describe("a task that outlasts every job", () => {
  const tooLong = { code: "UNSATISFIABLE", message: expect.stringContaining("`walltime`") };

  test("fails at once if it says so", () => {
    const rig = new Rig({ walltimeMs: HOUR });
    rig.map("f", 1, { durationMs: 2 * HOUR });
    expect(rig.settled.f).toMatchObject([tooLong]);
  });

  test("fails after one whole job", () => {
    const rig = new Rig({ walltimeMs: HOUR });
    rig.map("f", 1);
    runToTheEnd(rig, HOUR, "walltime");
    expect(rig.settled.f).toMatchObject([tooLong]);
  });

  test("moves to a pool with a longer walltime, if there is one", () => {
    const rig = new Rig({ walltimeMs: HOUR }, { name: "long", walltimeMs: 5 * HOUR });
    rig.map("f", 1);
    runToTheEnd(rig, HOUR, "walltime");
    expect(rig.tiers).toEqual([["long"]]);
    joinFor(rig, HOUR);
    const worker = joinFor(rig, 5 * HOUR, { pool: "long" });
    expect(rig.running).toMatchObject([{ worker }]);
  });

  test.each([
    ["workers that are missed only after their end", HOUR, undefined],
    ["jobs that started far more slowly than the best", HOUR / 2, "walltime"],
  ])("takes three %s to tell", (_, leftMs, reason) => {
    const rig = new Rig({ walltimeMs: HOUR });
    rig.leave(joinFor(rig, HOUR), "signal");
    rig.map("f", 1);
    for (let jobs = 0; jobs < 3; jobs++) runToTheEnd(rig, leftMs, reason);
    expect(rig.settled.f).toMatchObject([tooLong]);
  });

  test("fails in the end even if nobody knows the walltime", () => {
    const rig = new Rig({});
    rig.map("f", 1);
    for (let jobs = 0; jobs < 25; jobs++) rig.leave(rig.join(), "signal");
    expect(rig.settled.f).toMatchObject([tooLong]);
  });
});

describe("what a pool's jobs get", () => {
  test("is not judged by the end of a requeued job's earlier run", () => {
    const rig = new Rig({ walltimeMs: HOUR });
    rig.core.setJobEnd("7", HOUR, 0);
    rig.leave(joinFor(rig, HOUR, { jobId: "7" }), "signal");
    rig.now += 50 * MINUTE;
    joinFor(rig, HOUR, { jobId: "7" });
    rig.map("f", 1, { durationMs: 30 * MINUTE });
    expect(rig.names).toEqual(["f"]);
  });

  test("is not judged by one job whose time was cut", () => {
    const rig = new Rig({ walltimeMs: HOUR });
    const worker = joinFor(rig, HOUR);
    joinFor(rig, HOUR, { jobId: "cut" });
    rig.core.setJobEnd("cut", MINUTE, 0);
    rig.map("f", 1, { durationMs: 30 * MINUTE });
    expect(rig.running).toMatchObject([{ worker }]);
  });

  test("is learned for each pool by itself", () => {
    const rig = new Rig({ walltimeMs: HOUR }, { name: "twin", walltimeMs: HOUR });
    rig.leave(joinFor(rig, HOUR / 2), "signal");
    rig.map("f", 1, { durationMs: 45 * MINUTE });
    expect(rig.tiers).toEqual([["twin"]]);
  });

  test("an estimate does not send tasks without GPUs to a GPU pool", () => {
    const gpu = { name: "gpu", worker: shape(1, { gpus: 1 }), walltimeMs: 5 * HOUR };
    const rig = new Rig({ walltimeMs: HOUR }, gpu);
    const worker = rig.join(gpu.worker, { pool: "gpu", leftMs: 5 * HOUR });
    rig.map("f", 2);
    rig.finish(2 * HOUR);
    rig.leave(worker, "signal");
    expect(rig.tiers).toEqual([["pool"]]);
  });

  test("a task fails with its pool's failure as soon as the last worker is dismissed", () => {
    const rig = new Rig({ walltimeMs: HOUR, failure: new Error("The pool has stopped.") });
    joinFor(rig, HOUR);
    rig.now += 50 * MINUTE;
    rig.map("f", 1, { durationMs: 20 * MINUTE });
    expect(rig.settled.f).toMatchObject([{ message: "The pool has stopped." }]);
  });
});
