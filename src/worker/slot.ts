import type { Batch, Report } from "../protocol/messages.js";
import { LazyTimer } from "./lazy-timer.js";
import { BatchRun, type AttemptHost, type AttemptListener, type KnownClient } from "./batch-run.js";

export interface SlotHost extends AttemptHost {
  /** `isUrgent`: the slot has nothing to do until the scheduler answers. */
  report(report: Report, isUrgent: boolean): void;
}

/** One of a worker's `processes`. It runs its batches in order, and keeps none waiting behind a long task. */
export class Slot implements AttemptListener {
  private attempt?: BatchRun;
  private waiting: { batch: Batch; client: KnownClient }[] = [];
  private readonly budget = new LazyTimer();
  private uploads = Promise.resolve();

  constructor(private readonly host: SlotHost) {}

  add(batch: Batch, client: KnownClient): void {
    if (this.attempt?.isStalled) return this.giveBack(batch, true);
    this.waiting.push({ batch, client });
    if (this.attempt === undefined) this.startNext();
  }

  cancel(id: number, position: number | undefined): void {
    if (this.attempt?.batch.batch === id) return this.attempt.cancel(position);
    const at = this.waiting.findIndex(({ batch }) => batch.batch === id);
    if (at >= 0) this.giveBack(this.waiting.splice(at, 1)[0]!.batch, false);
  }

  recall(): void {
    for (const { batch } of this.waiting.splice(0)) this.giveBack(batch, false);
    this.attempt?.cutShort();
  }

  stop(shouldSalvage: boolean): void {
    if (shouldSalvage) this.attempt?.salvage();
    else this.attempt?.abandon();
  }

  onStall(): void {
    for (const { batch } of this.waiting.splice(0)) this.giveBack(batch, true);
  }

  onReport(report: Report, isLast: boolean): void {
    const { copies } = this.host;
    const isUrgent = this.waiting.length === 0 || report.busyMs === undefined || report.busyMs < 10;
    if (copies === undefined) {
      this.host.report(report, isUrgent);
    } else {
      this.uploads = this.uploads.then(async () => {
        this.host.report({ ...report, outcomes: await copies.upload(report.outcomes) }, isUrgent);
      });
    }
    if (isLast) this.startNext();
  }

  private giveBack({ batch }: Batch, isStalled: boolean): void {
    this.host.report({ type: "report", batch, from: 0, outcomes: [], returnFrom: 0, isStalled }, true);
  }

  private startNext(): void {
    const next = this.waiting.shift();
    this.attempt = next && new BatchRun(next.batch, next.client, this.host, this, this.budget);
    this.attempt?.start();
  }
}
