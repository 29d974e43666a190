// Defining groups. A script that gives each task options of its own makes a group for each, so they are kept small.
import type { GroupDefinition } from "../../protocol/messages.js";
import type { Need } from "../../protocol/resources.js";
import { isSameValue } from "../../values/types.js";
import { Estimate } from "./estimate.js";
import { checkReferences, retain } from "./references.js";
import { ProtocolError, type ClientState, type Group, type State } from "./state.js";
import { MAX_ESTIMATES } from "./tuning.js";

export function defineGroup(state: State, client: ClientState, definition: GroupDefinition): void {
  if (client.groups.has(definition.group)) throw new ProtocolError("a group that exists");
  checkReferences(client, definition.args);
  retain(state, client, [definition.fn, definition.args]);
  const group: Group = {
    client,
    definition,
    needKey: keyOf(definition.settings.need),
    estimate: estimateFor(client, definition.key),
    tasks: new Map(),
    nextIndex: 0,
    queue: undefined,
    knownBy: undefined,
  };
  const latest = client.latestGroups.get(definition.key);
  if (latest !== undefined) shareWith(latest, group);
  client.latestGroups.set(definition.key, group);
  client.groups.set(definition.group, group);
}

export function removeGroup(group: Group): void {
  const { client, definition } = group;
  client.groups.delete(definition.group);
  if (client.latestGroups.get(definition.key) === group) client.latestGroups.delete(definition.key);
}

/** Drops the group's copies of what an earlier group of its function holds, its code above all. */
function shareWith({ definition: earlier, needKey }: Group, group: Group): void {
  const { definition } = group;
  definition.key = earlier.key;
  if (isSameValue(definition.fn, earlier.fn)) definition.fn = earlier.fn;
  if (group.needKey !== needKey) return;
  group.needKey = needKey;
  definition.settings.need = earlier.settings.need;
}

function keyOf({ cores, memoryBytes, gpus, resources }: Need): string {
  return JSON.stringify([cores, memoryBytes, gpus, Object.entries(resources).sort()]);
}

function estimateFor({ estimates }: ClientState, key: string): Estimate {
  const estimate = estimates.get(key) ?? new Estimate();
  // Set anew, so that the first key is the one unused for longest.
  estimates.delete(key);
  estimates.set(key, estimate);
  if (estimates.size > MAX_ESTIMATES) estimates.delete(estimates.keys().next().value!);
  return estimate;
}
