// Which workers know of what. Both sides keep the link, so that either can end without a search for the other.
import type { ToWorker } from "../../protocol/messages.js";
import type { Audience, State, WorkerState } from "./state.js";

/** Whether the worker is new to it. */
export function admit(audience: Audience, worker: WorkerState): boolean {
  if (audience.has(worker)) return false;
  audience.add(worker);
  worker.audiences.add(audience);
  return true;
}

export function disband(state: State, audience: Audience | undefined, farewell: ToWorker): void {
  if (audience === undefined) return;
  for (const worker of audience) {
    worker.audiences.delete(audience);
    state.instructions.tellWorker(worker.id, farewell);
  }
}
