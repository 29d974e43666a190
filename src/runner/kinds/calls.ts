// The tasks of `submit` that share one function: each item is a whole list of arguments.
import type { KnownClasses } from "../../functions/payload.js";
import { classesOf, restoreFunction } from "../../functions/restore/restore.js";
import type { GroupDefinition } from "../../protocol/messages.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";
import { callerFor } from "../caller.js";

export async function loadCalls(group: GroupDefinition, decoder: ArgumentDecoder): Promise<TaskCall> {
  const fn = await restoreFunction(decoder.decode(group.fn));
  const call = (args: unknown): unknown => fn(...(args as unknown[]));
  const classes = (): KnownClasses => classesOf(fn);
  const callWith = await callerFor(group, decoder);
  return (item) => callWith(item, call, classes);
}
