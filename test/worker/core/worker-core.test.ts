// The worker's core alone, in the orders of events that real processes seldom produce.
import { describe, expect, test } from "vitest";
import { decodeInline } from "../../../src/values/codec.js";
import { rebuildThrown } from "../../../src/values/failure.js";
import { FREE_MEMORY_AFTER_MS, LOADING_LIMIT_MS, RUNNER_START_LIMIT_MS } from "../../../src/worker/core/tuning.js";
import { WorkerCore } from "../../../src/worker/core/worker-core.js";

const BUDGET_MS = 50;
const CONTEXT = { cwd: "/project", nodeFlags: [] };
const KILLED = { cause: "signal", signal: "SIGKILL", output: "", wasReady: true };

/** Plays the scheduler, the runners and the clock. Each method gives the instructions that the core answers with. */
class Rig {
  now = 0;
  core;

  constructor({ processes = 1, devices = [], nodeFlags = [], memory } = {}) {
    const resources = { cores: processes, processes, memoryBytes: 2 ** 32, gpus: devices.length, resources: {} };
    this.core = new WorkerCore({ resources, devices, nodeFlags, memory });
    this.join(1);
  }

  tell(event) {
    return this.core.handle(event, this.now);
  }

  join(client, { context = CONTEXT, runnersInCwd = [] } = {}) {
    this.tell({ type: "clientJoined", client, context, runnersInCwd });
    this.define({ client });
  }

  define({ client = 1, group = 1, need = {}, modules, ...settings }) {
    settings.need = { memoryBytes: 0, gpus: 0, resources: {}, ...need };
    this.tell({ type: "define", client, group, name: "f", settings, modules });
  }

  run(batch, size, more = {}) {
    const items = Array.from({ length: size }, (_, position) => position);
    const defaults = { slot: 0, client: 1, group: 1, shared: [], files: [], budgetMs: BUDGET_MS };
    return this.tell({ type: "run", batch, items, ...defaults, ...more });
  }

  /** Gets batch 1 running on runner 1. */
  start(size) {
    this.run(1, size);
    this.tell({ type: "ready", runner: 1 });
    this.tell({ type: "loaded", runner: 1, group: 1 });
  }

  /** Runs a batch of one task to its end, and gives the instructions with which it began. */
  runThrough(batch, more) {
    const instructions = this.run(batch, 1, more);
    const { runner } = instructions.at(-1);
    if (instructions.at(-1).type === "startRunner") instructions.push(...this.tell({ type: "ready", runner }));
    this.done([0], runner);
    return instructions;
  }

  wake() {
    this.now = this.core.wakeAt;
    return this.tell({ type: "wake" });
  }

  stall(journal) {
    expect(this.wake()).toEqual([{ type: "readJournal", runner: 1 }]);
    return this.tell({ type: "journalRead", runner: 1, journal });
  }

  cancel(batch, position) {
    return this.tell({ type: "cancel", slot: 0, batch, position });
  }

  done(outcomes, runner = 1) {
    return this.tell({ type: "done", runner, outcomes, busyMs: 1 });
  }

  ended(journal = []) {
    return this.tell({ type: "runnerEnded", runner: 1, end: KILLED, journal });
  }
}

const ofType = (instructions, wanted) => instructions.filter(({ type }) => type === wanted);
const reportsIn = (instructions) => ofType(instructions, "report").map(({ report }) => report);
const errorIn = (instructions) => rebuildThrown(decodeInline(reportsIn(instructions)[0].outcomes[0].error));
const KILL = { type: "killRunner", runner: 1 };
const STOP = { type: "requestStop", runner: 1 };

test("a timeout that is paused does not run, and then starts again in full", () => {
  const rig = new Rig();
  rig.define({ timeoutMs: 1000 });
  rig.start(2);
  rig.tell({ type: "timeoutPaused", runner: 1 });
  rig.stall(["a"]);
  expect(rig.core.wakeAt).toBe(Infinity);

  rig.now = 5000;
  rig.tell({ type: "timeoutRestarted", runner: 1 });
  expect(rig.core.wakeAt).toBe(6000);
  expect(rig.wake()).toMatchObject([KILL]);
});

describe("a batch that outlasts its budget", () => {
  test("keeps only its running task, and so does its slot until that ends", () => {
    const rig = new Rig();
    rig.start(5);
    rig.run(2, 3);
    expect(reportsIn(rig.stall(["a", "b"]))).toMatchObject([
      { batch: 1, from: 0, outcomes: ["a", "b"], returnFrom: 3, isStalled: true },
      { batch: 2, returnFrom: 0, isStalled: true },
    ]);
    expect(reportsIn(rig.run(3, 1))).toMatchObject([{ batch: 3, returnFrom: 0, isStalled: true }]);
    expect(reportsIn(rig.done(["a", "b", "c"]))).toMatchObject([{ from: 2, outcomes: ["c"], returnFrom: 3 }]);
  });

  test("gives that task back too if the runner saw the deadline first", () => {
    const rig = new Rig();
    rig.start(5);
    rig.stall(["a"]);
    expect(reportsIn(rig.done(["a"]))).toMatchObject([{ from: 1, outcomes: [], returnFrom: 1 }]);
  });

  test("is not looked at before the deadline that its runner was given", () => {
    const rig = new Rig();
    rig.now = 0.25;
    rig.run(1, 2);
    const { deadline } = rig.tell({ type: "ready", runner: 1 })[0].messages.at(-1);
    rig.now = deadline - 0.01;
    expect(rig.tell({ type: "wake" })).toEqual([]);
    expect(rig.core.wakeAt).toBe(deadline);
  });
});

describe("a cancelled task", () => {
  test("stops its batch, and spares the runner if it ends within the budget", () => {
    const rig = new Rig();
    rig.start(5);
    expect(rig.cancel(1, 1)).toEqual([STOP]);
    expect(rig.done(["a", "b"])).toMatchObject([{ report: { outcomes: ["a", "b"], returnFrom: 2 } }]);
  });

  test("is killed if the batch stalls on it, and the slot is free only when the runner has ended", () => {
    const rig = new Rig();
    rig.start(5);
    rig.cancel(1, 1);
    expect(rig.stall(["a"]).at(-1)).toEqual(KILL);
    expect(rig.tell({ type: "runnerExited", runner: 1 })).toEqual([]);
    expect(reportsIn(rig.ended(["a"]))).toMatchObject([{ from: 1, outcomes: [], returnFrom: 1, crash: undefined }]);
  });

  test("does not get its neighbour killed", () => {
    const rig = new Rig();
    rig.start(5);
    rig.cancel(1, 0);
    expect(rig.stall(["a"])).not.toContainEqual(KILL);
    expect(rig.cancel(1, 2)).toEqual([]);
    expect(rig.cancel(1, 1)).toEqual([KILL]);
  });

  test("whose files arrive afterwards does not start the next batch early", () => {
    const rig = new Rig();
    const files = [{ file: "large", sizes: [1] }];
    rig.run(1, 1, { files });
    rig.run(2, 1, { files });
    expect(rig.cancel(1)).toMatchObject([{ report: { batch: 1, returnFrom: 0 } }, { type: "fetchFiles", batch: 2 }]);
    expect(rig.tell({ type: "filesFetched", slot: 0, batch: 1 })).toEqual([]);
    expect(rig.tell({ type: "filesFetched", slot: 0, batch: 2 })).toMatchObject([{ type: "startRunner" }]);
  });
});

describe("a timeout", () => {
  function withTimeout(timeoutMs) {
    const rig = new Rig();
    rig.define({ timeoutMs });
    return rig;
  }

  test("counts from the end of loading", () => {
    const rig = withTimeout(1000);
    rig.run(1, 1);
    rig.tell({ type: "ready", runner: 1 });
    rig.stall([]);
    rig.now = 60_000;
    expect(rig.tell({ type: "wake" })).toEqual([]);
    rig.tell({ type: "loaded", runner: 1, group: 1 });
    expect(rig.wake()).toEqual([KILL]);
    expect(rig.now).toBe(61_000);
    expect(errorIn(rig.ended())).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("of 1s") });
  });

  test.each([
    [1000, LOADING_LIMIT_MS],
    [2 * LOADING_LIMIT_MS, 2 * LOADING_LIMIT_MS],
  ])("of %i ms ends loading that hangs after %i ms, and says so", (timeoutMs, limitMs) => {
    const rig = withTimeout(timeoutMs);
    rig.run(1, 1);
    rig.tell({ type: "ready", runner: 1 });
    rig.stall([]);
    expect(rig.wake()).toEqual([KILL]);
    expect(rig.now).toBe(limitMs);
    expect(errorIn(rig.ended())).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("still loading") });
  });

  test("that is shorter than the budget is kept", () => {
    const rig = withTimeout(10);
    rig.start(1);
    rig.stall([]);
    expect(rig.wake()).toEqual([KILL]);
    expect(rig.now).toBe(10);
  });

  test("does not count the tasks before it in the batch", () => {
    const rig = withTimeout(5000);
    rig.start(3);
    rig.stall(["a"]);
    expect(rig.core.wakeAt).toBe(BUDGET_MS + 5000);
  });

  test.each([
    ["in the pipe", ["a", "b"], [], ["b"]],
    ["in the journal", undefined, ["a", "b"], ["b"]],
    ["that the task never started", ["a"], [], []],
  ])("gives way to the news %s when the runner is killed", (_, done, journal, outcomes) => {
    const rig = withTimeout(5000);
    rig.start(3);
    rig.stall(["a"]);
    expect(rig.wake()).toEqual([KILL]);
    if (done !== undefined) expect(rig.done(done)).toEqual([]);
    expect(reportsIn(rig.ended(journal))).toMatchObject([{ from: 1, outcomes }]);
  });

  test("does not hide a crash that came before it", () => {
    const rig = withTimeout(100);
    rig.start(1);
    rig.stall([]);
    rig.tell({ type: "runnerExited", runner: 1 });
    rig.now = 500;
    expect(rig.tell({ type: "wake" })).toEqual([]);
    expect(reportsIn(rig.ended())).toMatchObject([{ outcomes: [], crash: KILLED }]);
  });
});

describe("the end of a runner", () => {
  test("is blamed on the task after those in its journal", () => {
    const rig = new Rig();
    rig.start(5);
    expect(reportsIn(rig.ended(["a", "b"]))).toMatchObject([{ outcomes: ["a", "b"], crash: KILLED, returnFrom: 3 }]);
  });

  test("is not blamed on a task that had been given back", () => {
    const rig = new Rig();
    rig.start(5);
    rig.stall(["a"]);
    expect(reportsIn(rig.ended(["a", "b"]))).toMatchObject([{ outcomes: ["b"], crash: undefined, returnFrom: 2 }]);
  });

  test("is not blamed on the next batch if its last message comes after its exit", () => {
    const rig = new Rig();
    rig.start(1);
    rig.run(2, 1);
    rig.tell({ type: "runnerExited", runner: 1 });
    expect(rig.done(["a"])).toMatchObject([{ report: { outcomes: ["a"] } }, { type: "startRunner", runner: 2 }]);
    expect(rig.ended()).toEqual([]);
  });

  test("comes at last if Node never gets ready", () => {
    const rig = new Rig();
    rig.run(1, 2);
    expect(rig.wake()).toMatchObject([KILL, { report: { crash: { cause: "notStarted" }, returnFrom: 1 } }]);
    expect(rig.now).toBe(RUNNER_START_LIMIT_MS);
    expect([...rig.tell({ type: "ready", runner: 1 }), ...rig.ended()]).toEqual([]);
  });
});

describe("a worker that must leave", () => {
  const leave = (rig, journal) =>
    rig.tell({ type: "mustLeave", reason: "walltime", journals: new Map([[1, journal]]) });

  test("reports what is finished, and which task was running", () => {
    const rig = new Rig();
    rig.start(5);
    expect(leave(rig, ["a"])).toMatchObject([{ report: { outcomes: ["a"], returnFrom: 2 } }, { type: "leave" }]);
  });

  test("reports a long task that has just finished, and none twice", () => {
    const rig = new Rig();
    rig.start(5);
    rig.stall(["a"]);
    expect(reportsIn(leave(rig, ["a", "b"]))).toMatchObject([{ from: 1, outcomes: ["b"] }]);
  });
});

describe("runners", () => {
  const sentTypes = (instructions) =>
    ofType(instructions, "tellRunner").flatMap(({ messages }) => messages.map(({ type }) => type));

  test("are sent each definition once, and told when to drop it", () => {
    const rig = new Rig();
    rig.tell({ type: "share", client: 1, shared: 7, value: 1 });
    expect(sentTypes(rig.runThrough(1, { shared: [7] }))).toEqual(["holdings", "define", "share", "run"]);
    expect(sentTypes(rig.runThrough(2, { shared: [7] }))).toEqual(["run"]);
    expect(sentTypes(rig.tell({ type: "release", client: 1, shared: 7 }))).toEqual(["release"]);
    rig.define({ group: 2 });
    expect(rig.tell({ type: "forget", client: 1, group: 2 })).toEqual([]);
  });

  test("serve one client each, and the one idle for longest makes room", () => {
    const rig = new Rig();
    rig.join(2);
    rig.join(3);
    const runnerFor = (client, batch) => rig.runThrough(batch, { client }).at(-1).runner;
    expect([1, 2, 1].map(runnerFor)).toEqual([1, 2, 1]);
    expect(ofType(rig.runThrough(4, { client: 3 }), "killRunner")).toEqual([{ type: "killRunner", runner: 2 }]);
  });

  test("get GPUs that nobody holds before those of an idle runner, which must then go", () => {
    const rig = new Rig({ processes: 2, devices: ["4", "6"] });
    rig.define({ need: { gpus: 1 } });
    expect(rig.runThrough(1)[0].profile.devices).toEqual(["4"]);
    expect(rig.run(2, 1, { needsNewRunner: true })).toMatchObject([{ profile: { devices: ["6"] } }]);
    expect(rig.run(3, 1, { slot: 1, needsNewRunner: true })).toMatchObject([KILL, { profile: { devices: ["4"] } }]);
  });

  test.each([
    ["is used by a client like the last", { runnersInCwd: [2] }, 2],
    ["is not used if its directory has been replaced", { runnersInCwd: [] }, 3],
    ["is not used with other flags", { runnersInCwd: [2], context: { ...CONTEXT, nodeFlags: ["--x"] } }, 3],
  ])("leave a spare, which %s", (_, joining, runner) => {
    const rig = new Rig();
    rig.runThrough(1);
    expect(rig.tell({ type: "clientLeft", client: 1 })).toMatchObject([KILL, { type: "startRunner", runner: 2 }]);
    rig.tell({ type: "ready", runner: 2 });
    rig.join(2, joining);
    expect(rig.run(2, 1, { client: 2 }).at(-1).runner).toBe(runner);
  });

  test("leave no spare if Node loads the user's files as it starts", () => {
    const rig = new Rig({ nodeFlags: ["--import ./setup.js"] });
    rig.runThrough(1);
    expect(rig.tell({ type: "clientLeft", client: 1 })).toEqual([KILL]);
  });

  test("free their memory once, after a while without work", () => {
    const rig = new Rig();
    rig.runThrough(1);
    expect(rig.wake()).toMatchObject([{ messages: [{ type: "freeMemory" }] }, { type: "freeMemory" }]);
    expect([rig.now, rig.core.wakeAt]).toEqual([FREE_MEMORY_AFTER_MS, Infinity]);
  });
});

test("a lone task's report is not delayed", () => {
  const rig = new Rig();
  rig.start(1);
  expect(rig.done(["a"])).toMatchObject([{ type: "report", delay: "none" }]);
});

describe("a runner that holds other code", () => {
  const define = (rig, group, versions) => rig.define({ group, modules: { versions } });
  const runnerFor = (rig, batch, group) => ofType(rig.runThrough(batch, { group }), "tellRunner").at(-1).runner;

  test("does not get a batch, but keeps the groups that agree with it", () => {
    const rig = new Rig();
    define(rig, 2, { a: "1", b: "1" });
    define(rig, 3, { b: "1", c: "1" });
    define(rig, 4, { a: "2" });
    expect([2, 3, 4, 2, 4, 1].map((group, batch) => runnerFor(rig, batch, group))).toEqual([1, 1, 2, 1, 2, 2]);
  });

  test("is replaced once its groups have finished", () => {
    const rig = new Rig();
    define(rig, 2, { a: "1" });
    define(rig, 3, { a: "2" });
    runnerFor(rig, 1, 2);
    rig.tell({ type: "forget", client: 1, group: 2 });
    expect(rig.run(2, 1, { group: 3 })).toMatchObject([KILL, { type: "startRunner", runner: 2 }]);
  });

  test.each([false, true])("and says so itself is killed, and no task is blamed (stalled: %s)", (isStalled) => {
    const rig = new Rig();
    rig.run(1, 3);
    rig.tell({ type: "ready", runner: 1 });
    if (isStalled) rig.stall([]);
    expect(rig.tell({ type: "outdated", runner: 1 })).toEqual([KILL]);
    expect(reportsIn(rig.ended())).toEqual([{ type: "report", batch: 1, from: 0, outcomes: [], returnFrom: 0 }]);
  });
});

describe("a task with a grace", () => {
  const abort = (reason) => ({ type: "abortTask", runner: 1, reason });
  const ABORTED = { type: "done", runner: 1, outcomes: [], busyMs: 1, wasAborted: true };
  const signal = { type: "mustLeave", reason: "signal", journals: new Map() };

  function stalledRig(settings, options) {
    const rig = new Rig(options);
    rig.define({ graceMs: 1000, ...settings });
    rig.start(1);
    rig.stall([]);
    return rig;
  }

  test("gets it once, however often it is stopped", () => {
    const rig = stalledRig({ timeoutMs: 500 });
    expect(rig.wake()).toEqual([abort("timeout")]);
    rig.now = 1400;
    expect(rig.cancel(1, 0)).toEqual([abort("cancelled")]);
    expect(rig.wake()).toEqual([KILL]);
    expect(rig.now).toBe(1500);
  });

  test("has timed out, and not crashed, if it exits while it cleans up", () => {
    const rig = stalledRig({ timeoutMs: 500 });
    rig.wake();
    expect(errorIn(rig.ended())).toMatchObject({ code: "TIMEOUT" });
  });

  test.each([
    [10_000, 9000],
    [1000, 500],
  ])("that has %d ms from its start until the worker leaves is aborted at %d", (leftMs, abortedAt) => {
    const rig = stalledRig();
    rig.tell({ type: "deadline", leftMs: leftMs - rig.now });
    expect(rig.wake()).toEqual([abort("jobEnding")]);
    expect(rig.now).toBe(abortedAt);
    expect(reportsIn(rig.tell(ABORTED))).toMatchObject([{ outcomes: [], isCutOff: true, returnFrom: 1 }]);
  });

  test("keeps its result if it finishes without having heard of the job's end", () => {
    const rig = stalledRig();
    rig.tell({ type: "deadline", leftMs: 5000 });
    rig.wake();
    expect(reportsIn(rig.done(["a"]))).toMatchObject([{ outcomes: ["a"] }]);
  });

  test("keeps a signalled worker for that long, which starts nothing else and blames nobody", () => {
    const rig = stalledRig({}, { processes: 2 });
    rig.define({ group: 2 });
    rig.run(2, 1, { slot: 1, group: 2, budgetMs: 5000 });
    rig.tell({ type: "ready", runner: 2 });
    expect(rig.tell(signal)).toEqual([{ type: "tellScheduler", message: { type: "ending" } }, abort("jobEnding")]);
    const ended = rig.tell({ type: "runnerEnded", runner: 2, end: KILLED, journal: [] });
    expect(reportsIn(ended)).toMatchObject([{ batch: 2, isCutOff: true, crash: undefined }]);
    expect(reportsIn(rig.run(3, 1, { slot: 1, group: 2 }))).toMatchObject([{ batch: 3, returnFrom: 0 }]);
    expect(rig.tell(signal)).toEqual([]);
    expect(rig.wake()).toEqual([{ type: "askToLeave" }]);
    expect(rig.now).toBe(BUDGET_MS + 1000);
    expect(rig.tell(signal)).toEqual([{ type: "leave", reason: "signal" }]);
  });
});

describe("memory", () => {
  const memory = { limitBytes: 2 ** 32, ownBytes: 2 ** 26 };

  test("that an idle runner holds is freed for a batch that has it reserved", () => {
    const rig = new Rig({ processes: 2, memory });
    rig.start(1);
    rig.tell({ type: "done", runner: 1, outcomes: [0], busyMs: 1, memory: { bytes: 2 ** 30, peakBytes: 2 ** 30 } });
    rig.define({ group: 2, need: { cores: 2 } });
    expect(rig.runThrough(2, { group: 2, reservedBytes: 2 ** 31 })).not.toContainEqual(KILL);
    expect(rig.run(3, 1, { group: 2, reservedBytes: 3 * 2 ** 30 })).toContainEqual(KILL);
  });

  test("that is running out is taken from the youngest task that may yield, and never from the oldest", () => {
    const rig = new Rig({ processes: 3, memory });
    for (const [slot, mayYield] of [true, true, false].entries()) {
      const runner = slot + 1;
      rig.now += 1000;
      rig.run(runner, 1, { slot, mayYield });
      for (const type of ["ready", "loaded", "journalRead"]) rig.tell({ type, runner, group: 1, journal: [] });
    }
    function killsAt(share, ids = [1, 2, 3]) {
      const bytes = (share * memory.limitBytes) / ids.length;
      const runners = new Map(ids.map((id) => [id, { bytes, peakBytes: bytes }]));
      return ofType(rig.tell({ type: "memorySampled", runners, ownBytes: 0, tookMs: 1 }), "killRunner");
    }
    expect(killsAt(0.9)).toEqual([]);
    expect(killsAt(0.99)).toEqual([{ type: "killRunner", runner: 2 }]);
    const ended = rig.tell({ type: "runnerEnded", runner: 2, end: KILLED, journal: [] });
    expect(reportsIn(ended)).toMatchObject([{ batch: 2, hasYielded: true, crash: undefined, returnFrom: 1 }]);
    expect(killsAt(0.999, [1, 3])).toEqual([]);
  });

  test("is sampled only while a task runs long, and the scheduler hears only of large changes", () => {
    const rig = new Rig({ memory });
    const sample = (bytes) => {
      expect(rig.wake()).toEqual([{ type: "sampleMemory" }]);
      const runners = new Map([[1, { bytes, peakBytes: bytes }]]);
      return rig.tell({ type: "memorySampled", runners, ownBytes: 5, tookMs: 1 }).map(({ message }) => message);
    };
    rig.start(1);
    rig.stall([]);
    expect(sample(1e9)).toEqual([
      { type: "memoryUse", batches: [{ batch: 1, bytes: 1e9, peakBytes: 1e9 }], totalBytes: 1e9 + 5 },
    ]);
    expect(sample(1.05e9)).toEqual([]);
    expect(sample(1.2e9)).toHaveLength(1);
    rig.done([0]);
    expect(rig.core.wakeAt).toBe(rig.now + FREE_MEMORY_AFTER_MS);
  });
});
