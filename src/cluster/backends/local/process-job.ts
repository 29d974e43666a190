import { spawn, type ChildProcess } from "node:child_process";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobOutcome } from "../../../batch/system.js";
import { TEAR_DOWN_LIMIT_MS } from "../../../protocol/tear-down.js";

/** A worker that is leaving waits for its runners to tear down. */
const KILL_AFTER_MS = TEAR_DOWN_LIMIT_MS + 1000;

export interface ProcessLaunch {
  command: readonly string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  logPath: string;
  /** Stop it by closing its standard input: srun answers SIGTERM by killing its worker outright. */
  stopsByPipe?: boolean;
}

/** A job that is a child of this process. Its standard input closes when this process ends, however it does. */
export class ProcessJob {
  readonly id: string;
  readonly tag: string;
  readonly startedAt = Date.now();
  /** Never rejects. */
  readonly ended: Promise<JobOutcome>;
  readonly #child: ChildProcess;
  readonly #stopsByPipe: boolean;

  constructor(id: string, tag: string, { command, cwd, env, logPath, stopsByPipe = false }: ProcessLaunch) {
    this.id = id;
    this.tag = tag;
    this.#stopsByPipe = stopsByPipe;
    const [program, ...args] = command;
    mkdirSync(dirname(logPath), { recursive: true });
    const log = openSync(logPath, "a");
    try {
      // In its own process group, so that Ctrl-C is the driver's to handle.
      this.#child = spawn(program!, args, { cwd, env, detached: true, stdio: ["pipe", log, log] });
    } finally {
      closeSync(log);
    }
    this.ended = new Promise<JobOutcome>((resolve) => {
      this.#child.on("error", ({ message }) => resolve({ result: "failed", state: "FAILED", reason: message }));
      this.#child.on("exit", (exitCode, signal) => resolve(outcomeOf(exitCode, signal)));
    });
  }

  /** As a batch system does it: SIGCONT and SIGTERM, then SIGKILL. */
  async stop(): Promise<void> {
    this.#child.kill("SIGCONT");
    if (this.#stopsByPipe) {
      this.#child.stdin?.destroy();
      await Promise.race([this.ended, sleep(KILL_AFTER_MS, undefined, { ref: false })]);
    }
    this.#child.kill("SIGTERM");
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), KILL_AFTER_MS);
    await this.ended;
    clearTimeout(timer);
  }
}

function outcomeOf(exitCode: number | null, signal: NodeJS.Signals | null): JobOutcome {
  if (signal) return { result: "failed", state: "FAILED", signal: constants.signals[signal] };
  if (exitCode === 0) return { result: "completed", state: "COMPLETED", exitCode };
  return { result: "failed", state: "FAILED", exitCode: exitCode ?? undefined };
}
