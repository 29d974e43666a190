import type * as Inspector from "node:inspector";
import { createRequire } from "node:module";
import { nextTurn } from "../common/timer.js";
import { MiB } from "../common/units.js";

/** A smaller heap is not worth a garbage collection. */
const SMALLEST_HEAP_BYTES = 16 * MiB;
/** Collecting a larger heap could hold up the next task for seconds. */
const LARGEST_HEAP_BYTES = 512 * MiB;

/** V8 keeps the heap of a busy spell for as long as the process is idle. */
export function giveMemoryBack(): void {
  const { heapTotal } = process.memoryUsage();
  if (heapTotal >= SMALLEST_HEAP_BYTES && heapTotal <= LARGEST_HEAP_BYTES) void collectGarbage();
}

/** The inspector is the one public way to do this. */
export async function collectGarbage(): Promise<void> {
  if (!process.features.inspector) return;
  // Node can be built without the inspector, so it is not imported.
  const inspector = createRequire(import.meta.url)("node:inspector") as typeof Inspector;
  // A session within the process opens no port.
  const session = new inspector.Session();
  session.connect();
  await new Promise<void>((resolve) => session.post("HeapProfiler.collectGarbage", () => nextTurn(resolve)));
  session.disconnect();
}
