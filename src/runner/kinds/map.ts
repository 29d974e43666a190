// The tasks of `map` and `stream`: each item is the first argument of the group's function.
import type { KnownClasses } from "../../functions/payload.js";
import { classesOf, restoreFunction } from "../../functions/restore/restore.js";
import type { GroupDefinition } from "../../protocol/messages.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";
import { callerFor } from "../caller.js";

export async function loadMap(group: GroupDefinition, decoder: ArgumentDecoder): Promise<TaskCall> {
  const fn = await restoreFunction(decoder.decode(group.fn));
  const ofGroup = classesOf(fn);
  const otherArgs = (await decoder.decodeAsync(group.args, ofGroup)).value as unknown[];
  const call = (item: unknown): unknown => fn(item, ...otherArgs);
  const classes = (): KnownClasses => new Map(ofGroup);
  const callWith = await callerFor(group, decoder);
  return (item) => callWith(item, call, classes);
}
