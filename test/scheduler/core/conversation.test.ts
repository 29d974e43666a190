import { describe, expect, test } from "vitest";
import { GiB, MINUTE, Rig, shape } from "./rig.js";

const stored = (file) => ({ file, sizes: [300_000] });
const speaker = ({ batch }) => ({ runner: 7, batch, position: 0 });
const send = (rig, batch, value) => rig.say(batch, { type: "sent", ...speaker(batch), value });
const save = (rig, batch, value) =>
  rig.say(batch, { type: "saved", ...speaker(batch), value, request: 1, digest: JSON.stringify(value) });

function rigWithTask(settings, hello) {
  const rig = new Rig();
  rig.join(shape(1), hello);
  const group = rig.map("f", 1, settings);
  return { rig, group, batch: rig.running[0] };
}

describe("messages", () => {
  test("come in order before the outcome, and a file is kept until the client has taken it", () => {
    const { rig, batch } = rigWithTask();
    send(rig, batch, 1);
    send(rig, batch, stored("large"));
    rig.finish();
    expect(rig.sent.slice(-3).map(({ type }) => type)).toEqual(["message", "message", "settled"]);
    expect([rig.all("messageTaken"), rig.deletedFiles]).toEqual([[], []]);
    const taken = { type: "messagesTaken", ids: rig.all("message").map(({ id }) => id) };
    rig.tell(taken);
    rig.tell(taken);
    expect(rig.all("messageTaken")).toMatchObject([{ runner: 7 }, { runner: 7 }]);
    expect(rig.deletedFiles).toEqual(["large"]);
  });

  test("of a cancelled task, and those that a client leaves behind, are answered and deleted", () => {
    const { rig, group, batch } = rigWithTask();
    send(rig, batch, stored("before"));
    rig.tell({ type: "cancel", group, index: 0 });
    send(rig, batch, stored("after"));
    rig.core.onDisconnected(1, rig.now);
    rig.decide();
    expect([rig.all("message").length, rig.all("messageTaken").length]).toEqual([1, 2]);
    expect(rig.deletedFiles).toEqual(["after", "before"]);
  });
});

describe("a saved state", () => {
  test("is the last one that was kept, goes to the next attempt, and is deleted with the task", () => {
    const { rig, batch } = rigWithTask();
    save(rig, batch, stored("first"));
    save(rig, batch, stored("second"));
    save(rig, batch, { error: '"lost"' });
    expect(rig.all("stateKept").map(({ failure }) => failure)).toEqual([undefined, undefined, { error: '"lost"' }]);
    rig.leave(batch.worker);
    save(rig, batch, stored("late"));
    rig.join();
    expect(rig.running[0].details).toEqual([{ attempt: 2, state: stored("second") }]);
    rig.finish();
    expect(rig.deletedFiles).toEqual(["first", "late", "second"]);
  });

  function runJobs(jobs, stateIn) {
    const rig = new Rig({ walltimeMs: MINUTE });
    rig.map("f", 1);
    for (let job = 0; job < jobs && rig.settled.f === undefined; job++) {
      const worker = rig.join(shape(1), { leftMs: MINUTE });
      rig.now += 10_000;
      save(rig, rig.running[0], stateIn(job));
      rig.now += 50_000;
      rig.leave(worker, "walltime");
    }
    return rig;
  }

  test("that is new lets a task outlast any number of jobs", () => {
    expect(runJobs(50, (job) => job).settled.f).toBeUndefined();
  });

  test("that stays the same for a whole job does not", () => {
    expect(runJobs(2, () => 1).settled.f).toMatchObject([{ code: "UNSATISFIABLE" }]);
  });

  test("lets a task that was cut off use a worker with time for a step, but not the one that stopped it", () => {
    const { rig, batch } = rigWithTask({ graceMs: 5000 }, { leftMs: 10 * MINUTE });
    for (let step = 1; step <= 59; step++) {
      rig.now += 10_000;
      save(rig, batch, step);
    }
    const other = rig.join(shape(1), { leftMs: 2 * MINUTE, ageMs: 8 * MINUTE });
    rig.now += 5000;
    rig.report(batch, { isCutOff: true });
    expect(rig.running).toMatchObject([{ worker: other }]);
  });

  test("lets a task with a long `duration` use a worker that has time for a step", () => {
    const { rig, batch } = rigWithTask({ durationMs: 8 * MINUTE }, { leftMs: 10 * MINUTE });
    rig.now += 10_000;
    save(rig, batch, 1);
    const other = rig.join(shape(1), { leftMs: 5 * MINUTE, ageMs: 5 * MINUTE });
    rig.leave(batch.worker, "signal");
    expect(rig.running).toMatchObject([{ worker: other }]);
  });

  test("keeps a task that makes progress from failing because its workers vanish", () => {
    const { rig } = rigWithTask();
    for (let job = 0; job < 30; job++) {
      save(rig, rig.running[0], job);
      rig.leave(rig.running[0].worker);
      rig.join();
    }
    expect(rig.settled.f).toBeUndefined();
  });
});

describe("a future's run", () => {
  function ask(rig, group) {
    rig.tell({ type: "askAboutTask", request: 1, group, index: 0 });
    return rig.all("taskStatus").at(-1);
  }

  test("is told while it lasts, while the task waits again, and with the outcome", () => {
    const { rig, group, batch } = rigWithTask({ kind: "calls" });
    expect(ask(rig, group)).toMatchObject({ isRunning: true, run: { attempt: 1, host: "node", endedAt: undefined } });
    rig.now = 500;
    rig.leave(batch.worker);
    expect(ask(rig, group)).toMatchObject({ isRunning: false, run: { attempt: 1, startedAt: 0, endedAt: 500 } });
    rig.join(shape(1), { host: "second" });
    rig.now = 2000;
    rig.report(rig.running[0], { outcomes: [0], busyMs: 1000, peakBytes: GiB });
    const run = { attempt: 2, host: "second", startedAt: 1000, endedAt: 2000, peakBytes: GiB };
    expect(rig.all("settled")).toMatchObject([{ run }]);
  });

  test("is not kept for a map's tasks", () => {
    const { rig } = rigWithTask();
    rig.finish();
    expect(rig.all("settled")[0].run).toBeUndefined();
  });
});
