import type { Span } from "../protocol/views.js";
import type { Bar } from "./snapshot.js";

export const MAX_RUNNERS = 4096;
export const MAX_BARS = 40_000;
/** About one for each pixel. More would only make every snapshot dearer. */
export const BARS_PER_RUNNER = 1200;
/** More colours could not be told apart. */
const MAX_NAMES = 8;
const NAME_LENGTH = 120;

/** What each runner ran, and when. It holds a bounded number of bars: as they come, neighbours merge into coarser ones. */
export class Timeline {
  readonly names: string[] = [];
  /** Whether a runner has been left out, or forgotten. */
  isPartial = false;
  /** By worker, then by slot. */
  readonly #bars = new Map<string, Map<number, Bar[]>>();
  /** The workers that have left, earliest first. They make room for others. */
  readonly #departed = new Set<string>();
  #runnerCount = 0;
  #barCount = 0;
  /** Bars merge while the result is no longer than this. */
  #grainMs = 4;

  constructor(private readonly startedAt: number) {}

  add(span: Span): void {
    const bars = this.barsOf(span);
    if (bars === undefined) return;
    if (this.#append(bars, this.toBar(span, bars.at(-1))) && ++this.#barCount > this.#budget) this.#coarsen();
  }

  /** `previous` keeps bars from overlapping: a span is dated by the arrival of its report, which may be late. */
  toBar({ endedAt, busyMs, name, tasks, failures }: Span, previous?: Bar): Bar {
    const earliest = previous?.[1] ?? 0;
    const end = Math.max(endedAt - this.startedAt, earliest);
    return [Math.max(Math.floor(end - busyMs), earliest), end, busyMs, this.#indexOf(name), tasks, failures];
  }

  /** The runner's bars, unless there is no room for it. */
  barsOf({ workerId, slot }: Span): Bar[] | undefined {
    let bars = this.#bars.get(workerId)?.get(slot);
    if (bars !== undefined) return bars;
    for (const id of this.#departed) {
      if (this.#runnerCount < MAX_RUNNERS) break;
      this.forget(id);
    }
    if (this.#runnerCount >= MAX_RUNNERS) return void (this.isPartial = true);
    this.#runnerCount++;
    this.#bars.set(workerId, (this.#bars.get(workerId) ?? new Map<number, Bar[]>()).set(slot, (bars = [])));
    return bars;
  }

  runnersOf(workerId: string): [slot: number, bars: Bar[]][] {
    return [...(this.#bars.get(workerId) ?? [])].sort(([a], [b]) => a - b);
  }

  onWorkerLeft(workerId: string): void {
    if (this.#bars.has(workerId)) this.#departed.add(workerId);
  }

  forget(workerId: string): void {
    for (const [, bars] of this.runnersOf(workerId)) {
      this.isPartial = true;
      this.#runnerCount--;
      this.#barCount -= bars.length;
    }
    this.#bars.delete(workerId);
    this.#departed.delete(workerId);
  }

  get #budget(): number {
    return Math.min(MAX_BARS, BARS_PER_RUNNER * this.#runnerCount);
  }

  #indexOf(fullName: string): number {
    const name = fullName.slice(0, NAME_LENGTH);
    const index = this.names.indexOf(name);
    return index < 0 && this.names.length < MAX_NAMES ? this.names.push(name) - 1 : index;
  }

  /** Gives false if the bar was merged into the last one. */
  #append(bars: Bar[], bar: Bar): boolean {
    const last = bars.at(-1);
    const [, end, busyMs, name, tasks, failures] = bar;
    if (last === undefined || end - last[0] > this.#grainMs) return bars.push(bar) > 0;
    if (busyMs > last[2]) last[3] = name;
    last[1] = end;
    last[2] += busyMs;
    last[4] += tasks;
    last[5] += failures;
    return false;
  }

  #coarsen(): void {
    while (this.#barCount > 0.75 * this.#budget) {
      this.#grainMs *= 1.5;
      for (const runners of this.#bars.values()) {
        for (const bars of runners.values()) {
          for (const bar of bars.splice(0)) if (!this.#append(bars, bar)) this.#barCount--;
        }
      }
    }
  }
}
