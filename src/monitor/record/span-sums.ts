import { NOTABLE_TASK_MS } from "../../protocol/task-history.js";
import type { Span } from "../../protocol/views.js";
import type { RecordedSpan } from "./format.js";

/** Adds up each runner's spans of quick tasks, so that the record grows with time and not with their number. */
export class SpanSums {
  /** By runner: the sum that its next span may join. */
  readonly #open = new Map<string, RecordedSpan>();
  readonly #onComplete: (span: RecordedSpan) => void;

  constructor(onComplete: (span: RecordedSpan) => void) {
    this.#onComplete = onComplete;
  }

  add(span: Span): void {
    const runner = `${span.workerId} ${span.slot}`;
    const sum = this.#open.get(runner);
    const isQuick = span.busyMs < NOTABLE_TASK_MS * span.tasks;
    const isAlike = sum?.name === span.name && sum.cores === span.cores && sum.client === span.client;
    if (isQuick && isAlike) return addTo(sum, span);
    if (sum) this.#complete(runner, sum);
    const recorded = { ...span, startedAt: Math.floor(span.endedAt - span.busyMs) };
    if (isQuick) this.#open.set(runner, recorded);
    else this.#complete(runner, recorded);
  }

  completeAll(): void {
    for (const [runner, sum] of this.#open) this.#complete(runner, sum);
  }

  #complete(runner: string, span: RecordedSpan): void {
    this.#open.delete(runner);
    this.#onComplete({ ...span, busyMs: Math.round(1000 * span.busyMs) / 1000 });
  }
}

function addTo(sum: RecordedSpan, span: Span): void {
  sum.endedAt = span.endedAt;
  sum.busyMs += span.busyMs;
  if (span.waitedMs) sum.waitedMs = (sum.waitedMs ?? 0) + span.waitedMs;
  sum.tasks += span.tasks;
  sum.failures += span.failures;
  sum.taskName = undefined;
  sum.peakBytes = Math.max(sum.peakBytes ?? 0, span.peakBytes ?? 0) || undefined;
}
