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

  constructor({ processes = 1, devices = [], nodeFlags = [] } = {}) {
    const resources = { cores: processes, processes, memoryBytes: 2 ** 32, gpus: devices.length, resources: {} };
    this.core = new WorkerCore({ resources, devices, nodeFlags });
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
