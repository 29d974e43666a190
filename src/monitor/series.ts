import type { Sample } from "./snapshot.js";

export const MAX_SAMPLES = 400;

/** The load over a run of any length. When it is full, it thins its samples out to half, and takes new ones less often. */
export class Series {
  #samples: Sample[] = [];
  #stepMs = 50;

  isDue(at: number): boolean {
    return at - (this.#samples.at(-1)?.at ?? -Infinity) >= this.#stepMs;
  }

  add(sample: Sample): void {
    this.#samples.push(sample);
    if (this.#samples.length < MAX_SAMPLES) return;
    this.#stepMs = (2 * sample.at) / MAX_SAMPLES;
    const all = this.#samples;
    this.#samples = [];
    for (const old of all) {
      if (this.isDue(old.at)) this.#samples.push(old);
    }
  }

  endingWith(present: Sample): Sample[] {
    return [...this.#samples.filter(({ at }) => at < present.at), present];
  }
}
