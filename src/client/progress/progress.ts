// One progress line for the whole process, however many clients and maps are at work.
import { openProgressDisplay } from "./displays.js";
import { ProgressTotals, type TrackedGroup, type TrackingOptions } from "./totals.js";

const TICK_MS = 200;

/** Lasts from the first task until a tick finds none left. */
class Progress {
  readonly totals = new ProgressTotals(performance.now());
  readonly display = openProgressDisplay();
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();

  constructor() {
    process.on("exit", this.#end);
  }

  #tick(): void {
    const reading = this.totals.read(performance.now());
    if (this.totals.isOver) this.#end();
    else this.display.show(reading);
  }

  readonly #end = (): void => {
    current = undefined;
    clearInterval(this.#timer);
    process.off("exit", this.#end);
    this.display.end(this.totals.read(performance.now()));
  };
}

let current: Progress | undefined;
export let isProgressWanted = true;

/** For a task's own client, whose lines would end up in the task's output. */
export function turnProgressOff(): void {
  isProgressWanted = false;
}

export function onTasksSent(group: TrackedGroup, options: TrackingOptions): void {
  if (!isProgressWanted) return;
  current ??= new Progress();
  current.totals.add(group, options);
}

export function onGroupFinished(group: TrackedGroup): void {
  current?.totals.remove(group);
}

/**
 * Erases the line before the script goes on, since it may start a program whose output we cannot see.
 * A loop that awaits one task after another keeps its line, which would otherwise flicker.
 */
export function onAllTasksSettled(): void {
  if (current?.totals.isTotalSteady) current.display.hide();
}
