// One progress line for the whole process, however many clients and maps are at work.
import { openDisplay } from "./displays.js";
import { ProgressTotals, type TrackedTasks } from "./totals.js";

const TICK_MS = 200;

/** From the first task until a tick finds none left. */
class Progress {
  readonly tally = new ProgressTotals(performance.now());
  readonly display = openDisplay();
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();

  constructor() {
    process.on("exit", this.#end);
  }

  #tick(): void {
    const reading = this.tally.read(performance.now());
    if (this.tally.isOver) this.#end();
    else this.display.show(reading);
  }

  readonly #end = (): void => {
    current = undefined;
    clearInterval(this.#timer);
    process.off("exit", this.#end);
    this.display.end(this.tally.read(performance.now()));
  };
}

let current: Progress | undefined;

export function onWorkSent(work: TrackedTasks, isResumed: boolean): void {
  (current ??= new Progress()).tally.add(work, isResumed);
}

export function onWorkFinished(work: TrackedTasks): void {
  current?.tally.remove(work);
}

/** The script goes on from here, perhaps with a program that prints. A loop of single tasks keeps its line. */
export function onAllSettled(): void {
  if (current?.tally.isSteady) current.display.hide();
}
