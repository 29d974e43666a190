import { ScalingPolicy } from "../../../src/cluster/policy/scaling-policy.js";
import { BatchpoolError } from "../../../src/common/errors.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
const NEED = { memoryBytes: 0, gpus: 0, resources: {} };
export const WORKER = { cores: 1, processes: 1, memoryBytes: Infinity, gpus: 0, resources: {} };

export const refusal = (status) => ({ status, error: new BatchpoolError("SUBMIT_FAILED", `sbatch: ${status}`) });

/** `tiers` names the pools that the scheduler has chosen for the tasks. */
export function demandOf({ tiers = [["default"]], tasksPerWorker = 1, ...rest }) {
  const poolTiers = tiers.map((tier) => tier.map((pool) => ({ pool, tasksPerWorker })));
  return { name: "f", need: NEED, nodes: 1, waiting: 0, running: 0, poolTiers, awaitsLargerNode: false, ...rest };
}

/** The policy, with a queue and a scheduler that do only what a test tells them. It ticks and polls every second. */
export class Scene {
  now = 1_000_000;
  policy = new ScalingPolicy("bpt-");
  queue = new Map();
  workers = [];
  demands = [];
  awaitedWorkers = 0;
  log = [];
  isAnswering = true;
  isStatusWorking = true;
  isCancelWorking = true;
  /** What the status command makes of the jobs. */
  show = (jobs) => jobs;
  /** What a job's log and the records say, by its id. */
  signs = {};
  reply = (submission) => this.accept(submission);
  #configs = new Map();
  #lastId = 0;

  constructor(config) {
    this.addPool("default", config);
  }

  addPool(name, config) {
    const defaults = { worker: WORKER, nodes: 1, walltimeMs: Infinity, maxPendingJobs: Infinity, graceMs: 10 * SECOND };
    this.#configs.set(name, { name, jobArray: false, ...defaults, ...config });
    this.policy.addPool(this.#configs.get(name));
  }

  scale(jobs, pool = "default") {
    this.tell({ type: "goal", pool, goal: { mode: "scale", jobs } });
    return this.pass();
  }

  adapt(goal, pool = "default") {
    this.tell({ type: "goal", pool, goal: { mode: "adapt", minimumJobs: 0, maximumJobs: 100, ...goal } });
    return this.pass();
  }

  work(demand) {
    this.demands = demand ? [demandOf(demand)] : [];
    return this.pass();
  }

  waitFor(workers) {
    this.awaitedWorkers = workers;
    return this;
  }

  accept({ pool, tag, count, avoidedNodes }) {
    const ids = Array.from({ length: count }, () => String(++this.#lastId));
    for (const id of ids) this.queue.set(id, { id, pool, tag, avoidedNodes, phase: "pending", state: "PENDING" });
    return { status: "accepted", ids };
  }

  start(id, running = 0) {
    const { pool } = Object.assign(this.queue.get(id), { phase: "running", state: "RUNNING", startedAt: this.now });
    const { worker, walltimeMs } = this.#configs.get(pool);
    this.workers.push({ jobId: id, resources: worker, joinedAt: this.now, endsAt: this.now + walltimeMs, running });
    return this;
  }

  leave(id, reason) {
    const position = this.workers.findIndex(({ jobId }) => jobId === id);
    if (position >= 0) this.workers.splice(position, 1);
    this.tell({ type: "workerLeft", jobId: id, reason });
    return this;
  }

  end(id, result = "failed") {
    const state = result.toUpperCase();
    Object.assign(this.queue.get(id), { phase: "ended", state, outcome: { result, state, exitCode: 3 } });
    return this;
  }

  pass(ms = SECOND) {
    for (const end = this.now + ms; this.now < end;) {
      this.now += SECOND;
      if (this.isAnswering && this.isStatusWorking) this.tell({ type: "queried", answer: this.answer() });
      else this.tell({ type: "queryFailed", askedAt: this.now });
      const load = {
        demands: this.demands,
        workers: this.workers,
        unfinished: this.demands.length,
        completed: 0,
        failed: 0,
      };
      for (let before; before !== this.log.length;) {
        before = this.log.length;
        this.tell({ type: "tick", load, awaitedWorkers: this.awaitedWorkers });
      }
    }
    return this;
  }

  answer() {
    const jobs = this.show(structuredClone([...this.queue.values()]));
    return { jobs: new Map(jobs.map((job) => [job.id, job])), askedAt: this.now };
  }

  tell(event) {
    for (const instruction of this.policy.handle(event, this.now)) {
      this.log.push({ ...instruction, at: this.now });
      const { type, pool, tag, ids, job } = instruction;
      const result = type === "submit" && this.reply(instruction);
      if (result) this.tell({ type: "submitted", pool, tag, result });
      if (type === "inspect") this.tell({ type: "inspected", pool, id: job.id, sign: this.signs[job.id] ?? "none" });
      if (type === "explain") {
        const outcome = job.status?.outcome ?? { result: "unknown", state: "unknown" };
        const logTail = this.queue.get(job.id).outcome?.result === "failed" ? "oops" : undefined;
        this.tell({ type: "explained", pool, id: job.id, end: { outcome, logPath: "/log", logTail } });
      }
      if (type === "cancel") {
        const isWorking = this.isAnswering && this.isCancelWorking;
        if (isWorking) for (const id of ids) this.end(id, "cancelled");
        this.tell({ type: "cancelled", ids, failure: isWorking ? undefined : "no answer" });
      }
    }
  }

  all(type) {
    return this.log.filter((instruction) => instruction.type === type);
  }

  /** The ids of the jobs that have not ended. */
  get live() {
    return [...this.queue.values()].filter(({ phase }) => phase !== "ended").map(({ id }) => id);
  }

  get draining() {
    return this.live.filter((id) => this.all("drain").some((drain) => drain.id === id));
  }

  get notices() {
    return this.all("notify").map(({ message }) => message);
  }

  get failure() {
    return this.policy.capacities()[0].failure;
  }
}
