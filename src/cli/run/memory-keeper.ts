// Login nodes often limit a user's memory. V8 lets garbage pile up to several times what is in use before it collects
// any, and outputs turn into garbage as fast as they come.
import { MiB } from "../../common/units.js";
import { collectGarbage } from "../../host/heap.js";

/** Garbage is collected above this size of the process, unless the last collection left nearly as much. */
const WANTED_BYTES = 140 * MiB;
const LEAST_GROWTH_BYTES = 16 * MiB;
/** The process is measured after this much output. */
const BYTES_PER_LOOK = MiB;
/** A command counts as this much output besides its own. */
const BYTES_PER_COMMAND = 4096;

export class MemoryKeeper {
  #bytesSinceLook = 0;
  #limitBytes = WANTED_BYTES;

  /** Call this when nothing refers to a command's output any more. Gives a promise if garbage is being collected. */
  afterCommand(outputBytes: number): Promise<void> | undefined {
    this.#bytesSinceLook += BYTES_PER_COMMAND + outputBytes;
    if (this.#bytesSinceLook < BYTES_PER_LOOK) return undefined;
    this.#bytesSinceLook = 0;
    if (process.memoryUsage.rss() < this.#limitBytes) return undefined;
    return collectGarbage().then(() => {
      this.#limitBytes = Math.max(WANTED_BYTES, process.memoryUsage.rss() + LEAST_GROWTH_BYTES);
    });
  }
}
