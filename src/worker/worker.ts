import { existsSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { keepDebuggerClosed } from "../common/debugger.js";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { VERSION } from "../common/package.js";
import { after } from "../common/timer.js";
import { formatDuration } from "../common/units.js";
import { readConnectionFile, visibleValuesDirectory } from "../protocol/connection-file.js";
import { Link } from "../protocol/link.js";
import type { WorkerHello } from "../protocol/messages.js";
import { JOIN_PROBLEM_CODES } from "../protocol/reach.js";
import { describeResources } from "../protocol/resources.js";
import { leaveTime } from "../protocol/walltime.js";
import type { WorkerFlags } from "./flags.js";
import { nodeShape, type NodeShape } from "./node-shape.js";
import type { RunnerSettings } from "./runner-pool.js";
import { makeScratch } from "./scratch.js";
import { WorkerSession, type WorkerLink } from "./session.js";

const LONGEST_PAUSE_MS = 1000;
const EXIT_LIMIT_MS = 3000;

/** Runs this process as a worker. Resolves when it has left in good order. */
export async function runWorker(flags: WorkerFlags): Promise<void> {
  await new Worker(flags, await nodeShape(flags.stated, process.env)).run();
}

class Worker {
  private shift?: WorkerSession;
  private scratch?: string;
  private firstJoinedAt?: number;
  private leavesAt = Infinity;
  private stopClock?: () => void;

  constructor(
    private readonly flags: WorkerFlags,
    private readonly shape: NodeShape,
  ) {
    if (flags.localDirectory !== undefined) this.scratch = makeScratch(flags.localDirectory);
  }

  async run(): Promise<void> {
    this.watchForTheEnd();
    try {
      while (await this.workOneShift());
    } finally {
      this.stopClock?.();
      if (this.flags.hasParentPipe) process.stdin.destroy();
      // The last messages get out only at a natural exit, but nothing may keep an allocation alive.
      setTimeout(() => process.exit(), EXIT_LIMIT_MS).unref();
    }
  }

  private watchForTheEnd(): void {
    const { walltimeMs, hasParentPipe } = this.flags;
    const startedAt = 1000 * Number(process.env.BATCHPOOL_JOB_START) || performance.timeOrigin;
    if (walltimeMs < Infinity) this.leaveIn(leaveTime(Date.now(), startedAt + walltimeMs) - Date.now());
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR2"])
      process.on(signal, () => this.leave("signal", `Got ${signal}`));
    keepDebuggerClosed();
    // A log that cannot be written, on a full disk for one, is no reason to stop working.
    for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
    if (hasParentPipe) process.stdin.on("end", () => this.leave("signal", "The driver has ended")).resume();
  }

  private leaveIn(leftMs: number): void {
    this.leavesAt = Date.now() + leftMs;
    this.stopClock?.();
    this.stopClock = after(Math.max(0, leftMs), () => this.leave("walltime", "The job's walltime is nearly over"));
  }

  private leave(reason: "walltime" | "signal", why: string): void {
    notify(`${why}: leaving.`);
    if (this.shift === undefined) process.exit();
    this.shift.leave(reason);
  }

  /** Whether to join again. */
  private async workOneShift(): Promise<boolean> {
    const joined = await this.join();
    if (joined === undefined) return false;
    const { link, valuesDirectory } = joined;
    this.firstJoinedAt ??= Date.now();
    this.shift = new WorkerSession(link, this.runnerSettings(link.peer, valuesDirectory), (leftMs) =>
      this.leaveIn(leftMs),
    );
    const serving = this.shift.serve();
    notify(`Joined the scheduler at ${link.address} from ${hostname()} (${describeResources(this.shape.resources)}).`);
    try {
      await serving;
      return false;
    } catch (error) {
      if (codeOf(error) !== "CONNECTION_FAILED") throw error;
      notify(`${messageOf(error)} Its tasks have been stopped.`);
      this.shift = undefined;
      return true;
    }
  }

  /** Tries until `deathTimeout`. Gives nothing if the scheduler that it knew has closed. */
  private async join(): Promise<{ link: WorkerLink; valuesDirectory?: string } | undefined> {
    const { connectionFile, deathTimeoutMs } = this.flags;
    const since = Date.now();
    let told: string | undefined;
    for (;;) {
      if (this.firstJoinedAt !== undefined && !existsSync(connectionFile)) return undefined;
      let problemCode: string = JOIN_PROBLEM_CODES.unreadableFile;
      try {
        const connection = readConnectionFile(connectionFile);
        problemCode = JOIN_PROBLEM_CODES.unreachableScheduler;
        const valuesDirectory = visibleValuesDirectory(connectionFile);
        return {
          link: await Link.open(connection, (address) => this.hello(address, valuesDirectory === undefined)),
          valuesDirectory,
        };
      } catch (error) {
        if (codeOf(error) !== "CONNECTION_FAILED") throw error;
        const problem = `${problemCode} ${messageOf(error)}`;
        const waitedMs = Date.now() - since;
        if (waitedMs >= deathTimeoutMs) {
          const fix = "If the scheduler is running, set `interface` or `host` to a network that the nodes can reach.";
          const message = `Gave up after the \`deathTimeout\` of ${formatDuration(deathTimeoutMs)}. ${problem}`;
          throw new BatchpoolError("CONNECTION_FAILED", existsSync(connectionFile) ? `${message} ${fix}` : message);
        }
        if (waitedMs > LONGEST_PAUSE_MS && problem !== told) notify(`${(told = problem)} Still trying.`);
        await sleep(Math.min(LONGEST_PAUSE_MS, 5 + waitedMs / 4, deathTimeoutMs - waitedMs));
      }
    }
  }

  private hello(address: string, cachesValues: boolean): WorkerHello {
    return {
      type: "worker",
      version: VERSION,
      jobId: process.env.BATCHPOOL_JOB_ID || undefined,
      pool: this.flags.pool,
      host: hostname(),
      address,
      resources: this.shape.resources,
      leftMs: this.leavesAt - Date.now(),
      ageMs: Math.max(0, Date.now() - (this.firstJoinedAt ?? Infinity)),
      cachesValues: cachesValues,
    };
  }

  private runnerSettings(peer: number, valuesDirectory: string | undefined): RunnerSettings {
    const { localDirectory, nodeOptions } = this.flags;
    return {
      ...this.shape,
      nodeOptions,
      peer,
      env: localDirectory === undefined ? process.env : { ...process.env, TMPDIR: this.scratch },
      // Memory first: a runner writes its journal for every task.
      scratchDirectories: ["/dev/shm", this.scratch ?? tmpdir()],
      valuesDirectory: valuesDirectory ?? (this.scratch ??= makeScratch()),
      isApart: valuesDirectory === undefined,
    };
  }
}
