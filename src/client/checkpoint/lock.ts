// Keeps a checkpoint, or a file of the task cache, to one writer. Node has no flock, and shared file systems often do not honour it. So each would-be
// writer leaves a claim in a directory beside the checkpoint, and goes ahead only if it then sees no other claim. A
// claim's name says whose it is and is never used again, so a dead writer's claim can be removed without a race.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { listDirectory, refreshDirectoryOf } from "../../host/files.js";
import { HEARTBEAT_LOOK_MS, HeartbeatWatch, isBeating, startHeartbeat, touchedAt } from "../../host/heartbeat.js";
import { isRunning, thisProcess, type ProcessIdentity } from "../../host/process-identity.js";

/** A live claim may be that of a writer that is about to step back, so it counts only on this attempt. */
const LAST_ATTEMPT = 3;
const LONGEST_STEP_BACK_MS = 50;
const NOTIFY_AFTER_MS = 2000;

export interface Lock {
  /** False if another writer took this one for dead, as after a long suspension. */
  isHeld(): boolean;
  release(): void;
}

interface WriterClaim {
  path: string;
  /** As the claim's name spells it. See `spellForName`. */
  writer: ProcessIdentity;
}

/** Blocks while it watches a claim from another host, so that a map still takes its items as they are at the call. */
export function lock(checkpoint: string, silenceMs?: number): Lock {
  const directory = `${checkpoint}.lock`;
  const { host, boot, pid, started } = spellForName(thisProcess());
  const ownClaim = join(directory, [host, boot, pid, started, randomUUID()].join(","));
  const otherClaims = (): WriterClaim[] => listClaims(directory).filter(({ path }) => path !== ownClaim);

  for (let attempt = 1; ; attempt++) {
    for (const claim of otherClaims()) {
      if (!isWriterAlive(claim, silenceMs)) rmSync(claim.path, { force: true });
      else if (attempt >= LAST_ATTEMPT) throw inUse(checkpoint, claim.writer);
    }
    placeClaim(ownClaim);
    if (existsSync(ownClaim) && otherClaims().length === 0) break;
    // Two writers that start together both step back, for different times.
    withdrawClaim(ownClaim);
    blockFor(Math.random() * LONGEST_STEP_BACK_MS);
  }

  // A driver that blocks its event loop must keep its claim. Should touching it fail, `isHeld` finds out.
  const stopHeartbeat = startHeartbeat(ownClaim, { whileBlocked: true });
  return {
    isHeld: () => touchedAt(ownClaim) !== undefined,
    release() {
      stopHeartbeat();
      withdrawClaim(ownClaim);
    },
  };
}

/** Does not block. It removes the claims of dead writers, so that `lock` need not watch them again. */
export async function hasLiveWriter(file: string): Promise<boolean> {
  refreshDirectoryOf(file);
  for (const claim of listClaims(`${file}.lock`)) {
    if (isSeenRunning(claim) ?? (await isBeating(claim.path))) return true;
    rmSync(claim.path, { force: true });
  }
  return false;
}

/** A claim is named `HOST,BOOT,PID,STARTED,UUID`, with only those characters that are safe in a file's name. */
function spellForName(identity: ProcessIdentity): ProcessIdentity {
  return { ...identity, host: encodeURIComponent(identity.host), boot: identity.boot.replaceAll(/\W/g, "") };
}

function listClaims(directory: string): WriterClaim[] {
  return listDirectory(directory).flatMap((name) => {
    const [host = "", boot = "", pid, started = "", uuid] = name.split(",");
    return uuid ? [{ path: join(directory, name), writer: { host, boot, pid: Number(pid), started } }] : [];
  });
}

function placeClaim(path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(path, "");
  } catch (error) {
    // The last writer has just removed the directory. The caller finds no claim, and tries again.
    if (codeOf(error) !== "ENOENT") throw error;
  }
}

function withdrawClaim(path: string): void {
  rmSync(path, { force: true });
  try {
    rmdirSync(dirname(path));
  } catch (error) {
    // Another writer has a claim in the directory, or has removed it.
    if (!["ENOTEMPTY", "EEXIST", "EBUSY", "ENOENT"].includes(codeOf(error) ?? "")) throw error;
  }
}

function isWriterAlive(claim: WriterClaim, silenceMs: number | undefined): boolean {
  return isSeenRunning(claim) ?? waitForBeat(claim, silenceMs);
}

/** Undefined if this host cannot tell. */
function isSeenRunning({ writer: { host, boot, pid, started } }: WriterClaim): boolean | undefined {
  const self = thisProcess();
  const here = spellForName(self);
  return host === here.host && boot === here.boot ? isRunning({ ...self, pid, started }) : undefined;
}

function waitForBeat({ path, writer }: WriterClaim, silenceMs: number | undefined): boolean {
  const watch = new HeartbeatWatch(path, silenceMs);
  for (let waitedMs = 0; ; waitedMs += HEARTBEAT_LOOK_MS) {
    const verdict = watch.look();
    if (verdict !== undefined) return verdict;
    if (waitedMs === NOTIFY_AFTER_MS) {
      notify(`Making sure that process ${writer.pid} on ${writer.host} no longer writes the checkpoint.`);
    }
    blockFor(HEARTBEAT_LOOK_MS);
  }
}

function blockFor(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

function inUse(checkpoint: string, { host, pid }: ProcessIdentity): BatchpoolError {
  return new BatchpoolError(
    "CHECKPOINT_IN_USE",
    `The checkpoint ${checkpoint} is being written by process ${pid} on ${host}. ` +
      "Wait until that ends, or name another file.",
    { details: { host, pid } },
  );
}
