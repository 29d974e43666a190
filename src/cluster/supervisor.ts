import { isDeepStrictEqual } from "node:util";
import { EventEmitter } from "eventemitter3";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { formatDuration } from "../common/units.js";
import { Waiters } from "../common/waiters.js";
import type { TaskNews } from "../protocol/task-history.js";
import type { JobView, Load } from "../protocol/views.js";
import type { SchedulerServer } from "../scheduler/server.js";
import { encodeFailure } from "../values/failure.js";
import type { Backend, PoolBackend } from "./backends/backend.js";
import { describeJobs } from "./describe.js";
import { ScalingPolicy } from "./policy/scaling-policy.js";
import type { Goal, PolicyEvent, PolicyInstruction } from "./policy/types.js";

const TICK_MS = 500;
/** The shortest pause between ticks for new demand, which a loop of single tasks raises every time round. */
const DEMAND_TICK_MS = 100;

export interface SupervisorEvents {
  job: [event: "jobSubmitted" | "jobStarted" | "jobEnded", job: JobView];
  /** The scheduler's load, at each tick. */
  load: [load: Load];
  poolStopped: [pool: string, error: Error];
  /** Something to tell the user. */
  notice: [message: string];
}

/** A pool that stopped in the current tick. */
interface PoolStop {
  pool: string;
  error: Error;
  /** Whether a call or a task has been rejected with `error`. */
  isErrorDelivered: boolean;
}

/** Feeds the scaling policy with what happens, carries out what it decides, and settles the calls that wait for it. */
export class Supervisor extends EventEmitter<SupervisorEvents> {
  readonly #policy: ScalingPolicy;
  readonly #server: SchedulerServer;
  readonly #backend: Backend;
  readonly #pools = new Map<string, PoolBackend>();
  readonly #goalWaiters = new Waiters();
  readonly #workerWaiters = new Waiters();
  /** The count of each `waitForWorkers` that has not settled. */
  readonly #awaitedCounts: number[] = [];
  readonly #poolStops: PoolStop[] = [];
  #ticker?: NodeJS.Timeout;
  #dueTick?: NodeJS.Immediate;
  #tickedAt = -Infinity;
  #isStopped = false;
  #haveJobsChanged = false;

  constructor(tagPrefix: string, server: SchedulerServer, backend: Backend) {
    super();
    this.#policy = new ScalingPolicy(tagPrefix);
    this.#server = server;
    this.#backend = backend;
    server.on("workerJoined", () => {
      this.#haveJobsChanged = true;
      this.#tickSoon();
    });
    server.on("workerLeft", ({ jobId }, reason) => {
      if (jobId !== undefined) this.handle({ type: "workerLeft", jobId, reason });
    });
    server.on("demand", () => {
      if (performance.now() - this.#tickedAt >= DEMAND_TICK_MS) this.#tickSoon();
    });
    server.on("tasks", (tasks) => this.#onTasks(tasks));
  }

  hasPool(name: string): boolean {
    return this.#pools.has(name);
  }

  addPool(pool: PoolBackend): void {
    this.#pools.set(pool.config.name, pool);
    this.#policy.addPool(pool.config);
    if (this.#ticker) this.#server.setPools(this.#policy.capacities());
  }

  /** The jobs that are queued or running. */
  jobs(): JobView[] {
    return this.#isStopped ? [] : this.#policy.jobs().map((job) => this.#withLogPath(job));
  }

  /** The jobs that are not believed to have ended, also after `stop`. */
  jobIds(): string[] {
    return this.#policy.jobIds();
  }

  /** The jobs that were given up without the queue's word, and have yet to be cancelled successfully. */
  writtenOffJobIds(): string[] {
    return this.#policy.writtenOffJobIds();
  }

  /** The jobs that may be in their epilogues, because their workers have left as planned. */
  jobIdsInEpilogue(): string[] {
    return this.#policy.jobIdsInEpilogue(this.#server.load().workers);
  }

  start(): void {
    this.#ticker = setInterval(() => this.#tick(), TICK_MS).unref();
    this.#server.setPools(this.#policy.capacities());
  }

  /** Stops deciding, and ends every wait. `cause` is why the cluster closes. */
  stop(cause: Error): void {
    this.#isStopped = true;
    clearInterval(this.#ticker);
    clearImmediate(this.#dueTick);
    this.#workerWaiters.settleAll(cause);
    // A `scale` that was not awaited must not become an unhandled rejection just because the work was soon done.
    this.#goalWaiters.settleAll(codeOf(cause) === "CLOSED" ? undefined : cause);
  }

  handle(event: PolicyEvent): void {
    if (this.#isStopped) return;
    this.#haveJobsChanged = true;
    this.#apply(event);
    this.#tickSoon();
  }

  /** Resolves once the batch system has replied to all that the goal calls for. Rejects if the pool has stopped. */
  setGoal(name: string, goal: Goal): Promise<void> {
    this.handle({ type: "goal", pool: name, goal });
    const pool = this.#policy.pool(name);
    const settled = this.#goalWaiters.until(() => {
      if (!pool.isSettled) return false;
      return pool.failure ? this.#deliver(pool.failure) : true;
    });
    this.#tick();
    return settled;
  }

  /** Resolves once so many workers have joined. Rejects if a pool has stopped, and the others cannot bring them. */
  async waitForWorkers(count: number, timeoutMs: number | undefined): Promise<void> {
    const joined = (): number => this.#server.load().workers.length;
    const check = (): boolean | Error => {
      if (joined() >= count) return true;
      const failure = this.#policy.whyNotWorkers(count);
      return failure ? this.#deliver(failure) : false;
    };
    const timeoutError = (ms: number): Error => {
      const shortfall = `${joined()} of ${count} workers joined within ${formatDuration(ms)}.`;
      return new BatchpoolError("TIMEOUT", `${shortfall} ${describeJobs(this.jobs(), this.#policy.trouble())}`);
    };
    const timeout = timeoutMs === undefined ? undefined : { ms: timeoutMs, error: () => timeoutError(timeoutMs) };

    this.#awaitedCounts.push(count);
    this.#tickSoon();
    try {
      await this.#workerWaiters.until(check, timeout);
    } finally {
      this.#awaitedCounts.splice(this.#awaitedCounts.indexOf(count), 1);
    }
  }

  #tickSoon(): void {
    if (!this.#isStopped) this.#dueTick ??= setImmediate(() => this.#tick());
  }

  #tick(): void {
    clearImmediate(this.#dueTick);
    this.#dueTick = undefined;
    this.#tickedAt = performance.now();
    const load = this.#server.load();
    this.emit("load", load);
    this.#apply({ type: "tick", load, awaitedWorkers: Math.max(0, ...this.#awaitedCounts) });
    if (this.#haveJobsChanged) this.#server.publishJobs(this.jobs());
    this.#haveJobsChanged = false;
    this.#goalWaiters.review();
    this.#workerWaiters.review();
    this.#reportPoolStops();
  }

  #apply(event: PolicyEvent): void {
    for (const instruction of this.#policy.handle(event, Date.now())) this.#carryOut(instruction);
  }

  #carryOut(instruction: PolicyInstruction): void {
    switch (instruction.type) {
      case "submit":
        void this.#submit(instruction);
        break;
      case "cancel":
        void this.#cancel(instruction.ids);
        break;
      case "inspect":
        void this.#inspect(instruction);
        break;
      case "explain":
        void this.#explain(instruction);
        break;
      case "pollSoon":
        this.#backend.pollSoon();
        break;
      case "drain":
        this.#server.drain(instruction.id);
        break;
      case "drop":
        this.#server.drop(instruction.id);
        break;
      case "setJobEnd":
        this.#server.setJobEnd(instruction.id, instruction.endsAt);
        break;
      case "setJobVerdict":
        this.#server.setJobVerdict(instruction.id, instruction.verdict);
        break;
      case "setPools":
        this.#server.setPools(instruction.pools);
        break;
      case "notify":
        this.emit("notice", instruction.message);
        break;
      case "announce":
        this.emit("job", instruction.event, this.#withLogPath(instruction.job));
        break;
      case "stopped":
        this.#poolStops.push({ pool: instruction.pool, error: instruction.error, isErrorDelivered: false });
        this.emit("poolStopped", instruction.pool, instruction.error);
        break;
    }
  }

  async #submit({ pool, tag, count, avoidedNodes }: Extract<PolicyInstruction, { type: "submit" }>): Promise<void> {
    const result = await this.#pool(pool).submit(tag, count, avoidedNodes);
    this.handle({ type: "submitted", pool, tag, result });
  }

  async #inspect({ pool, job, asksRecords }: Extract<PolicyInstruction, { type: "inspect" }>): Promise<void> {
    const sign = (await this.#pool(pool).inspect?.(job, asksRecords)) ?? "none";
    this.handle({ type: "inspected", pool, id: job.id, sign });
  }

  async #explain({ pool, job, awaitsRecord = false }: Extract<PolicyInstruction, { type: "explain" }>): Promise<void> {
    const end = await this.#pool(pool).explain(job, awaitsRecord);
    this.handle({ type: "explained", pool, id: job.id, end });
  }

  async #cancel(ids: string[]): Promise<void> {
    const failure = await this.#backend.cancel(ids).then(() => undefined, messageOf);
    this.handle({ type: "cancelled", ids, failure });
  }

  /** Says that pools have stopped. The notice gives the cause too, unless a call or a task was rejected with it. */
  #reportPoolStops(): void {
    if (this.#poolStops.length === 0) return;
    // This fails the tasks that only the stopped pools could have run.
    this.#server.decideNow();
    for (const { pool, error, isErrorDelivered } of this.#poolStops.splice(0)) {
      const notice = `The pool "${pool}" has stopped, until \`scale\` or \`adapt\` is called again.`;
      this.emit("notice", isErrorDelivered ? notice : `${notice} ${error.message}`);
    }
  }

  /** Notes that a waiting call is being rejected with this error, and gives it back. */
  #deliver(error: Error): Error {
    for (const stop of this.#poolStops) {
      if (stop.error === error) stop.isErrorDelivered = true;
    }
    return error;
  }

  #onTasks(tasks: readonly TaskNews[]): void {
    for (const stop of this.#poolStops) {
      const encoded = encodeFailure(stop.error);
      if (tasks.some(({ failure }) => isDeepStrictEqual(failure, encoded))) stop.isErrorDelivered = true;
    }
  }

  #withLogPath(job: JobView): JobView {
    return { ...job, logPath: this.#pool(job.pool).logPath(job.id) };
  }

  /** The policy names only pools that were added here. */
  #pool(name: string): PoolBackend {
    return this.#pools.get(name)!;
  }
}
