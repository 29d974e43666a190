// A limit on address space, which `ulimit -v` sets. Many login nodes have one, and so do Grid Engine's jobs.
import { readFileSync } from "node:fs";
import { codeOf } from "../common/errors.js";
import { KiB, MiB } from "../common/units.js";

/** V8 reserves 512 MiB for a thread's code alone. If it cannot, it aborts the process, and no error can be caught. */
const THREAD_BYTES = 640 * MiB;

export function hasRoomForThread(): boolean {
  const limit = numberIn("/proc/self/limits", /^Max address space +(\d+)/m);
  if (limit === undefined) return true;
  const usedKiB = numberIn("/proc/self/status", /^VmSize:\s*(\d+)/m) ?? 0;
  return limit - usedKiB * KiB >= THREAD_BYTES;
}

/** Undefined for "unlimited", and on a system without /proc. */
function numberIn(file: string, pattern: RegExp): number | undefined {
  try {
    const digits = pattern.exec(readFileSync(file, "utf8"))?.[1];
    return digits === undefined ? undefined : Number(digits);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}
