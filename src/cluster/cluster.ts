import { EventEmitter } from "eventemitter3";
import * as v from "valibot";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { duration, parseOptions, wholeNumber } from "../common/options.js";
import { formatDuration } from "../common/units.js";
import { Waiters } from "../common/waiters.js";
import type { DashboardOptions, Monitor } from "../monitor/monitor.js";
import { OPEN_CHANNEL, type Channel } from "../protocol/channel.js";
import { connectionFilePath } from "../protocol/connection-file.js";
import { STAYS_HERE, type WhyItStays } from "../values/check.js";
import type { JobView, WorkerView } from "../protocol/views.js";
import { SchedulerServer, type SchedulerOptions } from "../scheduler/server.js";
import type { Backend, BackendHost } from "./backends/backend.js";
import { describeJobs } from "./describe.js";
import type { Announce, ClusterEvents } from "./events.js";
import { adaptGoal, scaleGoal, type AdaptOptions, type ScaleOptions } from "./goals.js";
import { Guardian } from "./cleanup/guardian.js";
import { monitor } from "./monitoring.js";
import { LOOPBACK, type Network } from "./network.js";
import { ScalingPolicy } from "./policy/scaling-policy.js";
import type { Goal } from "./policy/types.js";
import type { Pool } from "./pool.js";
import { Supervisor } from "./supervisor.js";
import { DEFAULT_POOL } from "./worker-command.js";

/** How long after a cancel command has returned its signal may still be on the way. */
const SIGNAL_MS = 3000;

/** What one kind of cluster is made of. */
export interface ClusterParts {
  /** The cluster's own subdirectory. */
  directory: string;
  tagPrefix: string;
  heartbeatTimeoutMs: number;
  ports?: [number, number];
  /** Asked when the cluster starts. */
  network(): Network;
  backend(host: BackendHost): Backend;
  /** The jobs to start when it is used before any call of `scale` or `adapt`. */
  defaultJobs?: number;
  /** How long its jobs are left for a successor, if this process dies. */
  successorMs?: number;
}

/** An option for batchpool's own programs: parts in place of those that a cluster would choose. */
export const PARTS = Symbol("parts");
/** What those programs can reach inside a cluster. */
export const INSIDE = Symbol("inside");

export function partsIn(options: object): Partial<ClusterParts> {
  return (options as { [PARTS]?: Partial<ClusterParts> })[PARTS] ?? {};
}

/** A scheduler, and pools of jobs whose workers join it. */
export abstract class Cluster<PoolOptions extends object = object> extends EventEmitter<ClusterEvents> {
  /** For other clients, and for workers started by hand. The file exists once the cluster has started. */
  readonly connectionFile: string;
  readonly #parts: ClusterParts;
  readonly #serverOptions: SchedulerOptions;
  readonly #server: SchedulerServer;
  readonly #policy: ScalingPolicy;
  readonly #backend: Backend;
  readonly #supervisor: Supervisor;
  readonly #guardian: Guardian;
  readonly #monitor: Monitor;
  readonly #defaultPool: Pool;
  readonly #goalWaiters = new Waiters();
  readonly #workerWaiters = new Waiters();
  readonly #awaitedCounts: number[] = [];
  readonly #pursuedPools: string[] = [];
  #hasGoal = false;
  #starting?: Promise<void>;
  #closing?: Promise<void>;
  #closedBy?: Error;

  protected constructor(parts: ClusterParts) {
    super();
    const { directory, tagPrefix, heartbeatTimeoutMs, ports, successorMs } = parts;
    this.#parts = parts;
    this.connectionFile = connectionFilePath(directory);
    this.#serverOptions = { directory, heartbeatTimeoutMs, ports, ...LOOPBACK };
    this.#server = new SchedulerServer(this.#serverOptions).on("error", (error) => this.#fail(error));
    this.#monitor = monitor(new.target.name, this.#server, () => this.jobs);
    this.#policy = new ScalingPolicy(tagPrefix);
    this.#guardian = new Guardian({ directory, tagPrefix, successorMs });
    this.#backend = parts.backend({
      directory,
      tagPrefix,
      connectionFile: this.connectionFile,
      jobIds: () => this.#policy.jobIds(),
      onAnswer: (answer) => this.#supervisor.handle({ type: "queried", answer }),
      guard: (queue) => this.#guardian.update(queue),
      notify: (message) => this.#supervisor.notify(message),
      fail: (cause) => this.#fail(cause),
    });
    this.#supervisor = new Supervisor({
      policy: this.#policy,
      server: this.#server,
      backend: this.#backend,
      announce: this.#announce,
      recorder: this.#monitor.recorder,
      awaitedWorkers: () => Math.max(0, ...this.#awaitedCounts),
      isPursued: (pool) => this.#pursuedPools.includes(pool),
      afterTick: () => [this.#goalWaiters, this.#workerWaiters].forEach((waiters) => waiters.review()),
    });
    this.#defaultPool = this.#definePool(DEFAULT_POOL, {});
  }

  /** The jobs that are queued or running. */
  get jobs(): JobView[] {
    return this.#supervisor.jobs();
  }

  get workers(): WorkerView[] {
    return this.#closedBy ? [] : this.#server.load().workers;
  }

  /** The exact text that `scale` submits. */
  jobScript(): string {
    return this.#defaultPool.jobScript();
  }

  /** Sets the number of jobs. Resolves once the batch system has accepted or deferred the change. */
  scale(options: ScaleOptions): Promise<void> {
    return this.#defaultPool.scale(options);
  }

  /** Lets the backlog set the number of jobs. Of `scale` and `adapt`, the last call wins. */
  adapt(options?: AdaptOptions): Promise<void> {
    return this.#defaultPool.adapt(options);
  }

  /** Jobs of another shape on the same scheduler. Options that are left out are the cluster's. */
  addPool(name: string, options?: PoolOptions): Pool {
    if (typeof name !== "string" || !/^\w[\w.-]{0,63}$/.test(name)) {
      throw invalidOption("name", name, "Name a pool with up to 64 letters, digits, dots, dashes and underscores.");
    }
    if (this.#policy.hasPool(name)) throw invalidOption("name", name, "There is such a pool already. Choose another.");
    if (typeof (options ?? {}) !== "object") throw invalidOption("options", options, "Pass an object.");
    return this.#definePool(name, options ?? {});
  }

  /** Resolves once so many workers have joined. Rejects with the cause when a pool has stopped and they cannot come. */
  async waitForWorkers(count = 1, options: { timeout?: string } = {}): Promise<void> {
    parseOptions({ count: wholeNumber(0) }, { count });
    const { timeout } = parseOptions({ timeout: v.optional(duration("timeout")) }, options);
    await this.#startByDefault();
    if (this.#closedBy) throw this.#closedBy;
    const timedOut = (): Error => {
      const shortfall = `${this.workers.length} of ${count} workers joined within ${formatDuration(timeout!)}.`;
      return new BatchpoolError("TIMEOUT", `${shortfall} ${describeJobs(this.jobs)}`);
    };
    this.#supervisor.tickSoon();
    this.#awaitedCounts.push(count);
    try {
      await this.#workerWaiters.until(
        () => this.workers.length >= count || (this.#policy.whyNotWorkers(count) ?? false),
        timeout === undefined ? undefined : { ms: timeout, error: timedOut },
      );
    } finally {
      this.#awaitedCounts.splice(this.#awaitedCounts.indexOf(count), 1);
    }
  }

  /** Serves a live page on loopback until the cluster closes, and gives its URL, which holds a secret token. */
  dashboard(options: DashboardOptions = {}): Promise<string> {
    return this.#closedBy ? Promise.reject(this.#closedBy) : this.#monitor.dashboard(options);
  }

  /** Saves the run so far as one HTML file, with what to request next time, and gives its path. Also after `close`. */
  report(path: string | URL): Promise<string> {
    return this.#monitor.report(path);
  }

  /** Opens the scheduler's port and writes the connection file. Whatever needs that does it by itself. */
  start(): Promise<void> {
    return this.#closedBy ? Promise.reject(this.#closedBy) : (this.#starting ??= this.#start());
  }

  /** Cancels every job, and rejects unfinished tasks with `CLOSED`. Logs and scripts remain. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close(new BatchpoolError("CLOSED", "The cluster was closed.")));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [OPEN_CHANNEL](): Channel {
    // The client's tasks reject with whatever goes wrong, now or later.
    this.#startByDefault().catch(() => undefined);
    if (this.#closedBy) throw this.#closedBy;
    return this.#server.openChannel();
  }

  /** @internal */
  get [INSIDE](): { server: SchedulerServer; backend: Backend } {
    return { server: this.#server, backend: this.#backend };
  }

  /** @internal */
  get [STAYS_HERE](): WhyItStays {
    return {
      what: "the cluster, which lives in the driver",
      wayOut: "Read what the task needs from it first, and use that.",
    };
  }

  // Later, so that a listener can neither re-enter a half-made change nor break it by throwing.
  readonly #announce: Announce = (name, ...args) => {
    queueMicrotask(() => (this.emit as Announce)(name, ...args));
  };

  #definePool(name: string, options: object): Pool {
    const pool = this.#backend.definePool(name, options);
    this.#supervisor.addPool(pool);
    const { worker, nodes } = pool.config;
    return {
      name,
      jobScript: () => pool.script,
      scale: async (options) => this.#pursue(name, scaleGoal(options, worker, nodes)),
      adapt: async (options = {}) => this.#pursue(name, adaptGoal(options, pool.maximumJobs)),
    };
  }

  async #pursue(name: string, goal: Goal): Promise<void> {
    const starting = this.start();
    if (this.#closedBy) return starting;
    this.#hasGoal ||= name === DEFAULT_POOL;
    this.#supervisor.handle({ type: "goal", pool: name, goal });
    const pool = this.#policy.pool(name);
    const settled = this.#goalWaiters.until(() => pool.isSettled && (pool.failure ?? true));
    this.#pursuedPools.push(name);
    try {
      this.#supervisor.tick();
      await Promise.all([starting, settled]);
    } finally {
      this.#pursuedPools.splice(this.#pursuedPools.indexOf(name), 1);
    }
  }

  #startByDefault(): Promise<void> {
    const { defaultJobs } = this.#parts;
    return this.#hasGoal || !defaultJobs ? this.start() : this.scale({ jobs: defaultJobs });
  }

  async #start(): Promise<void> {
    try {
      // The server reads its options when it starts to listen.
      Object.assign(this.#serverOptions, this.#parts.network());
      this.#server.prepare();
      this.#guardian.start();
      this.#supervisor.start();
      // A `scale` that has called this submits its jobs first: they take far longer to start than the socket.
      await new Promise(setImmediate);
      if (!this.#closedBy) await this.#server.listen();
    } catch (error) {
      this.#fail(error as Error);
      throw error;
    }
  }

  #fail(cause: Error): void {
    this.#closing ??= this.#close(cause);
  }

  async #close(cause: Error): Promise<void> {
    this.#closedBy = cause;
    this.#monitor.close();
    this.#supervisor.stop();
    this.#workerWaiters.settleAll(cause);
    // A `scale` that was not awaited must not become an unhandled rejection just because the work was soon done.
    this.#goalWaiters.settleAll(cause instanceof BatchpoolError && cause.code === "CLOSED" ? undefined : cause);
    let isClean = false;
    try {
      const jobIds = this.#policy.jobIds();
      const cancelling = this.#backend.close(jobIds, this.#policy.vacatedJobIds(this.#server.load().workers));
      if (this.#backend.cancelsFirst) {
        // Their workers then measure the runners, which the signal will end.
        this.#server.closeLocalClients(cause);
        await cancelling;
        await this.#server.whenWorkersLeft(jobIds, SIGNAL_MS);
      }
      [isClean] = await Promise.all([cancelling, this.#server.close(cause)]);
    } finally {
      this.#guardian.dismiss(isClean);
      this.#announce("close");
    }
  }
}
