// The worker's part in the back-pressure on forwarded output. See protocol/back-pressure.ts.
import { OUTPUT_BYTES } from "../protocol/back-pressure.js";

/** Where output comes from. */
export interface Pausable {
  pause(): void;
  resume(): void;
}

/** Counts what this worker has sent to one client and the client has not yet taken, and pauses those who add too much. */
export class OutputWindow {
  #untakenBytes = 0;
  readonly #paused = new Set<Pausable>();

  onSent(bytes: number, source: Pausable): void {
    this.#untakenBytes += bytes;
    if (this.#untakenBytes < OUTPUT_BYTES.perWorker) return;
    this.#paused.add(source);
    source.pause();
  }

  onTaken(bytes: number): void {
    this.#untakenBytes -= bytes;
    if (this.#untakenBytes >= OUTPUT_BYTES.perWorker) return;
    for (const source of this.#paused) source.resume();
    this.#paused.clear();
  }
}
