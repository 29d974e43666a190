// The worker's part in the back-pressure on what tasks send and save. See protocol/back-pressure.ts.
import { MESSAGE_BYTES_PER_TASK, weightOfMessage } from "../protocol/back-pressure.js";
import type { Saved, Sent, Speaker } from "../protocol/worker-messages.js";

/**
 * Counts what a runner's latest task has sent or saved that has had no answer yet. A handler may be waiting for another
 * task, which needs this runner. So no task is held for an earlier one's messages, or for a single large one.
 */
export class MessageWindow {
  readonly #setHeld: (isHeld: boolean) => void;
  #speaker: Speaker | undefined;
  #count = 0;
  #bytes = 0;

  /** While the runner is held, the worker does not read from it. */
  constructor(setHeld: (isHeld: boolean) => void) {
    this.#setHeld = setHeld;
  }

  onSent({ runner, batch, position, value }: Sent | Saved): void {
    if (!this.#isLatest({ runner, batch, position })) {
      this.#speaker = { runner, batch, position };
      this.#count = 0;
      this.#bytes = 0;
    }
    this.#count++;
    this.#bytes += weightOfMessage(value);
    this.#update();
  }

  onAnswered(answer: Speaker & { bytes: number }): void {
    if (!this.#isLatest(answer)) return;
    this.#count--;
    // A value that could not be uploaded is answered with the weight of its failure.
    this.#bytes = this.#count === 0 ? 0 : this.#bytes - answer.bytes;
    this.#update();
  }

  #isLatest({ batch, position }: Speaker): boolean {
    return batch === this.#speaker?.batch && position === this.#speaker.position;
  }

  #update(): void {
    this.#setHeld(this.#count > 1 && this.#bytes >= MESSAGE_BYTES_PER_TASK);
  }
}
