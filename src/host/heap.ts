import type * as Inspector from "node:inspector";
import { createRequire } from "node:module";
import { MiB } from "../common/units.js";

/** Less is not worth a collection. */
const SMALLEST_HEAP_BYTES = 16 * MiB;
/** A collection of more could hold up the next task for seconds. */
const LARGEST_HEAP_BYTES = 512 * MiB;

/** V8 keeps the heap of a busy spell for as long as the process is idle. This is the one public way to shrink it. */
export function giveMemoryBack(): void {
  const { heapTotal } = process.memoryUsage();
  if (!process.features.inspector || heapTotal < SMALLEST_HEAP_BYTES || heapTotal > LARGEST_HEAP_BYTES) return;
  // A session within the process opens no port.
  const session = new (createRequire(import.meta.url)("node:inspector") as typeof Inspector).Session();
  session.connect();
  session.post("HeapProfiler.collectGarbage", () => setImmediate(() => session.disconnect()));
}
