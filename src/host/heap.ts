import type * as Inspector from "node:inspector";
import { createRequire } from "node:module";
import { MiB } from "../common/units.js";

/** A smaller heap is not worth a garbage collection. */
const SMALLEST_HEAP_BYTES = 16 * MiB;
/** Collecting a larger heap could hold up the next task for seconds. */
const LARGEST_HEAP_BYTES = 512 * MiB;

/** V8 keeps the heap of a busy spell for as long as the process is idle. This is the one public way to shrink it. */
export function giveMemoryBack(): void {
  const { heapTotal } = process.memoryUsage();
  if (!process.features.inspector || heapTotal < SMALLEST_HEAP_BYTES || heapTotal > LARGEST_HEAP_BYTES) return;
  // Node can be built without the inspector, so it is not imported.
  const inspector = createRequire(import.meta.url)("node:inspector") as typeof Inspector;
  // A session within the process opens no port.
  const session = new inspector.Session();
  session.connect();
  session.post("HeapProfiler.collectGarbage", () => setImmediate(() => session.disconnect()));
}
