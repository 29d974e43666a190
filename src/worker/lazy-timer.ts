import { hostClock } from "../protocol/pipe/messages.js";

/** A timer for something that is set thousands of times a second and seldom rings: setting it mostly costs nothing. */
export class LazyTimer {
  private dueAt = Infinity;
  private onDue?: () => void;
  private timer?: NodeJS.Timeout;
  private timerEndsAt = Infinity;

  /** Replaces what was set. `dueAt` is on `hostClock`, and `onDue` is never called before it. */
  set(dueAt: number, onDue: () => void): void {
    this.dueAt = dueAt;
    this.onDue = onDue;
    if (dueAt < this.timerEndsAt) this.wind();
  }

  clear(): void {
    this.onDue = undefined;
  }

  private wind(): void {
    clearTimeout(this.timer);
    this.timerEndsAt = this.dueAt;
    // Node warns of a negative delay.
    this.timer = setTimeout(() => this.check(), Math.max(0, Math.ceil(this.dueAt - hostClock()))).unref();
  }

  private check(): void {
    const { onDue } = this;
    this.timerEndsAt = Infinity;
    if (onDue === undefined) return;
    // It has been set again. Or Node's timer was early: it counts from the start of the event loop's turn.
    if (hostClock() < this.dueAt) return this.wind();
    this.clear();
    onDue();
  }
}
