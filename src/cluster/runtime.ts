// One running cluster. It makes these parts from a `ClusterDefinition`, connects them, and starts and closes them:
//
//   SchedulerServer  hands tasks to workers
//   Backend          starts and cancels jobs
//   Supervisor       runs the scaling policy between those two
//   Guardian         cancels the jobs if this process dies
//   RunWriter        records all of it
//   Monitor          serves the dashboard and saves reports, from that record
//
// The public cluster classes, the daemon and the doctor each use one.
import { EventEmitter } from "eventemitter3";
import * as v from "valibot";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { duration, parseOptions, wholeNumber } from "../common/options.js";
import { Monitor, type DashboardOptions } from "../monitor/monitor.js";
import { runCancelledError, runEndFor, type RunWriter } from "../monitor/record/run-writer.js";
import { OPEN_CHANNEL, type Channel, type ChannelSource } from "../protocol/channel.js";
import type { JobView, Load, WorkerView } from "../protocol/views.js";
import { SchedulerServer } from "../scheduler/server.js";
import type { Backend } from "./backends/backend.js";
import { Guardian } from "./cleanup/guardian.js";
import type { ClusterDefinition } from "./definition.js";
import type { ClusterEvents } from "./events.js";
import type { Goal } from "./policy/types.js";
import { adaptGoal, checkNodeCount, scaleGoal, type Pool } from "./pool.js";
import { recordRun } from "./recording.js";
import { Supervisor } from "./supervisor.js";
import { DEFAULT_POOL } from "./worker-command.js";

/** How long after a cancel command has returned its signal may still be on the way to the job. */
const SIGNAL_DELAY_MS = 3000;

export interface RuntimeOptions {
  /** The heading of its dashboard and its report. */
  title: string;
  /** Where to emit its events. By default on an emitter of its own. */
  events?: EventEmitter<ClusterEvents>;
  /** Answers `askScheduler`. By default every question is refused. */
  answer?: (question: string) => unknown;
  /** If this process dies, how long its guardian leaves the jobs for another process to adopt. By default not at all. */
  successorMs?: number;
}

/** `Cluster` documents the members that the two have in common. */
export class ClusterRuntime implements ChannelSource {
  readonly definition: ClusterDefinition;
  readonly events: EventEmitter<ClusterEvents>;
  readonly defaultPool: Pool;
  readonly #server: SchedulerServer;
  readonly #backend: Backend;
  readonly #supervisor: Supervisor;
  readonly #guardian: Guardian;
  readonly #writer: RunWriter;
  readonly #monitor: Monitor;
  #hasDefaultPoolGoal = false;
  #starting?: Promise<void>;
  #closing?: Promise<void>;
  #closedBy?: Error;

  /** Checks the default pool's options, and starts nothing. */
  constructor(definition: ClusterDefinition, { title, events, answer, successorMs }: RuntimeOptions) {
    const { directory, tagPrefix, settings } = definition;
    this.definition = definition;
    this.events = events ?? new EventEmitter();
    this.#server = new SchedulerServer({
      directory,
      heartbeatTimeoutMs: settings.heartbeatTimeout,
      ports: settings.port,
      answer,
    });
    this.#guardian = new Guardian({ directory, tagPrefix, successorMs });
    this.#backend = definition.createBackend({
      directory,
      tagPrefix,
      connectionFile: this.connectionFile,
      jobIds: () => this.#supervisor.jobIds(),
      writtenOffJobIds: () => this.#supervisor.writtenOffJobIds(),
      onQueryFailed: (askedAt) => this.#supervisor.handle({ type: "queryFailed", askedAt }),
      onAnswer: (answer) => this.#supervisor.handle({ type: "queried", answer }),
      onNodesListed: (pool, nodes) => this.#supervisor.handle({ type: "nodesListed", pool, nodes }),
      guard: (queue) => this.#guardian.update(queue),
      notify: (message) => this.#notify(message),
      fail: (cause) => this.#fail(cause),
    });
    // Before the supervisor listens, so that users hear of a worker before they hear what it did to its job.
    this.#server
      .on("workerJoined", (worker) => this.#emitSoon("workerJoined", worker))
      .on("workerLeft", (worker, reason) => this.#emitSoon("workerLeft", worker, reason))
      .on("workerRefused", ({ message }) => this.#notify(`A worker was refused. ${message}`))
      .on("error", (error) => this.#fail(error));
    this.#supervisor = new Supervisor(tagPrefix, this.#server, this.#backend)
      .on("job", (event, job) => this.#emitSoon(event, { ...job }))
      .on("poolStopped", (pool, error) => this.#emitSoon("poolStopped", pool, error))
      .on("notice", (message) => this.#notify(message));
    this.#writer = recordRun(this.#server, this.#supervisor, {
      name: settings.runName,
      title,
      onCancelRequest: () => this.#cancel(),
    });
    this.#monitor = new Monitor(this.#writer, directory);
    this.defaultPool = this.#definePool(DEFAULT_POOL, {});
  }

  get connectionFile(): string {
    return this.#server.connectionFile;
  }

  get jobs(): JobView[] {
    return this.#supervisor.jobs();
  }

  get workers(): WorkerView[] {
    return this.#closedBy ? [] : this.load().workers;
  }

  /** Why it is closing or has closed, if it is. */
  get closedBy(): Error | undefined {
    return this.#closedBy;
  }

  load(): Load {
    return this.#server.load();
  }

  /** Like `adapt`, but asks for every job that the tasks can fill. */
  adaptEagerly(maximumJobs: number, idleTimeoutMs: number): Promise<void> {
    return this.#setGoal(DEFAULT_POOL, { mode: "adapt", minimumJobs: 0, maximumJobs, idleTimeoutMs, isEager: true });
  }

  addPool(name: string, options: object): Pool {
    if (typeof name !== "string" || !/^\w[\w.-]{0,63}$/.test(name)) {
      throw invalidOption("name", name, "Name a pool with up to 64 letters, digits, dots, dashes and underscores.");
    }
    if (this.#supervisor.hasPool(name)) {
      throw invalidOption("name", name, "There is such a pool already. Choose another.");
    }
    if (typeof options !== "object") throw invalidOption("options", options, "Pass an object.");
    return this.#definePool(name, options);
  }

  async waitForWorkers(count: number, options: { timeout?: string } = {}): Promise<void> {
    parseOptions({ count: wholeNumber(0) }, { count });
    checkNodeCount("count", count, this.definition.nodeCount);
    const { timeout: timeoutMs } = parseOptions({ timeout: v.optional(duration("timeout")) }, options);
    await this.startWithDefaultJobs();
    if (this.#closedBy) throw this.#closedBy;
    await this.#supervisor.waitForWorkers(count, timeoutMs);
  }

  dashboard(options: DashboardOptions = {}): Promise<string> {
    return this.#closedBy ? Promise.reject(this.#closedBy) : this.#monitor.dashboard(options);
  }

  report(path: string | URL): Promise<string> {
    return this.#monitor.report(path);
  }

  start(): Promise<void> {
    if (this.#closedBy) return Promise.reject(this.#closedBy);
    this.#starting ??= this.#start();
    return this.#starting;
  }

  /** Starts, and asks for the definition's `defaultJobs` unless `scale` or `adapt` has been called. */
  startWithDefaultJobs(): Promise<void> {
    const { defaultJobs } = this.definition;
    return defaultJobs && !this.#hasDefaultPoolGoal ? this.defaultPool.scale({ jobs: defaultJobs }) : this.start();
  }

  /** Takes over the jobs that a dead process with the same tag prefix left in the queue. Set a goal straight after. */
  async adoptJobs(): Promise<void> {
    await this.#backend.adopt?.();
  }

  /** Unfinished tasks reject with `cause`, and the record gives it as the reason for the run's end. */
  close(cause: Error = new BatchpoolError("CLOSED", "The cluster was closed.")): Promise<void> {
    this.#closing ??= this.#close(cause);
    return this.#closing;
  }

  [OPEN_CHANNEL](): Channel {
    // The client's tasks reject with whatever goes wrong, now or later.
    this.startWithDefaultJobs().catch(() => undefined);
    if (this.#closedBy) throw this.#closedBy;
    return this.#server.openChannel(this.definition.settings.jobScriptPrologue?.join("\n"));
  }

  /** Not at once, so that a listener can neither re-enter a half-made change nor break it by throwing. */
  #emitSoon<Name extends keyof ClusterEvents>(name: Name, ...args: EventEmitter.EventArgs<ClusterEvents, Name>): void {
    queueMicrotask(() => this.events.emit(name, ...args));
  }

  #notify(message: string): void {
    notify(message);
    this.#emitSoon("notice", message);
  }

  #definePool(name: string, options: object): Pool {
    const { nodeCount } = this.definition;
    const pool = this.#backend.definePool(name, options);
    this.#supervisor.addPool(pool);
    return {
      name,
      jobScript: () => {
        this.#checkCanRun();
        return pool.script;
      },
      // These are async so that bad options reject, and do not throw.
      scale: async (options) => this.#setGoal(name, scaleGoal(options, pool.config, nodeCount)),
      adapt: async (options = {}) => this.#setGoal(name, adaptGoal(options, pool.maximumJobs, nodeCount)),
    };
  }

  async #setGoal(pool: string, goal: Goal): Promise<void> {
    const starting = this.start();
    if (this.#closedBy) return starting;
    if (pool === DEFAULT_POOL) this.#hasDefaultPoolGoal = true;
    await Promise.all([starting, this.#supervisor.setGoal(pool, goal)]);
  }

  #checkCanRun(): void {
    if (this.definition.obstacle) throw this.definition.obstacle;
  }

  async #start(): Promise<void> {
    try {
      this.#checkCanRun();
      const network = this.definition.chooseNetwork();
      this.#server.prepare();
      this.#writer.open(this.definition.directory);
      this.#guardian.start();
      this.#supervisor.start();
      // Lets the `scale` that called this submit its jobs first: they take far longer to start than the socket.
      await new Promise(setImmediate);
      if (!this.#closedBy) await this.#server.listen(network, this.#writer.startedAt);
    } catch (error) {
      this.#fail(error as Error);
      throw error;
    }
  }

  /** Closes the cluster because it cannot go on. Unfinished tasks and waiting calls reject with `cause`. */
  #fail(cause: Error): void {
    this.#closing ??= this.#close(cause);
  }

  #cancel(): void {
    if (this.#closedBy) return;
    const cause = runCancelledError();
    this.#notify(cause.message);
    this.#fail(cause);
  }

  async #close(cause: Error): Promise<void> {
    this.#closedBy = cause;
    this.#writer.onClosing(cause);
    this.#supervisor.stop(cause);
    let areJobsGone = false;
    try {
      const jobIds = this.#supervisor.jobIds();
      const cancelling = this.#backend.close(jobIds, this.#supervisor.jobIdsInEpilogue());
      if (this.#backend.cancelsFirst) {
        // With the clients gone, the workers measure their runners, before the cancellation's signal ends those.
        this.#server.closeLocalClients(cause);
        await cancelling;
        await this.#server.whenWorkersLeft(jobIds, SIGNAL_DELAY_MS);
      }
      await Promise.all([cancelling, this.#server.close(cause)]);
      areJobsGone = await cancelling;
    } finally {
      this.#guardian.dismiss(areJobsGone);
      this.#writer.close(runEndFor(cause));
      await this.#monitor.close();
      this.#emitSoon("close");
    }
  }
}
