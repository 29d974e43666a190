import { dirname } from "node:path";
import { EventEmitter } from "eventemitter3";
import { BatchpoolError, internalError } from "../common/errors.js";
import { Waiters } from "../common/waiters.js";
import type { Channel, ChannelListener } from "../protocol/channel.js";
import {
  connectionFilePath,
  prepareDirectory,
  removeSecrets,
  valuesDirectory,
  writeConnectionFile,
} from "../protocol/connection-file.js";
import type { Network } from "../protocol/reach.js";
import type { TaskNews } from "../protocol/task-history.js";
import type { TaskProgress } from "../protocol/task-totals.js";
import type { Usage } from "../protocol/usage.js";
import { encodeFailure } from "../values/failure.js";
import { DirectoryStore } from "../values/store.js";
import type { StoredValue } from "../values/types.js";
import type {
  JobEndCause,
  JobView,
  LeaveReason,
  Load,
  PoolCapacity,
  Shortage,
  Span,
  WorkerView,
} from "../protocol/views.js";
import type { SchedulerInstructions } from "./core/instructions.js";
import { Scheduler } from "./core/scheduler.js";
import { ProtocolError } from "./core/state.js";
import { Peers } from "./peers.js";
import { ValueCleaner } from "./value-cleaner.js";

export interface SchedulerOptions {
  /** The cluster's own subdirectory. */
  directory: string;
  /** The first and the last to try. */
  ports?: [number, number];
  heartbeatTimeoutMs: number;
  /** Gives plain data, or a promise of it, in answer to `askScheduler`. By default every question is refused. */
  answer?: (question: string) => unknown;
}

export interface SchedulerEvents {
  workerJoined: [worker: WorkerView];
  workerLeft: [worker: WorkerView, reason: LeaveReason];
  workerRefused: [refusal: { jobId?: string; message: string }];
  /** Tasks of a new kind are waiting for room. */
  demand: [];
  usage: [workerId: string, usage: Usage];
  spans: [spans: Span[]];
  /** This comes before any client hears of their outcomes, and before the files of their errors are deleted. */
  tasks: [tasks: TaskNews[]];
  frames: [positions: Record<string, string>];
  shortages: [shortages: Shortage[]];
  /** The socket or the core has failed, and the server has closed. */
  error: [error: Error];
}

const FAREWELL_MS = 1000;

/** Feeds the scheduler with what happens, and carries out what it decides. */
export class SchedulerServer extends EventEmitter<SchedulerEvents> {
  readonly connectionFile: string;
  private readonly core = new Scheduler();
  private readonly store: DirectoryStore;
  private readonly localClients = new Map<number, ChannelListener>();
  private readonly cleaner: ValueCleaner;
  private readonly waiters = new Waiters();
  private peers?: Peers;
  private lastPeerId = 0;
  private isPrepared = false;
  private isDecisionDue = false;
  private listening?: Promise<void>;
  private closing?: Promise<void>;
  private closedBy?: Error;
  private pings?: NodeJS.Timeout;

  constructor(private readonly options: SchedulerOptions) {
    super();
    this.connectionFile = connectionFilePath(options.directory);
    this.store = new DirectoryStore(valuesDirectory(options.directory));
    this.cleaner = new ValueCleaner(
      this.store,
      (file, writer) => this.core.state.files.has(file) || this.peers!.has(writer),
    );
  }

  /**
   * Binds the socket and writes the connection file. From then on the process stays alive until `close`.
   * With the `runStartedAt` of a record in the directory, workers add their tasks' output to that record.
   */
  listen(network: Network, runStartedAt?: number): Promise<void> {
    return (this.listening ??= this.start(network, runStartedAt));
  }

  /** The link of a client in this process. */
  openChannel(prologue?: string): Channel {
    this.prepare();
    const id = ++this.lastPeerId;
    return {
      store: this.store,
      origin: { directory: dirname(this.options.directory), prologue },
      start: (listener) => {
        this.localClients.set(id, listener);
        this.tellCore((core) => core.onClientJoined(id, listener.context));
      },
      send: (messages) => {
        this.tellCore((core) => messages.forEach((message) => core.onClientMessage(id, message)));
      },
      close: () => {
        this.localClients.delete(id);
        this.tellCore((core, now) => core.onDisconnected(id, now));
      },
    };
  }

  /** Says what workers could come. Tasks that only failed pools could run reject with the pool's failure. */
  setPools(pools: PoolCapacity[]): void {
    this.tellCore((core) => core.setPools(pools));
  }

  /** Carries out at once what the calls so far lead to. Otherwise that waits for the next turn of the event loop. */
  decideNow(): void {
    this.decide();
  }

  load(): Load {
    return this.core.load(Date.now());
  }

  progress(): TaskProgress {
    return this.core.progress();
  }

  /** Emits `tasks` with those that have been running for a while, and with all that is yet to be told. Also after `close`. */
  tellOfRunningTasks(): void {
    this.core.noteRunningTasks(Date.now());
    this.tellHistory();
  }

  readValue(stored: StoredValue): Uint8Array[] {
    return this.store.readSync(stored);
  }

  /** The job's workers take nothing new, finish what they run, and leave. */
  drain(jobId: string): void {
    this.tellCore((core, now) => core.drain(jobId, now));
  }

  /** The job is over. Its tasks run again, and are not charged for it. */
  drop(jobId: string): void {
    this.tellCore((core, now) => core.drop(jobId, now));
  }

  /** Resolves when these jobs have no workers left, or after `limitMs`. */
  whenWorkersLeft(jobIds: readonly string[], limitMs: number): Promise<void> {
    return this.waiters.atMost(limitMs, () => !jobIds.some((id) => this.core.state.workersByJob.has(id)));
  }

  setJobEnd(jobId: string, endsAt: number): void {
    this.tellCore((core, now) => core.setJobEnd(jobId, endsAt, now));
  }

  setJobVerdict(jobId: string, verdict: JobEndCause): void {
    this.tellCore((core) => core.setJobVerdict(jobId, verdict));
  }

  publishJobs(jobs: JobView[]): void {
    this.tellCore((core) => core.publishJobs(jobs));
  }

  /** Rejects unfinished tasks with `cause`, sends the workers away, and deletes the keys and the stored values. */
  close(cause: Error = new BatchpoolError("CLOSED", "The cluster was closed.")): Promise<void> {
    this.closedBy ??= cause;
    return (this.closing ??= this.stop(cause));
  }

  /** The first step of closing. Every worker stays, also a draining one whose last task ends with its client. */
  closeLocalClients(cause: Error): void {
    this.core.stopDraining();
    for (const listener of this.localClients.values()) listener.onClose(cause);
    this.localClients.clear();
  }

  /** For exit handlers, which cannot wait. */
  removeFiles(): void {
    if (this.isPrepared) removeSecrets(this.options.directory);
  }

  /** Makes the directory, whose stored values `close` deletes. */
  prepare(): void {
    if (this.closedBy) throw this.closedBy;
    if (!this.isPrepared) prepareDirectory(this.options.directory);
    this.isPrepared = true;
  }

  private async start({ bind, advertise }: Network, runStartedAt: number | undefined): Promise<void> {
    const { directory, ports, heartbeatTimeoutMs, answer = refuseQuestion } = this.options;
    this.prepare();
    const peers = (this.peers = new Peers(
      {
        store: this.store,
        runStartedAt,
        nextPeerId: () => ++this.lastPeerId,
        tellCore: (event) => this.tellCore(event, { isFromPeer: true }),
        onRefused: (refusal) => this.emit("workerRefused", refusal),
        onUsage: (workerId, usage) => this.emit("usage", workerId, usage),
        answer,
        onGone: () => this.cleaner.deleteOrphansSoon(),
        deleteFile: (file) => this.cleaner.delete(file),
      },
      heartbeatTimeoutMs,
    ));
    const { port, ...keys } = await peers.socket.bind(bind, ports);
    writeConnectionFile(directory, { hosts: advertise, port, heartbeatTimeoutMs, ...keys });
    // A failed send is the one sign of a lost peer that every build of ZeroMQ gives.
    this.pings = setInterval(() => peers.sendToAll(() => []), Math.min(heartbeatTimeoutMs, 60_000));
    peers.socket.serve().catch((error: Error) => this.fail(error));
  }

  private fail(error: Error): void {
    if (this.closedBy) return;
    void this.close(error);
    this.emit("error", error);
  }

  private async stop(cause: Error): Promise<void> {
    this.closeLocalClients(cause);
    // Whoever called `listen` has its error.
    await Promise.allSettled([this.listening]);
    clearInterval(this.pings);
    this.cleaner.stop();
    const { error } = encodeFailure(cause);
    this.peers?.sendToAll((role) => [role === "worker" ? { type: "leave" } : { type: "closed", error }]);
    await this.peers?.whenEmpty(FAREWELL_MS);
    await this.peers?.socket.close();
    this.removeFiles();
  }

  /**
   * Every event reaches the core through here. An exception may leave the core's state half changed, so it ends the
   * server. Only a remote peer's own mistake does not: the core finds that before it changes anything.
   */
  private tellCore(event: (core: Scheduler, now: number) => void, { isFromPeer = false } = {}): void {
    try {
      event(this.core, Date.now());
    } catch (error) {
      if (isFromPeer && error instanceof ProtocolError) throw error;
      this.fail(internalError("scheduler", error));
    }
    this.decideSoon();
  }

  /** Events that arrive together are answered together. */
  private decideSoon(): void {
    if (this.isDecisionDue) return;
    this.isDecisionDue = true;
    setImmediate(() => {
      this.isDecisionDue = false;
      this.decide();
    });
  }

  private decide(): void {
    if (this.closedBy) return;
    let instructions: SchedulerInstructions;
    try {
      instructions = this.core.decide(Date.now());
    } catch (error) {
      return this.fail(internalError("scheduler", error));
    }
    this.carryOut(instructions);
  }

  private carryOut(instructions: SchedulerInstructions): void {
    const { toWorkers, toClients, filesToDelete, joined, left, spans, shortages, hasNewDemand } = instructions;
    toWorkers.forEach((messages, id) => this.peers?.send(id, messages));
    joined.forEach((worker) => this.emit("workerJoined", worker));
    if (spans.length > 0) this.emit("spans", spans);
    this.tellHistory();
    toClients.forEach((messages, id) => {
      const listener = this.localClients.get(id);
      if (listener === undefined) this.peers?.send(id, messages);
      else messages.forEach((message) => listener.onMessage(message));
    });
    filesToDelete.forEach((file) => this.cleaner.delete(file));
    left.forEach(({ view, reason }) => this.emit("workerLeft", view, reason));
    if (left.length > 0) this.waiters.review();
    if (shortages.length > 0) this.emit("shortages", shortages);
    if (hasNewDemand) this.emit("demand");
  }

  private tellHistory(): void {
    const { tasks, frames } = this.core.takeHistory();
    if (tasks.length > 0) this.emit("tasks", tasks);
    frames.forEach((positions) => this.emit("frames", positions));
  }
}

function refuseQuestion(): never {
  throw new Error("This scheduler belongs to a script, and answers no questions.");
}
