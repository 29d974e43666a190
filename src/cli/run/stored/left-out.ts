// A rerun leaves out the items that have succeeded. The checkpoint and the cache judge an item by the items before it
// too, so this makes up for those that they will not see.
import { createHash } from "node:crypto";
import { TakenOutputs } from "../../../client/pipeline/taken-outputs.js";
import { BatchpoolError } from "../../../common/errors.js";
import { absolutePath } from "../../../common/paths.js";
import { commandsOfLine, type RunCommand } from "../commands.js";
import type { RunFlags } from "../flags.js";
import type { RunItem, TemplateSpec } from "../forms/template.js";
import { usesCache } from "../settings.js";
import type { UnfinishedItems } from "./unfinished.js";

/** As many as a number holds exactly. Commands whose hashes collide are compared in full afterwards. */
const HASH_BYTES = 6;

type ReadCommands = () => AsyncIterable<[command: RunCommand, hasSucceeded: boolean]>;

/** The unfinished items, as the rerun must take them. Call this in the run's working directory. */
export async function itemsOfRerun(
  unfinished: UnfinishedItems,
  template: TemplateSpec,
  flags: RunFlags,
): Promise<AsyncIterable<RunItem>> {
  const { stored, size, readAll, hasSucceeded } = unfinished;
  const skipsSavedResults = flags.checkpoint !== undefined || usesCache(flags);
  if (!skipsSavedResults || size === stored) return unfinished.items;

  const readCommands: ReadCommands = async function* () {
    const commands = commandsOfLine({ template, size: stored, items: readAll() }, flags, {
      whenReady: () => undefined,
    });
    let index = 0;
    for await (const command of commands) yield [command, hasSucceeded(index++)];
  };
  if (flags.outputs) await refuseOverwriting(readCommands);
  return withReplicatesNumbered(readCommands, await findRepeatedHashes(readCommands, stored));
}

/** The first run refuses such an item because of an earlier one. Left by itself, it would be run. */
async function refuseOverwriting(readCommands: ReadCommands): Promise<void> {
  const made = new TakenOutputs();
  for await (const [{ text, outputs }, hasSucceeded] of readCommands()) {
    for (const path of outputs) {
      if (hasSucceeded) made.add(absolutePath(path));
      else if (made.overlaps(absolutePath(path))) throw wouldOverwrite(text, path);
    }
  }
}

function wouldOverwrite(item: string, path: string): BatchpoolError {
  const message =
    `The item ${item} would overwrite ${path}, where an earlier item has made its output. ` +
    "Give each item outputs of its own, in a new `batchpool run`.";
  return new BatchpoolError("INVALID_OPTION", message);
}

/** A set of the commands themselves would take too much memory for a million of them. */
async function findRepeatedHashes(readCommands: ReadCommands, count: number): Promise<Set<number>> {
  const hashes = new Float64Array(count);
  let index = 0;
  for await (const [command] of readCommands()) hashes[index++] = hashOf(identityOf(command));
  hashes.sort();
  return new Set(hashes.filter((hash, at) => hash === hashes[at - 1]));
}

async function* withReplicatesNumbered(readCommands: ReadCommands, repeated: Set<number>): AsyncGenerator<RunItem> {
  const counts = new Map<string, number>();
  for await (const [command, hasSucceeded] of readCommands()) {
    const identity = identityOf(command);
    const earlier = repeated.has(hashOf(identity)) ? (counts.get(identity) ?? 0) : undefined;
    if (earlier !== undefined) counts.set(identity, earlier + 1);
    // In a rerun of a rerun, an item has its number already.
    if (!hasSucceeded) yield { ...command.item, replicate: command.item.replicate ?? earlier };
  }
}

function identityOf({ line, inputs }: RunCommand): string {
  return JSON.stringify([line, inputs]);
}

function hashOf(text: string): number {
  return createHash("sha256").update(text).digest().readUIntBE(0, HASH_BYTES);
}
