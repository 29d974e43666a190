// Tells a runner that the end of its job may have reached a task's programs, before it has reached the runner itself.
// worker/canary.ts says how that comes about.
import { setTimeout as sleep } from "node:timers/promises";
import { hasOwnProc, readStat } from "../host/processes.js";
import { hasSigtermCome } from "./sigterm.js";

/** If the runner's own signal has not come after this long, the canary has met with something else. */
const SIGTERM_LIMIT_MS = 5000;
const POLL_MS = 20;

let canary: number | undefined;

/** One that has gone before this runner came says nothing about its tasks. */
export function watchCanary(pid: number): void {
  if (hasOwnProc() && readStat(pid) !== undefined) canary = pid;
}

/** A signal wakes it at once, even if it has yet to get a CPU on which to die. */
export function isCanaryDisturbed(): boolean {
  return canary !== undefined && readStat(canary)?.isAsleep !== true;
}

/** A runner whose task has no `grace` dies during this wait (sigterm.ts). */
export async function waitForOwnSigterm(): Promise<void> {
  for (let waitedMs = 0; waitedMs < SIGTERM_LIMIT_MS; waitedMs += POLL_MS) {
    if (hasSigtermCome() || !isCanaryDisturbed()) return;
    await sleep(POLL_MS);
  }
  canary = undefined;
}
