import type { RecordedSpan } from "../record/format.js";
import type { Bar } from "../snapshot.js";
import { workingMsOf } from "../working-time.js";

export const MAX_RUNNERS = 4096;
export const MAX_BARS = 40_000;
/** About one for each pixel. More would only make every snapshot larger. */
export const BARS_PER_RUNNER = 1200;
/** More colours could not be told apart. */
const MAX_NAMES = 8;
const NAME_LENGTH = 120;
/** Every bar may have one. */
const TASK_NAME_LENGTH = 48;

// Positions in a `Bar`.
const START = 0;
const END = 1;

/** What each runner ran, and when. To keep the number of bars bounded, it merges neighbours into longer bars. */
export class Timeline {
  readonly names: string[] = [];
  /** Whether a runner has been left out, or forgotten. */
  isPartial = false;
  readonly #startedAt: number;
  /** By worker, then by slot. */
  readonly #bars = new Map<string, Map<number, Bar[]>>();
  /** The workers that have left, earliest first. They are forgotten when room is needed for other runners. */
  readonly #departed = new Set<string>();
  #runnerCount = 0;
  #barCount = 0;
  /** Bars merge while the result is no longer than this. */
  #grainMs = 4;

  constructor(startedAt: number) {
    this.#startedAt = startedAt;
  }

  add(span: RecordedSpan): void {
    const bars = this.barsOf(span);
    if (bars === undefined) return;
    const countBefore = this.#barCount;
    this.#append(bars, this.toBar(span, bars.at(-1)));
    if (this.#barCount > countBefore && this.#barCount > this.#budget) this.#coarsen();
  }

  /** A span is dated by the arrival of its report, which may be late. So its bar is cut to start after `previous`. */
  toBar(span: RecordedSpan, previous?: Bar): Bar {
    const { startedAt, endedAt, name, taskName, tasks, failures, isCutOff } = span;
    const earliest = previous?.[END] ?? 0;
    const end = Math.max(endedAt - this.#startedAt, earliest);
    const start = Math.max(startedAt - this.#startedAt, earliest);
    const bar: Bar = [start, end, workingMsOf(span), this.#indexOf(name), tasks, failures];
    if (taskName !== undefined || isCutOff) bar.push(taskName?.slice(0, TASK_NAME_LENGTH) ?? "");
    if (isCutOff) bar.push(1);
    return bar;
  }

  /** The bars of the span's runner. A new runner is added, unless there is no room for it. */
  barsOf({ workerId, slot }: RecordedSpan): Bar[] | undefined {
    const known = this.#bars.get(workerId)?.get(slot);
    if (known) return known;
    for (const id of this.#departed) {
      if (this.#runnerCount < MAX_RUNNERS) break;
      this.forget(id);
    }
    if (this.#runnerCount >= MAX_RUNNERS) {
      this.isPartial = true;
      return undefined;
    }
    const bars: Bar[] = [];
    const barsBySlot = this.#bars.get(workerId) ?? new Map<number, Bar[]>();
    barsBySlot.set(slot, bars);
    this.#bars.set(workerId, barsBySlot);
    this.#runnerCount++;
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
    if (this.names.length < MAX_NAMES && !this.names.includes(name)) this.names.push(name);
    return this.names.indexOf(name);
  }

  /** Merges `bar` into the last one if the result is short enough, and otherwise adds it. */
  #append(bars: Bar[], bar: Bar): void {
    const last = bars.at(-1);
    if (last !== undefined && bar[END] - last[START] <= this.#grainMs) {
      bars[bars.length - 1] = merge(last, bar);
    } else {
      bars.push(bar);
      this.#barCount++;
    }
  }

  /** Merges bars until a quarter of the budget is free. */
  #coarsen(): void {
    while (this.#barCount > 0.75 * this.#budget) {
      this.#grainMs *= 1.5;
      this.#barCount = 0;
      for (const barsBySlot of this.#bars.values()) {
        for (const bars of barsBySlot.values()) {
          for (const bar of bars.splice(0)) this.#append(bars, bar);
        }
      }
    }
  }
}

/** The merged bar is named after the function of the busier of the two. */
function merge(first: Bar, second: Bar): Bar {
  const [start, , firstMs, firstName, firstTasks, firstFailures, , firstCutOffs = 0] = first;
  const [, end, secondMs, secondName, secondTasks, secondFailures, , secondCutOffs = 0] = second;
  const name = secondMs > firstMs ? secondName : firstName;
  const bar: Bar = [start, end, firstMs + secondMs, name, firstTasks + secondTasks, firstFailures + secondFailures];
  if (firstCutOffs + secondCutOffs > 0) bar.push("", firstCutOffs + secondCutOffs);
  return bar;
}
