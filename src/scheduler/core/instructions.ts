import type { Settled, ToClient, ToWorker } from "../../protocol/messages.js";
import type { LeaveReason, Shortage, Span, TaskRun, WorkerView } from "../../protocol/views.js";
import { LIST_BYTES } from "../../values/limits.js";
import { inlineBytes, type Outcome } from "../../values/types.js";

/** What the scheduler wants sent and done. The server carries it out. */
export class SchedulerInstructions {
  readonly toWorkers = new Map<number, ToWorker[]>();
  readonly toClients = new Map<number, ToClient[]>();
  readonly filesToDelete: string[] = [];
  readonly joined: WorkerView[] = [];
  readonly left: { id: number; view: WorkerView; reason: LeaveReason }[] = [];
  readonly spans: Span[] = [];
  readonly shortages: Shortage[] = [];
  /** Tasks are waiting in a new queue, or after a change of pools or workers. The scaling policy should look soon. */
  hasNewDemand = false;

  /** The latest message to a client, if more outcomes can be added to it. */
  #open?: { client: number; message: Settled; bytes: number };

  tellWorker(worker: number, message: ToWorker): void {
    append(this.toWorkers, worker, message);
  }

  tellClient(client: number, message: ToClient): void {
    this.#open = undefined;
    append(this.toClients, client, message);
  }

  /** Takes out those of the messages to a client for which `isWanted` holds, and returns them. */
  withdraw(client: number, isWanted: (message: ToClient) => boolean): ToClient[] {
    const messages = this.toClients.get(client) ?? [];
    const rest = messages.filter((message) => !isWanted(message));
    this.#open = undefined;
    if (rest.length > 0) this.toClients.set(client, rest);
    else this.toClients.delete(client);
    return messages.filter(isWanted);
  }

  /** Outcomes of one group that follow one another share a message, if they have the same `run`. */
  deliverOutcome(client: number, group: number, index: number, outcome: Outcome, run: TaskRun | undefined): void {
    let open = this.#open;
    if (
      open?.client !== client ||
      open.message.group !== group ||
      open.message.run !== run ||
      open.bytes > LIST_BYTES
    ) {
      open = { client, message: { type: "settled", group, indices: [], outcomes: [], run }, bytes: 0 };
      this.tellClient(client, open.message);
      this.#open = open;
    }
    open.message.indices.push(index);
    open.message.outcomes.push(outcome);
    open.bytes += inlineBytes(outcome);
  }
}

function append<Message>(lists: Map<number, Message[]>, peer: number, message: Message): void {
  const list = lists.get(peer);
  if (list === undefined) lists.set(peer, [message]);
  else list.push(message);
}
