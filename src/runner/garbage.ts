// V8 collects garbage only when its own heap needs the room. Until then, what a hungry task has left behind counts
// against the job's limit, and would be put down to the next task.
import { MiB } from "../common/units.js";
import { collectGarbage } from "../host/heap.js";
import { hostClock } from "../protocol/pipe/messages.js";

/** A quicker batch cannot have left much. */
const SHORTEST_BATCH_MS = 20;
/** Garbage is collected once the runner has grown by this share of what its tasks hold, and by `leastBytes`. */
const GROWTH = { share: 1 / 8, leastBytes: 48 * MiB };
/** With a large model in the heap a collection is slow, so tasks must have worked this many times as long as the last. */
const WORK_PER_COLLECTION = 5;

const residentBytes = (): number => process.memoryUsage.rss();
let settledBytes = residentBytes();
let workUntilNextMs = 0;

/** Gives nothing if there is no need. */
export function collectGarbageAfter(busyMs: number, heldBytes: number): Promise<void> | undefined {
  workUntilNextMs -= busyMs;
  if (busyMs < SHORTEST_BATCH_MS || workUntilNextMs > 0) return undefined;
  const bytes = residentBytes();
  settledBytes = Math.min(settledBytes, bytes);
  if (bytes - settledBytes < Math.max(GROWTH.leastBytes, GROWTH.share * heldBytes)) return undefined;

  const startedAt = hostClock();
  return collectGarbage().then(() => {
    settledBytes = residentBytes();
    workUntilNextMs = WORK_PER_COLLECTION * (hostClock() - startedAt);
  });
}
