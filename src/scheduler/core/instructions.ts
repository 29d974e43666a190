import { LIST_BYTES } from "../../values/limits.js";
import type { Settled, ToClient, ToWorker } from "../../protocol/messages.js";
import { inlineBytes, type Outcome } from "../../values/types.js";
import type { LeaveReason, Span, TaskFailure, WorkerView } from "../../protocol/views.js";

/** What the scheduler wants sent and done. The server carries it out. */
export class Instructions {
  readonly toWorkers = new Map<number, ToWorker[]>();
  readonly toClients = new Map<number, ToClient[]>();
  readonly filesToDelete: string[] = [];
  readonly joined: WorkerView[] = [];
  readonly left: { id: number; view: WorkerView; reason: LeaveReason }[] = [];
  readonly spans: Span[] = [];
  readonly failures: TaskFailure[] = [];
  /** A new kind of task is waiting for room. */
  hasNewDemand = false;

  private settled?: Settled;
  private settledClient = 0;
  private settledBytes = 0;

  tellWorker(worker: number, message: ToWorker): void {
    append(this.toWorkers, worker, message);
  }

  tellClient(client: number, message: ToClient): void {
    this.settled = undefined;
    append(this.toClients, client, message);
  }

  /** Outcomes that follow one another share a message. */
  deliver(client: number, group: number, index: number, outcome: Outcome): void {
    if (this.settled?.group !== group || this.settledClient !== client || this.settledBytes > LIST_BYTES) {
      const settled: Settled = { type: "settled", group, indices: [], outcomes: [] };
      this.tellClient(client, settled);
      this.settled = settled;
      this.settledClient = client;
      this.settledBytes = 0;
    }
    this.settled.indices.push(index);
    this.settled.outcomes.push(outcome);
    this.settledBytes += inlineBytes(outcome);
  }
}

function append<Message>(lists: Map<number, Message[]>, peer: number, message: Message): void {
  const list = lists.get(peer);
  if (list === undefined) lists.set(peer, [message]);
  else list.push(message);
}
