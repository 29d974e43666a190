// How a stage judges jobs that the queue misreports. The batch system is a mock, and the clock is the test's.
import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { SLURM } from "../../src/batch/systems/slurm/description.js";
import { notify } from "../../src/common/notify.js";
import { prepareStage } from "../../src/stage/prepare.js";
import { OpenStage } from "../../src/stage/stage.js";
import { scratchDirectory } from "../support/scratch.js";
import { MockSystem } from "./fixtures/mock-system.js";

const pass = (ms) => vi.setSystemTime(Date.now() + ms);
vi.mock("node:timers/promises", async (original) => ({ ...(await original()), setTimeout: async (ms) => pass(ms) }));
vi.mock("../../src/common/notify.js");
beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers().clearAllMocks());

/** A stage of one job. `after` lets so many seconds pass, polls once, and gives the job. */
async function submitted(options, system = new MockSystem()) {
  const settings = { system, directory: scratchDirectory(), pollInterval: "1h", ...options };
  const prepared = await prepareStage("s", [{ name: "a", command: "true" }], settings);
  const stage = new OpenStage(prepared);
  await stage.start();
  const write = (name, text) => writeFileSync(join(stage.directory, "jobs/a", name), `${text}\n`);
  async function after(seconds) {
    pass(seconds * 1000);
    return (await stage.status()).jobs[0];
  }
  return { system, stage, write, after };
}

const showNothing = async () => [];
const fail = () => Promise.reject(new Error("usage: squeue"));
const recorded = (result) => async () => new Map([["1", { result, state: result.toUpperCase() }]]);

describe("a job that the queue has never listed", () => {
  test("is queued for three minutes, whatever the records say of its id, and is then cancelled", async () => {
    const { system, after } = await submitted();
    Object.assign(system, { query: showNothing, outcomes: recorded("completed") });
    expect([(await after(0)).status, (await after(179)).status]).toEqual(["queued", "queued"]);
    expect([(await after(1)).status, system.queue]).toEqual(["failed", []]);
  });

  test("runs while its heartbeat changes, and has ended once it records an exit code", async () => {
    const { system, write, after } = await submitted();
    Object.assign(system, { query: showNothing, outcomes: recorded("failed") });
    write("job-id", 1);
    write(".heartbeat", 0);
    await after(0);
    for (let beat = 1; beat < 6; beat++) {
      write(".heartbeat", beat);
      expect((await after(60)).status).toBe("running");
    }
    write("exit-code", 0);
    expect(await after(1)).toMatchObject({ status: "completed", exitCode: 0 });
  });

  test("is judged by the records at once if it was submitted long ago", async () => {
    const { system, stage, after } = await submitted();
    Object.assign(system, { query: showNothing, outcomes: recorded("cancelled") });
    const longAgo = vi.getRealSystemTime() / 1000 - 600;
    utimesSync(join(stage.directory, "journal/2.json"), longAgo, longAgo);
    expect((await after(0)).status).toBe("cancelled");
  });
});

test("a job that the queue stops listing fails after 30 s without a sign of life, and is cancelled", async () => {
  const { system, after } = await submitted();
  await after(0);
  system.query = showNothing;
  expect([(await after(1)).status, (await after(29)).status]).toEqual(["unknown", "unknown"]);
  expect([(await after(1)).status, system.queue]).toEqual(["failed", []]);
});

test("a job that left no exit code has not completed, whatever the queue says", async () => {
  const { system, after } = await submitted();
  Object.assign(system.queue[0], { phase: "ended", outcome: { result: "completed", state: "X", exitCode: 0 } });
  expect((await after(0)).status).toBe("unknown");
  expect(await after(10)).toMatchObject({ status: "failed", reason: expect.stringContaining("left no exit code") });
});

describe("a job that has recorded an exit code while the queue lists it", () => {
  test.for([
    ["a later job with its id", { tag: "bpother-1" }, 3, "failed"],
    ["a job without a tag", { tag: undefined }, 0, "completed"],
    ["a stale row", { phase: "running" }, 0, "completed"],
    ["itself, requeued", {}, 143, "queued"],
  ])("as %s", async ([, row, code, status]) => {
    const { system, write, after } = await submitted();
    Object.assign(system.queue[0], row);
    write("exit-code", code);
    await after(0);
    expect([(await after(10)).status, system.queue.length]).toEqual([status, 1]);
  });
});

describe("with a status command that never works", () => {
  test("that is reported, and the exit code ends the job", async () => {
    const { system, write, after } = await submitted();
    system.query = fail;
    expect((await after(0)).status).toBe("unknown");
    write("exit-code", 3);
    expect(await after(10)).toMatchObject({ status: "failed", exitCode: 3 });
    expect(notify.mock.calls).toEqual([[expect.stringMatching(/has not worked once.*usage: squeue/)]]);
  });

  test("a job whose heartbeat has stopped ends only once it could be cancelled", async () => {
    const { system, write, after } = await submitted();
    Object.assign(system, { query: fail, cancel: fail });
    write("job-id", 1);
    write(".heartbeat", 4);
    expect([(await after(0)).status, (await after(600)).status]).toEqual(["unknown", "unknown"]);
    delete system.cancel;
    expect([(await after(1)).status, system.queue]).toEqual(["failed", []]);
  });
});

test.for([
  [{}, undefined, "failed", "failed"],
  [{}, 60_000, "queued", "failed"],
  [{ stuckJobs: "wait" }, undefined, "queued", "queued"],
])("a stuck job under %j, whose reason may clear within %s ms", async ([options, mayClearWithinMs, ...expected]) => {
  const { system, after } = await submitted(options);
  Object.assign(system.queue[0], { stuck: "Change it.", mayClearWithinMs });
  await after(0);
  expect([(await after(3)).status, (await after(60)).status]).toEqual(expected);
  expect(notify).toHaveBeenCalledTimes(expected[0] === "queued" ? 1 : 0);
});

test("a limit that stays shut while the user has no job rejects, and points at the account", async () => {
  const system = new MockSystem();
  system.submit = async () => ({ status: "limited", error: new Error("AssocMaxSubmitJobLimit"), isQueueEmpty: true });
  await expect(submitted({}, system)).rejects.toMatchObject({
    code: "SUBMIT_FAILED",
    message: expect.stringMatching(/`account`.*AssocMaxSubmitJobLimit/s),
  });
});

test.for([
  ["", "cancelled"],
  [" DUE to SIGNAL Terminated", "cancelled"],
  [" DUE TO TIME LIMIT", "timeout"],
  [" DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS", "lost"],
])("Slurm's last line in a log, with %j, means %s", ([cause, result]) => {
  const line = `slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:04:05${cause} ***`;
  expect(SLURM.outcomeInLog(line).result).toBe(result);
});
