import { EventEmitter } from "eventemitter3";
import type { DashboardOptions } from "../monitor/monitor.js";
import { OPEN_CHANNEL, type Channel } from "../protocol/channel.js";
import type { JobView, WorkerView } from "../protocol/views.js";
import { STAYS_HERE, type WhyItStays } from "../values/check.js";
import type { ClusterDefinition } from "./definition.js";
import type { ClusterEvents } from "./events.js";
import type { AdaptOptions, Pool, ScaleOptions } from "./pool.js";
import { ClusterRuntime } from "./runtime.js";

/** A scheduler, and pools of jobs whose workers join it. */
export abstract class Cluster<PoolOptions extends object = object> extends EventEmitter<ClusterEvents> {
  /** For other clients, and for workers started by hand. The file exists once the cluster has started. */
  readonly connectionFile: string;
  readonly #runtime: ClusterRuntime;

  protected constructor(definition: ClusterDefinition) {
    super();
    this.#runtime = new ClusterRuntime(definition, { title: new.target.name, events: this });
    this.connectionFile = this.#runtime.connectionFile;
  }

  /** The jobs that are queued or running. */
  get jobs(): JobView[] {
    return this.#runtime.jobs;
  }

  get workers(): WorkerView[] {
    return this.#runtime.workers;
  }

  /** The exact text that `scale` submits. */
  jobScript(): string {
    return this.#runtime.defaultPool.jobScript();
  }

  /** Sets the number of jobs. Resolves once the batch system has accepted or deferred the change. */
  scale(options: ScaleOptions): Promise<void> {
    return this.#runtime.defaultPool.scale(options);
  }

  /** Lets the backlog set the number of jobs. Of `scale` and `adapt`, the last call wins. */
  adapt(options?: AdaptOptions): Promise<void> {
    return this.#runtime.defaultPool.adapt(options);
  }

  /** Jobs of another shape on the same scheduler. Options that are left out are the cluster's. */
  addPool(name: string, options?: PoolOptions): Pool {
    return this.#runtime.addPool(name, options ?? {});
  }

  /** Resolves once so many workers have joined. Rejects with the cause when a pool has stopped and they cannot come. */
  waitForWorkers(count = 1, options: { timeout?: string } = {}): Promise<void> {
    return this.#runtime.waitForWorkers(count, options);
  }

  /** Serves a live page on loopback until the cluster closes, and gives its URL, which holds a secret token. */
  dashboard(options: DashboardOptions = {}): Promise<string> {
    return this.#runtime.dashboard(options);
  }

  /** Saves the run so far as one HTML file, with what to request next time, and gives its path. Also after `close`. */
  report(path: string | URL): Promise<string> {
    return this.#runtime.report(path);
  }

  /** Opens the scheduler's port and writes the connection file. Whatever needs that does it by itself. */
  start(): Promise<void> {
    return this.#runtime.start();
  }

  /** Cancels every job, and rejects unfinished tasks with `CLOSED`. Logs and scripts remain. */
  close(): Promise<void> {
    return this.#runtime.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [OPEN_CHANNEL](): Channel {
    return this.#runtime[OPEN_CHANNEL]();
  }

  /** @internal */
  get [STAYS_HERE](): WhyItStays {
    return {
      what: "the cluster, which lives in the driver",
      wayOut: "Read what the task needs from it first, and use that.",
    };
  }
}
