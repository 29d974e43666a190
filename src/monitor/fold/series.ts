import type { Sample } from "../snapshot.js";

export const MAX_SAMPLES = 400;
const RECENT_SAMPLES = 600;
const FIRST_STEP_MS = 500;

const AT_START: Sample = { at: 0, completed: 0, failed: 0, waiting: 0, busyRunners: 0, runners: 0, workers: 0 };

/**
 * The load over a run of any length. The record has only the changes, so each sample holds until the next. Time is cut
 * into equal steps with one sample each, and the steps are doubled when there are too many.
 */
export class Series {
  /** The latest samples, none left out. Oldest first, and never empty. */
  readonly recent: Sample[] = [AT_START];
  mostWorkers = 0;
  /** The last sample of each step that is over. */
  #steps: Sample[] = [];
  #stepMs = FIRST_STEP_MS;

  /** A sample that is older than the latest is ignored. */
  add(sample: Sample): void {
    if (sample.at < this.recent.at(-1)!.at) return;
    this.#completeStepsBefore(sample.at);
    this.recent.push(sample);
    if (this.recent.length > RECENT_SAMPLES) this.recent.shift();
    this.mostWorkers = Math.max(this.mostWorkers, sample.workers);
  }

  /** From the start of the run. The last is `present`. */
  endingWith(present: Sample): Sample[] {
    this.#completeStepsBefore(present.at);
    return [...[AT_START, ...this.#steps].filter(({ at }) => at < present.at), present];
  }

  #completeStepsBefore(at: number): void {
    const latest = this.recent.at(-1)!;
    while ((this.#steps.length + 1) * this.#stepMs < at) {
      const start = this.#steps.length * this.#stepMs;
      this.#steps.push(latest.at > start ? latest : { ...latest, at: start + this.#stepMs });
      if (this.#steps.length < MAX_SAMPLES - 2) continue;
      this.#steps = this.#steps.filter((_, index) => index % 2 === 1);
      this.#stepMs *= 2;
    }
  }
}
