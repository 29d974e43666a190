// Tells a runner that the end of its job may have reached a task's programs, before it has reached the runner itself.
// worker/canary.ts says how that comes about.
import { setTimeout as sleep } from "node:timers/promises";
import { hasOwnProc, readStat } from "../host/processes.js";
import { tellWorker } from "./pipe.js";
import { hasSigtermCome } from "./sigterm.js";

/** If the runner's own signal has not come after this long, the canary has met with something else. */
const SIGTERM_LIMIT_MS = 5000;
const POLL_MS = 20;

let canary: number | undefined;
/** All who wait share this, so that they go on in the order in which they came. */
let waiting: Promise<void> | undefined;

/** One that has gone before this runner came says nothing about its tasks. */
export function watchCanary(pid: number): void {
  if (hasOwnProc() && readStat(pid) !== undefined) canary = pid;
}

/**
 * Gives a promise if SIGTERM may be on its way to this runner. Nothing that a task has made may leave before that
 * resolves. A runner whose task has no `grace` dies in the meantime (sigterm.ts).
 */
export function comingSigterm(): Promise<void> | undefined {
  if (waiting === undefined && mayBeComing()) waiting = waitForSigterm();
  return waiting;
}

/** A signal wakes the canary at once, even if it has yet to get a CPU on which to die. */
function mayBeComing(): boolean {
  return canary !== undefined && !hasSigtermCome() && readStat(canary)?.isAsleep !== true;
}

async function waitForSigterm(): Promise<void> {
  let waitedMs = 0;
  do {
    await sleep(POLL_MS);
    waitedMs += POLL_MS;
    if (waitedMs >= SIGTERM_LIMIT_MS) giveUpOnCanary();
  } while (mayBeComing());
  waiting = undefined;
}

function giveUpOnCanary(): void {
  canary = undefined;
  const text =
    "Something has ended a worker's helper process, batchpool-canary. If that worker's job is cancelled or preempted, " +
    "a script that goes on after its program has been killed may pass for finished. Let scripts stop there, with `set -e`.";
  tellWorker({ type: "notice", text });
}
