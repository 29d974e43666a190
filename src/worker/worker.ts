// The life of a worker process: it joins the scheduler, joins again if the link breaks, and leaves when its job ends.
import { existsSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { keepDebuggerClosed } from "../common/debugger.js";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { VERSION } from "../common/package.js";
import { after } from "../common/timer.js";
import { formatDuration } from "../common/units.js";
import {
  readConnectionFile,
  recordDirectory,
  visibleValuesDirectory,
  type Connection,
} from "../protocol/connection-file.js";
import { Link } from "../protocol/link.js";
import type { WorkerHello } from "../protocol/messages.js";
import { outputFilePath } from "../protocol/output-file.js";
import { JOIN_PROBLEM_CODES } from "../protocol/reach.js";
import { describeResources } from "../protocol/resources.js";
import { leaveTime } from "../protocol/walltime.js";
import { startCanary } from "./canary.js";
import type { DepartureReason } from "./core/events.js";
import type { WorkerFlags } from "./flags.js";
import { measureJobMemory } from "./memory-watch.js";
import { describeMpiSetting, isOnSlurmNode } from "./mpi.js";
import { nodeShape, type NodeShape } from "./node-shape.js";
import { makeScratch } from "./scratch.js";
import { WorkerSession, type WorkerLink } from "./session.js";
import type { RunnerSettings } from "./spawn-runner.js";

/** The pause between two tries to join grows with the time waited so far, within these bounds. */
const JOIN_PAUSE_MS = { shortest: 5, longest: 1000 };
/** A worker that has not joined after this long says why in its log. */
const QUIET_JOIN_MS = 1000;
const EXIT_LIMIT_MS = 3000;

interface Joined {
  link: WorkerLink;
  connection: Connection;
  /** The cluster's directory of large values, if this node can see it. */
  valuesDirectory: string | undefined;
}

/** Runs this process as a worker. Resolves when it has left in good order. */
export async function runWorker(flags: WorkerFlags): Promise<void> {
  for (const [name, value] of flags.jobVariables) process.env[name] ??= value;
  const shape = await nodeShape(flags.stated, process.env);
  if (shape.warning) notify(shape.warning);
  await new Worker(flags, shape).run();
}

class Worker {
  readonly #flags: WorkerFlags;
  readonly #shape: NodeShape;
  readonly #memory: WorkerHello["memory"];
  /** Absent while the worker is joining. */
  #session: WorkerSession | undefined;
  #scratch: string | undefined;
  #canary: number | undefined;
  #firstJoinedAt: number | undefined;
  #leavesAt = Infinity;
  #stopWalltimeTimer: (() => void) | undefined;

  constructor(flags: WorkerFlags, shape: NodeShape) {
    this.#flags = flags;
    this.#shape = shape;
    this.#memory = measureJobMemory(shape.resources.memoryBytes);
    if (flags.localDirectory !== undefined) this.#scratch = makeScratch(flags.localDirectory);
  }

  async run(): Promise<void> {
    keepDebuggerClosed();
    // A log that cannot be written, on a full disk for one, is no reason to stop working.
    for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
    this.#watchForEndOfJob();
    if (isOnSlurmNode(process.env)) this.#canary = await startCanary();
    try {
      for (;;) {
        const joined = await this.#join();
        if (joined === undefined) return;
        const ending = await this.#serve(joined);
        if (ending === "left") return;
      }
    } finally {
      this.#stopWalltimeTimer?.();
      if (this.#flags.hasParentPipe) process.stdin.destroy();
      // ZeroMQ sends its last messages only if the process ends by itself. But nothing may keep the job alive for long.
      setTimeout(() => process.exit(), EXIT_LIMIT_MS).unref();
    }
  }

  async #serve(joined: Joined): Promise<"left" | "disconnected"> {
    const { link } = joined;
    this.#firstJoinedAt ??= Date.now();
    this.#session = new WorkerSession(link, this.#runnerSettings(joined), (leftMs) => this.#leaveIn(leftMs));
    this.#session.setTimeLeft(this.#leavesAt - Date.now());
    const serving = this.#session.serve();
    notify(`Joined the scheduler at ${link.address} from ${hostname()} (${describeResources(this.#shape.resources)}).`);
    try {
      await serving;
      return "left";
    } catch (error) {
      if (codeOf(error) !== "CONNECTION_FAILED") throw error;
      notify(`${messageOf(error)} Its tasks have been stopped.`);
      this.#session = undefined;
      return "disconnected";
    }
  }

  #runnerSettings({ link, connection, valuesDirectory }: Joined): RunnerSettings {
    const { localDirectory, nodeOptions } = this.#flags;
    return {
      resources: this.#shape.resources,
      memory: this.#memory,
      devices: this.#shape.devices,
      nodeOptions,
      env: localDirectory === undefined ? process.env : { ...process.env, TMPDIR: this.#scratch },
      valuesDirectory: valuesDirectory ?? this.#scratchDirectory(),
      cachesValues: valuesDirectory === undefined,
      peer: link.peer,
      connection: { ...connection, hosts: connection.hosts.filter((host) => link.address.startsWith(`${host}:`)) },
      outputFile: valuesDirectory === undefined ? undefined : this.#outputFile(link),
      // A file system in memory comes first, because a runner writes to its journal after every task.
      journalDirectories: ["/dev/shm", this.#scratch ?? tmpdir()],
      canary: this.#canary,
    };
  }

  #outputFile({ peer, runStartedAt }: WorkerLink): string | undefined {
    if (runStartedAt === undefined) return undefined;
    return outputFilePath(recordDirectory(dirname(this.#flags.connectionFile)), runStartedAt, String(peer));
  }

  #scratchDirectory(): string {
    this.#scratch ??= makeScratch();
    return this.#scratch;
  }

  // ---- Joining ----

  /** Tries until `deathTimeout`. Gives nothing if the worker had joined before, and that scheduler has closed. */
  async #join(): Promise<Joined | undefined> {
    const { connectionFile, deathTimeoutMs } = this.#flags;
    const startedAt = Date.now();
    let loggedProblem: string | undefined;
    for (;;) {
      if (this.#firstJoinedAt !== undefined && !existsSync(connectionFile)) return undefined;
      const result = await this.#tryToJoin();
      if ("link" in result) return result;

      const waitedMs = Date.now() - startedAt;
      if (waitedMs >= deathTimeoutMs) throw gaveUpJoining(this.#flags, result.problem);
      if (waitedMs > QUIET_JOIN_MS && result.problem !== loggedProblem) {
        notify(`${result.problem} Still trying.`);
        loggedProblem = result.problem;
      }
      await sleep(Math.min(JOIN_PAUSE_MS.shortest + waitedMs / 4, JOIN_PAUSE_MS.longest, deathTimeoutMs - waitedMs));
    }
  }

  /** A problem that may pass is returned, and starts with a code for the doctor. Any other is thrown. */
  async #tryToJoin(): Promise<Joined | { problem: string }> {
    const { connectionFile } = this.#flags;
    let problemCode: string = JOIN_PROBLEM_CODES.unreadableFile;
    try {
      const connection = readConnectionFile(connectionFile);
      problemCode = JOIN_PROBLEM_CODES.unreachableScheduler;
      const valuesDirectory = visibleValuesDirectory(connectionFile);
      const cachesValues = valuesDirectory === undefined;
      const link: WorkerLink = await Link.open(connection, (address) => this.#hello(address, cachesValues));
      return { link, connection, valuesDirectory };
    } catch (error) {
      if (codeOf(error) !== "CONNECTION_FAILED") throw error;
      return { problem: `${problemCode} ${messageOf(error)}` };
    }
  }

  #hello(address: string, cachesValues: boolean): WorkerHello {
    const now = Date.now();
    return {
      type: "worker",
      version: VERSION,
      jobId: process.env.BATCHPOOL_JOB_ID || undefined,
      pool: this.#flags.pool,
      host: hostname(),
      address,
      resources: this.#shape.resources,
      memory: this.#memory,
      leftMs: this.#leavesAt - now,
      ageMs: Math.max(0, now - (this.#firstJoinedAt ?? now)),
      cachesValues,
      mpi: describeMpiSetting(this.#flags.mpiLauncher, this.#shape.resources.cores, process.env),
      warning: this.#shape.warning,
    };
  }

  // ---- Leaving ----

  #watchForEndOfJob(): void {
    const { walltimeMs, hasParentPipe } = this.#flags;
    if (walltimeMs < Infinity) {
      // The job script notes when it started, since its prologue uses up walltime too.
      const jobStartedAt = 1000 * Number(process.env.BATCHPOOL_JOB_START) || performance.timeOrigin;
      const now = Date.now();
      this.#leaveIn(leaveTime(now, jobStartedAt + walltimeMs) - now);
    }
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR2"]) {
      process.on(signal, () => this.#leave("signal", `Got ${signal}`));
    }
    if (hasParentPipe) process.stdin.on("end", () => this.#leave("signal", "The driver has ended")).resume();
  }

  #leaveIn(leftMs: number): void {
    this.#leavesAt = Date.now() + leftMs;
    this.#session?.setTimeLeft(leftMs);
    this.#stopWalltimeTimer?.();
    const leave = (): void => this.#leave("walltime", "The job's walltime is nearly over");
    this.#stopWalltimeTimer = after(Math.max(0, leftMs), leave);
  }

  #leave(reason: DepartureReason, explanation: string): void {
    notify(`${explanation}: leaving.`);
    if (this.#session === undefined) process.exit();
    this.#session.leave(reason);
  }
}

function gaveUpJoining({ connectionFile, deathTimeoutMs }: WorkerFlags, problem: string): BatchpoolError {
  const message = `Gave up after the \`deathTimeout\` of ${formatDuration(deathTimeoutMs)}. ${problem}`;
  const fix = "If the scheduler is running, set `interface` or `host` to a network that the nodes can reach.";
  return new BatchpoolError("CONNECTION_FAILED", existsSync(connectionFile) ? `${message} ${fix}` : message);
}
