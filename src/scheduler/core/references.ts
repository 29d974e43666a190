// Files and shared values are kept while something refers to them. Workers that were sent one are told when it goes.
import type { GroupDefinition, ToWorker } from "../../protocol/messages.js";
import { forEachReference, isStored, type Argument } from "../../values/types.js";
import { ProtocolError, type ClientState, type KnownBy, type SchedulerState, type WorkerState } from "./state.js";

/** All in a definition that may refer to a file or a shared value. */
export function valuesOfGroup({ fn, args, modules }: GroupDefinition): Argument {
  return [fn, args, modules?.snapshot];
}

/** Throws if `argument` refers to a shared value that the client does not have. */
export function checkReferences(client: ClientState, argument: Argument): void {
  forEachReference(argument, (reference) => {
    if (!isStored(reference) && !client.shared.has(reference.shared)) {
      throw new ProtocolError("an unknown shared value");
    }
  });
}

export function retainReferences(state: SchedulerState, client: ClientState, argument: Argument): void {
  if (typeof argument !== "object") return;
  forEachReference(argument, (reference) => {
    const counted = isStored(reference) ? state.files.get(reference.file) : client.shared.get(reference.shared);
    if (counted !== undefined) counted.references++;
    else if (isStored(reference)) state.files.set(reference.file, { references: 1 });
  });
}

export function releaseReferences(state: SchedulerState, client: ClientState, argument: Argument): void {
  if (typeof argument !== "object" || state.files.size + client.shared.size === 0) return;
  forEachReference(argument, (reference) => {
    if (isStored(reference)) releaseFile(state, reference.file);
    else releaseSharedValue(state, client, reference.shared);
  });
}

/** Deletes the files of an outcome that nobody wants, unless an earlier copy of its report has put them to use. */
export function discardOutcome(state: SchedulerState, outcome: Argument): void {
  forEachReference(outcome, (reference) => {
    if (isStored(reference) && !state.files.has(reference.file)) state.instructions.filesToDelete.push(reference.file);
  });
}

function releaseFile(state: SchedulerState, file: string): void {
  const stored = state.files.get(file)!;
  stored.references--;
  if (stored.references > 0) return;
  state.files.delete(file);
  state.instructions.filesToDelete.push(file);
  tellAllToForget(state, stored.knownBy, { type: "discard", file });
}

function releaseSharedValue(state: SchedulerState, client: ClientState, id: number): void {
  const shared = client.shared.get(id)!;
  shared.references--;
  if (shared.references > 0) return;
  client.shared.delete(id);
  tellAllToForget(state, shared.knownBy, { type: "release", client: client.id, shared: id });
  releaseReferences(state, client, shared.value);
}

export function markKnown(knownBy: KnownBy, worker: WorkerState): void {
  knownBy.add(worker);
  worker.knows.add(knownBy);
}

/** Sends `message` to the workers that know of something which has ended. */
export function tellAllToForget(state: SchedulerState, knownBy: KnownBy | undefined, message: ToWorker): void {
  if (knownBy === undefined) return;
  for (const worker of knownBy) {
    worker.knows.delete(knownBy);
    state.instructions.tellWorker(worker.id, message);
  }
}
