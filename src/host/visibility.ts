// Waits until this host sees a file as another host has seen it.
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { BatchpoolError } from "../common/errors.js";
import { notifyOnce } from "../common/notify.js";
import { formatDuration } from "../common/units.js";
import { FileViewer, type FileLook, type Sighting } from "./file-viewer.js";

/** Longer than NFS keeps anything in its caches by default. Only a mount with `nocto` makes anybody wait at all. */
const LIMIT_MS = 90_000;
const NOTIFY_AFTER_MS = 3000;
const PAUSE_MS = { first: 20, longest: 1000 };
/** Hosts may round a time differently. */
const SAME_TIME_MS = 1000;

/** Whether `look` shows the file as it was at the sighting, or later. */
export function hasCaughtUp(look: FileLook | undefined, seen: Sighting): look is FileLook {
  if (look === undefined) return false;
  return look.size === seen.size ? look.changedAt >= seen.changedAt - SAME_TIME_MS : look.changedAt > seen.changedAt;
}

/** For a file that `hasCaughtUp` has found behind. `seenOn` is the other host. */
export async function whenCaughtUp(path: string, seen: Sighting, seenOn: string): Promise<FileLook> {
  const here = hostname();
  let pauseMs = PAUSE_MS.first;
  for (let waitedMs = 0; ; waitedMs += pauseMs) {
    const look = new FileViewer().look(path);
    // One host's view of a file is never behind its own earlier one.
    if (here === seenOn && look !== undefined) return look;
    if (here === seenOn) throw notFound(path, `${path} was there a moment ago, and has been deleted or moved since.`);
    if (hasCaughtUp(look, seen)) return look;
    if (waitedMs >= LIMIT_MS) {
      const problem = `${path} is on ${seenOn}, but ${here} has not seen that file in ${formatDuration(LIMIT_MS)}.`;
      throw notFound(path, `${problem} Keep \`inputs\` and \`outputs\` on a file system that the hosts share.`);
    }
    if (waitedMs >= NOTIFY_AFTER_MS) {
      notifyOnce("waiting for a file", `Waiting for ${path}, which is on ${seenOn}, to show on ${here}.`);
    }
    pauseMs = Math.min(2 * pauseMs, PAUSE_MS.longest);
    await sleep(pauseMs);
  }
}

function notFound(path: string, message: string): BatchpoolError {
  return new BatchpoolError("NOT_FOUND", message, { details: { path } });
}
