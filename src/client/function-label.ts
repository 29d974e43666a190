import { sourceWithId } from "../functions/capture/syntax.js";
import type { GroupDefinition } from "../protocol/messages.js";

const MAX_SOURCE_CHARACTERS = 48;
const KEY_CHARACTERS = 4;

/** Tells inline functions apart by the start of their source. Undefined for one that has a name. */
export function labelOf({ name, key }: Pick<GroupDefinition, "name" | "key">): string | undefined {
  if (name !== "anonymous") return undefined;
  const source = (sourceWithId(key) ?? name).replaceAll(/\s+/g, " ");
  if (source !== name && source.length <= MAX_SOURCE_CHARACTERS) return source;
  // Two functions may start alike.
  return `${source.slice(0, MAX_SOURCE_CHARACTERS)}... #${key.slice(0, KEY_CHARACTERS)}`;
}
