// Calls a task's function with its decoded item.
import { pathToFileURL } from "node:url";
import { programPath } from "../common/package.js";
import type { captureResult } from "../functions/capture/capture-result.main.js";
import type { KnownClasses } from "../functions/payload.js";
import type { GroupDefinition } from "../protocol/messages.js";
import { KeptValue, needsKeeping } from "../values/codec.js";
import type { Argument } from "../values/types.js";
import { canDecodeAtOnce, type ArgumentDecoder } from "./arguments.js";

/**
 * Gives what `call` returns for the decoded item, or a promise of that. `classes` gives a new map of the classes that
 * the task's function has. It is called only if the item or the result may keep its classes.
 */
export type Caller = (item: Argument, call: (decoded: unknown) => unknown, classes: () => KnownClasses) => unknown;

/** For tasks whose results keep no classes. An argument may still do so, if it comes from a client that keeps them. */
export function plainCaller(decoder: ArgumentDecoder): Caller {
  return (item, call, classes) => {
    if (canDecodeAtOnce(item)) return call(decoder.decode(item));
    return decoder.decodeAsync(item, classes()).then(({ value }) => call(value));
  };
}

export async function callerFor({ settings }: GroupDefinition, decoder: ArgumentDecoder): Promise<Caller> {
  if (!settings.keepClasses) return plainCaller(decoder);
  const url = pathToFileURL(programPath("capture-result.js")).href;
  const packer = (await import(url)) as { captureResult: typeof captureResult };
  return async (item, call, classesOfFunction) => {
    const classes = classesOfFunction();
    const { value } = await decoder.decodeAsync(item, classes);
    const result = await call(value);
    return needsKeeping(result) ? new KeptValue(packer.captureResult(result, classes)) : result;
  };
}
