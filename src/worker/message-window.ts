// The worker's part in the back-pressure on what tasks send and save. See protocol/back-pressure.ts.
import { MESSAGE_BYTES_PER_RUNNER } from "../protocol/back-pressure.js";

/** Counts what one runner has sent or saved that has had no answer yet. */
export class MessageWindow {
  readonly #setHeld: (isHeld: boolean) => void;
  #count = 0;
  #bytes = 0;

  /** While the runner is held, the worker does not read from it. */
  constructor(setHeld: (isHeld: boolean) => void) {
    this.#setHeld = setHeld;
  }

  onSent(bytes: number): void {
    this.#count++;
    this.#bytes += bytes;
    if (this.#bytes >= MESSAGE_BYTES_PER_RUNNER) this.#setHeld(true);
  }

  onAnswered(bytes: number): void {
    this.#count--;
    // A value that could not be uploaded is answered with the weight of its failure.
    this.#bytes = this.#count === 0 ? 0 : this.#bytes - bytes;
    if (this.#bytes < MESSAGE_BYTES_PER_RUNNER) this.#setHeld(false);
  }
}
