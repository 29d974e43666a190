import { Scheduler } from "../../../src/scheduler/core/scheduler.js";
import { decodeInline } from "../../../src/values/codec.js";
import { rebuildThrown } from "../../../src/values/failure.js";
import { isFailure } from "../../../src/values/types.js";

export const MINUTE = 60_000;
export const GiB = 2 ** 30;

export function shape(cores, more = {}) {
  return { cores, processes: cores, memoryBytes: 8 * GiB, gpus: 0, resources: {}, ...more };
}

/** A scheduler whose peers are played by the test. Each call ends with a decision. */
export class Rig {
  core = new Scheduler();
  now = 0;
  /** Batches that have been sent and not answered, oldest first, each with its `worker` and its function's `name`. */
  running = [];
  /** By function: values, and the errors of failed tasks. */
  settled = {};
  /** Of all settled tasks, in the order of their outcomes. */
  indices = [];
  left = [];
  /** A worker for each recall that has been sent. */
  recalled = [];
  /** All that workers and clients have been sent, each message with its `peer`. */
  sent = [];
  deletedFiles = [];
  shortages = [];
  #names = [];
  #lastWorker = 100;

  constructor(...pools) {
    this.setPools(...pools);
  }

  setPools(...pools) {
    const defaults = { name: "pool", worker: shape(1), span: 1, walltimeMs: Infinity, expectsWorkers: false };
    this.core.setPools(pools.map((pool) => ({ ...defaults, ...pool })));
    this.decide();
  }

  get names() {
    return this.running.map(({ name }) => name);
  }

  get demand() {
    return this.core.load(this.now).demands[0];
  }

  /** The names of the pools in which the first demand may cause jobs. */
  get tiers() {
    return this.demand.poolTiers.map((tier) => tier.map(({ pool }) => pool));
  }

  /** The items are 0, 1, ... Returns the group. */
  map(name, count, { client = 1, fn = 0, need, priority = 0, stream, kind = "map", ...settings } = {}) {
    if (!this.core.state.clients.has(client)) this.core.onClientJoined(client, { cwd: "/", nodeFlags: [] });
    const group = this.#names.push(name) - 1;
    settings = { need: { memoryBytes: 0, gpus: 0, resources: {}, ...need }, retries: 0, ...settings };
    this.core.onClientMessage(client, {
      type: "define",
      group,
      name,
      key: name,
      kind,
      fn,
      args: [],
      stream,
      settings,
    });
    this.core.onClientMessage(client, {
      type: "submit",
      group,
      firstIndex: 0,
      priority,
      items: [...Array(count).keys()],
    });
    this.decide();
    return group;
  }

  tell(message, client = 1) {
    this.core.onClientMessage(client, message);
    this.decide();
  }

  join(resources = shape(1), hello = {}) {
    const id = ++this.#lastWorker;
    const usual = { pool: "pool", jobId: `${id}`, host: "node", leftMs: Infinity, ageMs: 0 };
    this.core.onWorkerJoined(id, { ...usual, resources, ...hello }, this.now);
    this.decide();
    return id;
  }

  /** Reports that each of a batch's tasks took so long, and returned its item. */
  finish(taskMs = 1000, batch = this.running[0]) {
    this.report(batch, { outcomes: batch.items, busyMs: taskMs * batch.items.length });
  }

  report(batch, news) {
    this.running = this.running.filter((other) => other !== batch);
    this.core.onWorkerMessage(
      batch.worker,
      { type: "report", batch: batch.batch, from: 0, outcomes: [], ...news },
      this.now,
    );
    this.decide();
  }

  /** The batch's worker says something other than a report. */
  say({ worker }, message) {
    this.core.onWorkerMessage(worker, message, this.now);
    this.decide();
  }

  all(type) {
    return this.sent.filter((message) => message.type === type);
  }

  /** Without a reason, it vanishes. */
  leave(worker, reason) {
    if (reason === undefined) this.core.onDisconnected(worker, this.now);
    else this.core.onWorkerMessage(worker, { type: "leaving", reason }, this.now);
    this.decide();
  }

  decide() {
    const { toWorkers, toClients, left, filesToDelete, shortages } = this.core.decide(this.now);
    this.deletedFiles.push(...filesToDelete);
    this.shortages.push(...shortages);
    for (const [peer, messages] of [...toWorkers, ...toClients]) {
      for (const message of messages) this.sent.push({ ...message, peer });
    }
    for (const { id, reason } of left) {
      this.left.push([id, reason]);
      this.running = this.running.filter(({ worker }) => worker !== id);
    }
    for (const [worker, messages] of toWorkers) {
      for (const message of messages) {
        if (message.type === "run") this.running.push({ ...message, worker, name: this.#names[message.group] });
        if (message.type === "recall") this.recalled.push(worker);
      }
    }
    for (const { type, group, indices, outcomes } of [...toClients.values()].flat()) {
      if (type !== "settled") continue;
      (this.settled[this.#names[group]] ??= []).push(...outcomes.map(decode));
      this.indices.push(...indices);
    }
  }
}

const decode = (outcome) => (isFailure(outcome) ? rebuildThrown(decodeInline(outcome.error)) : outcome);
