// Files and shared values live while something refers to them.
import { forEachReference, isStored, type Argument } from "../../values/types.js";
import { disband } from "./known-by.js";
import { ProtocolError, type ClientState, type State } from "./state.js";

/** Throws unless `client` may refer to all that `argument` does. */
export function checkReferences(client: ClientState, argument: Argument): void {
  if (typeof argument !== "object") return;
  forEachReference(argument, (reference) => {
    if (!isStored(reference) && !client.shared.has(reference.shared))
      throw new ProtocolError("an unknown shared value");
  });
}

export function retain(state: State, client: ClientState, argument: Argument): void {
  if (typeof argument !== "object") return;
  forEachReference(argument, (reference) => {
    const held = isStored(reference) ? state.files.get(reference.file) : client.shared.get(reference.shared);
    if (held !== undefined) held.references++;
    else if (isStored(reference)) state.files.set(reference.file, { references: 1 });
  });
}

export function release(state: State, client: ClientState, argument: Argument): void {
  if (typeof argument !== "object" || state.files.size + client.shared.size === 0) return;
  forEachReference(argument, (reference) => {
    if (isStored(reference)) releaseFile(state, reference.file);
    else releaseShared(state, client, reference.shared);
  });
}

/** Deletes the files of an outcome that nobody wants. */
export function discard(state: State, outcome: Argument): void {
  forEachReference(outcome, (reference) => {
    if (isStored(reference) && !state.files.has(reference.file)) state.instructions.filesToDelete.push(reference.file);
  });
}

function releaseFile(state: State, file: string): void {
  const stored = state.files.get(file)!;
  if (--stored.references > 0) return;
  state.files.delete(file);
  state.instructions.filesToDelete.push(file);
  disband(state, stored.copiedBy, { type: "discard", file });
}

function releaseShared(state: State, client: ClientState, id: number): void {
  const shared = client.shared.get(id)!;
  if (--shared.references > 0) return;
  client.shared.delete(id);
  disband(state, shared.knownBy, { type: "release", client: client.id, shared: id });
  release(state, client, shared.value);
}
