// The tasks of `map` and `stream`: each item is the first argument of the group's function.
import { restoreFunction } from "../../functions/restore/restore.js";
import type { GroupDefinition } from "../../protocol/messages.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";

export async function loadMap(group: GroupDefinition, decoder: ArgumentDecoder): Promise<TaskCall> {
  const otherArgs = decoder.decode(group.args) as unknown[];
  const fn = await restoreFunction(decoder.decode(group.fn));
  const call = (item: unknown): unknown => fn(item, ...otherArgs);
  return (item) => decoder.callWith(item, call);
}
