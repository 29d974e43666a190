// Stands for src/worker/slot.ts.
import type { Batch, Report } from "../../../src/protocol/messages.js";
import { checkRunning } from "../checks/worker.js";
import { Attempt } from "./attempt.js";
import type { ClientState, Shift } from "./worker.js";

export class Slot {
  attempt?: Attempt;
  private readonly waiting: [Batch, ClientState][] = [];

  constructor(readonly shift: Shift) {}

  add(batch: Batch, client: ClientState): void {
    if (this.attempt?.isStalled) return this.giveBack(batch, true);
    this.waiting.push([batch, client]);
    if (this.attempt === undefined) this.startNext();
  }

  cancel(id: number, position: number | undefined): void {
    if (this.attempt?.batch.batch === id) return this.attempt.cancel(position);
    const at = this.waiting.findIndex(([batch]) => batch.batch === id);
    if (at >= 0) this.giveBack(this.waiting.splice(at, 1)[0]![0], false);
  }

  recall(): void {
    this.shift.world.seen.add("lane recalled");
    for (const [batch] of this.waiting.splice(0)) this.giveBack(batch, false);
    this.attempt?.cutShort();
  }

  onStall(): void {
    for (const [batch] of this.waiting.splice(0)) this.giveBack(batch, true);
  }

  onFinished(report: Report): void {
    this.shift.report(report);
    this.startNext();
  }

  private giveBack({ batch }: Batch, isStalled: boolean): void {
    this.shift.world.seen.add("batch given back");
    this.shift.report({ type: "report", batch, from: 0, outcomes: [], returnFrom: 0, isStalled });
  }

  private startNext(): void {
    const next = this.waiting.shift();
    this.attempt = next && new Attempt(...next, this);
    checkRunning(this.shift);
  }
}
