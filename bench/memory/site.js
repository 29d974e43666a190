// A model of workers whose tasks use memory, around the scheduler's real core. Time passes in steps of one sample.
import { Scheduler } from "../../src/scheduler/core/scheduler.js";
import { chooseSettled, chooseToYield, KILL_SCORES } from "../../src/worker/core/yielding.js";
import { GiB, MiB } from "./needs.js";

const STEP_MS = 200;
const WORKERS = 8;
const RESOURCES = { cores: 8, processes: 8, memoryBytes: 16 * GiB, gpus: 0, resources: {} };
const OWN_BYTES = 64 * MiB;
const LIMIT_BYTES = RESOURCES.memoryBytes + OWN_BYTES;
const NODE_BYTES = 30 * MiB;
const HEAP_SHARE = 0.8;
/** A worker tells of its batches' use when that of one has changed by this share. */
const TOLD_CHANGE = 0.1;
const VERDICT_MS = 5000;
const NEW_JOB_MS = 60_000;

/** The memory for which a worker sizes the heap of a task that holds so much. */
export function heapSizedFor(heldBytes) {
  let bytes = RESOURCES.memoryBytes / RESOURCES.cores;
  while (bytes < heldBytes) bytes *= 2;
  return Math.min(bytes, RESOURCES.memoryBytes);
}

/** The least `memory` with which a task's heap holds `peakBytes`. */
export function memoryForHeap(peakBytes) {
  const sizedFor = heapSizedFor(peakBytes);
  return HEAP_SHARE * sizedFor >= peakBytes ? peakBytes : sizedFor + 1;
}

/**
 * Runs one map, and returns how long it took how many runs the site killed, and how many yielded. A task has `durationMs`, `peakBytes`,
 * `growthMs` (the time that it takes to reach its peak) and `statedBytes`. `killer` is what ends a task that uses too much:
 * - `kernel`: it kills the runner with the highest score in a job that is over its limit.
 * - `heap`: the same, and V8 ends a runner that outgrows its heap.
 * - `job`: the batch system ends the whole job, says why a little later, and a new job starts after a wait.
 */
export function runMap(tasks, killer) {
  return new Site(tasks, killer).run();
}

class Site {
  #core = new Scheduler();
  #now = 0;
  /** The runs of each worker, by its id. */
  #workers = new Map();
  #lastWorker = 1;
  #agenda = [];
  #settled = 0;
  #kills = 0;
  #yields = 0;
  /** What each worker used at its last sample. */
  #earlierBytes = new Map();
  /** Whether the core has been told anything since the last decision. */
  #hasNews = true;
  #tasks;
  #killer;

  constructor(tasks, killer) {
    this.#tasks = tasks;
    this.#killer = killer;
  }

  run() {
    this.#core.setPools([{ name: "pool", worker: RESOURCES, span: 1, walltimeMs: Infinity, expectsWorkers: false }]);
    for (let count = 0; count < WORKERS; count++) this.#join();
    this.#submit();
    while (this.#settled < this.#tasks.length) {
      if (this.#hasNews) this.#decide();
      this.#now += STEP_MS;
      for (const { action } of this.#agenda.filter(({ at }) => at === this.#now)) {
        action();
        this.#hasNews = true;
      }
      this.#agenda = this.#agenda.filter(({ at }) => at > this.#now);
      for (const [id, runs] of [...this.#workers]) this.#step(id, runs);
    }
    return { ms: this.#now, kills: this.#kills, yields: this.#yields };
  }

  #submit() {
    const needOf = (memoryBytes) => ({ memoryBytes, gpus: 0, resources: {} });
    const settings = { need: needOf(0), retries: 0, forwardOutput: false };
    const tell = (message) => this.#core.onClientMessage(1, { group: 0, ...message });
    this.#core.onClientJoined(1, { cwd: "/", nodeFlags: [] });
    tell({ type: "define", name: "f", key: "f", kind: "map", fn: 0, args: [], settings });
    this.#tasks.forEach(({ statedBytes }, index) => {
      const own = statedBytes === undefined ? undefined : { need: needOf(statedBytes) };
      tell({ type: "submit", firstIndex: index, priority: 0, items: [index], settings: own });
    });
  }

  #join() {
    this.#lastWorker++;
    const id = this.#lastWorker;
    const memory = { limitBytes: LIMIT_BYTES, ownBytes: OWN_BYTES };
    const hello = { pool: "pool", jobId: `${id}`, host: "node", leftMs: Infinity, ageMs: 0 };
    this.#workers.set(id, new Set());
    this.#core.onWorkerJoined(id, { ...hello, resources: RESOURCES, memory }, this.#now);
  }

  #decide() {
    this.#hasNews = false;
    const { toWorkers, toClients, failures } = this.#core.decide(this.#now);
    if (failures.length > 0) throw new Error("A task that fits a worker has failed.");
    for (const message of toClients.get(1) ?? []) this.#settled += message.indices?.length ?? 0;
    for (const [id, messages] of toWorkers) {
      for (const { type, batch, items, settings, reservedBytes = 0, heapBytes = 0, mayYield } of messages) {
        if (type !== "run") continue;
        const heapFor = heapSizedFor(Math.max(reservedBytes, heapBytes, settings?.need.memoryBytes ?? 0));
        const task = this.#tasks[items[0]];
        this.#workers.get(id).add({
          batch,
          task,
          heapFor,
          mayYield,
          killScore: KILL_SCORES.young,
          startedAt: this.#now,
          seenBytes: 0,
          toldBytes: 0,
        });
      }
    }
  }

  /** A kill comes before the sample of its step, so what the worker has seen is always behind. */
  #step(id, runs) {
    for (const run of runs) {
      const { durationMs, peakBytes, growthMs } = run.task;
      const ranMs = this.#now - run.startedAt;
      run.bytes = NODE_BYTES + (peakBytes - NODE_BYTES) * Math.min(1, ranMs / growthMs);
      if (this.#killer === "heap" && run.bytes > HEAP_SHARE * run.heapFor) this.#kill(id, run, "heap", run.heapFor);
      else if (ranMs >= durationMs) this.#report(id, run, { outcomes: [0], busyMs: ranMs, peakBytes: run.seenBytes });
    }
    const totalBytes = () => [...runs].reduce((sum, { bytes }) => sum + bytes, OWN_BYTES);
    while (totalBytes() > LIMIT_BYTES) {
      if (this.#killer === "job") return this.#endJob(id, runs);
      const scoreOf = (run) => run.bytes + (run.killScore / 1000) * LIMIT_BYTES;
      const victim = [...runs].reduce((a, b) => (scoreOf(a) >= scoreOf(b) ? a : b));
      this.#kill(id, victim, "kernel", LIMIT_BYTES);
    }
    for (const run of runs) run.seenBytes = run.bytes;
    for (const run of chooseSettled([...runs])) run.killScore = KILL_SCORES.settled;
    const use = { bytes: totalBytes(), earlierBytes: this.#earlierBytes.get(id), limitBytes: LIMIT_BYTES };
    const yielding = chooseToYield([...runs], use);
    this.#earlierBytes.set(id, use.bytes);
    if (!yielding && ![...runs].some(({ bytes, toldBytes }) => bytes > (1 + TOLD_CHANGE) * toldBytes)) return;
    this.#hasNews = true;
    for (const run of runs) run.toldBytes = run.bytes;
    const batches = [...runs].map(({ batch, bytes }) => ({ batch, bytes, peakBytes: bytes }));
    this.#core.onWorkerMessage(id, { type: "memoryUse", batches, totalBytes: totalBytes() }, this.#now);
    if (yielding === undefined) return;
    this.#yields++;
    this.#report(id, yielding, { outcomes: [], hasYielded: true });
  }

  #kill(id, run, cause, limitBytes) {
    this.#kills++;
    const outOfMemory = { cause, reachedBytes: run.seenBytes, limitBytes };
    this.#report(id, run, { outcomes: [], crash: { cause: "outOfMemory" }, outOfMemory });
  }

  #report(id, run, news) {
    this.#hasNews = true;
    this.#workers.get(id).delete(run);
    this.#core.onWorkerMessage(id, { type: "report", batch: run.batch, from: 0, ...news }, this.#now);
  }

  #endJob(id, runs) {
    this.#hasNews = true;
    this.#kills += runs.size;
    this.#workers.delete(id);
    this.#core.onDisconnected(id, this.#now);
    this.#agenda.push(
      { at: this.#now + VERDICT_MS, action: () => this.#core.setJobVerdict(`${id}`, "outOfMemory") },
      { at: this.#now + NEW_JOB_MS, action: () => this.#join() },
    );
  }
}
