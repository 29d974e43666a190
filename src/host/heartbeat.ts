// A process shows other hosts that it is alive by touching a file. Their clocks differ, so what they watch for is that
// the file's time changes.
import { spawn } from "node:child_process";
import { closeSync, fstatSync, openSync, utimes } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { codeOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { READ_WITHOUT_LIMIT } from "../common/shell.js";
import { hasRoomForThread } from "./address-space.js";
import { isRunning, type ProcessIdentity } from "./process-identity.js";

const BEAT_MS = 1000;
/** A process counts as dead once its file has been still for this long. */
const SILENCE_MS = 10_000;
/** No two hosts of a cluster disagree about the time by more than this. */
const CLOCK_SKEW_MS = 5 * 60_000;

/** How often to call `HeartbeatWatch.look`. */
export const HEARTBEAT_LOOK_MS = 100;

// The loop touches the file for as long as the shell lives. The shell waits for its input to close, which happens
// however its parent ends, and then ends its own process group.
const BEAT_SCRIPT = `
trap '' USR1
while kill -0 $$; do command -p touch -c -- "$1"; command -p sleep ${BEAT_MS / 1000}; done &
${READ_WITHOUT_LIMIT} nothing
kill 0
`;

/**
 * Touches a file until the function that it gives is called. With `whileBlocked`, which costs about 10 MB, it goes on
 * while the event loop is blocked.
 */
export function startHeartbeat(path: string, { whileBlocked = false } = {}): () => void {
  if (whileBlocked) return hasRoomForThread() ? beatOnThread(path) : beatInShell(path);
  const timer = beat(utimes, path, BEAT_MS).unref();
  return () => clearInterval(timer);
}

function beatOnThread(path: string): () => void {
  const program = `(${beat.toString()})(require("node:fs").utimes, ${JSON.stringify(path)}, ${BEAT_MS})`;
  const thread = new Worker(program, { eval: true, execArgv: [], env: {} });
  thread.on("error", (error) => reportSilence(path, error));
  thread.unref();
  return () => void thread.terminate();
}

/** This is the second choice, because it starts two programs a second, and goes on while this process is suspended. */
function beatInShell(path: string): () => void {
  const shell = spawn("/bin/sh", ["-c", BEAT_SCRIPT, "batchpool-heartbeat", path], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.on("error", (error) => reportSilence(path, error));
  shell.unref();
  return () => shell.stdin?.destroy();
}

function reportSilence(path: string, error: Error): void {
  notify(`Other hosts cannot tell that ${path} is in use: ${error.message}`);
}

/** A thread runs this from its source text, so it may use only its parameters and globals. */
function beat(setTimes: typeof utimes, path: string, everyMs: number): NodeJS.Timeout {
  // The next beat makes up for one that fails, and whoever needs the file reports its loss.
  return setInterval(() => setTimes(path, new Date(), new Date(), () => {}), everyMs);
}

/** Whether the process whose heartbeat touches `path` is alive. For one on another host, that takes up to ten seconds. */
export async function isAlive(owner: ProcessIdentity, path: string): Promise<boolean> {
  return isRunning(owner) ?? (await isBeating(path));
}

export async function isBeating(path: string): Promise<boolean> {
  const watch = new HeartbeatWatch(path);
  if (watch.isLongStill) return false;
  for (;;) {
    const verdict = watch.look();
    if (verdict !== undefined) return verdict;
    await sleep(HEARTBEAT_LOOK_MS);
  }
}

/** Watches a file for one beat. It leaves the waiting to its caller, which may have to block. */
export class HeartbeatWatch {
  readonly #path: string;
  readonly #firstTouchedAt: number | undefined;
  readonly #deadline: number;

  constructor(path: string, silenceMs = SILENCE_MS) {
    this.#path = path;
    this.#firstTouchedAt = touchedAt(path);
    this.#deadline = performance.now() + silenceMs;
  }

  /** Whether the last beat is older than any difference between two hosts' clocks could make it look. */
  get isLongStill(): boolean {
    return this.#firstTouchedAt !== undefined && Date.now() - this.#firstTouchedAt > CLOCK_SKEW_MS;
  }

  /** True after a beat, false if the file is gone or has been still for too long, and `undefined` until then. */
  look(): boolean | undefined {
    // The time is read first, so that a watcher that was suspended looks once more before it gives up.
    const isOverdue = performance.now() >= this.#deadline;
    const latest = touchedAt(this.#path);
    if (latest === undefined) return false;
    if (latest !== this.#firstTouchedAt) return true;
    return isOverdue ? false : undefined;
  }
}

/** `undefined` if the file is gone. It is opened because NFS then asks the server, where `stat` answers from a cache. */
export function touchedAt(path: string): number | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    return fstatSync(file).mtimeMs;
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ESTALE") return undefined;
    throw error;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
