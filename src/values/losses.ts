// What a value can lose on its way, and the words with which the driver warns of it.
import type { Lineage } from "./lineage.js";

export interface Loss {
  /** The driver warns once for each key. */
  key: string;
  /** What happens, and the way out. It can follow "In `args[0]`, ". */
  text: string;
}

export type LossListener = (loss: Loss) => void;

const MOST_MEMBERS_NAMED = 4;
const KEEP_CLASSES = "set the task option `keepClasses: true`";

const lossesByLineage = new WeakMap<Lineage, Loss | undefined>();

/** Undefined if the instance has nothing to lose. */
export function lossOfClass(lineage: Lineage, isError: boolean): Loss | undefined {
  if (!lossesByLineage.has(lineage)) {
    const names = lineage.members.map(String);
    // An error keeps what its getters give, and what it inherits under these names.
    const kept = isError ? [...lineage.getters, "name", "message", "code", "toString"] : [];
    const lost = names.filter((name) => !kept.includes(name) && !(isError && name.startsWith("Symbol(")));
    lossesByLineage.set(lineage, lost.length > 0 ? describeLostMembers(lineage.className, lost) : undefined);
  }
  return lossesByLineage.get(lineage);
}

function describeLostMembers(className: string, members: string[]): Loss {
  const subject = className ? `an instance of ${className}` : "an object with a prototype of its own";
  const more = members.length > MOST_MEMBERS_NAMED ? ` and ${members.length - MOST_MEMBERS_NAMED} more` : "";
  const list = members.slice(0, MOST_MEMBERS_NAMED).join(", ") + more;
  return {
    // The driver and each runner have their own copy of a class, and all must give it the same key.
    key: `class ${className}: ${list}`,
    text: `${subject} arrives as plain data, without its methods and getters (${list}). To keep its class, ${KEEP_CLASSES}.`,
  };
}

export function lossOfAccessor(key: string): Loss {
  const text = `the getter or setter \`${key}\` is not sent, so the copy does not follow changes. To keep it, ${KEEP_CLASSES}.`;
  return { key: "accessor", text };
}

export function lossOfSymbolKey(key: symbol): Loss {
  return {
    key: "symbol key",
    text: `the property [${String(key)}] is left out. Use a string key, or ${KEEP_CLASSES}.`,
  };
}

export function lossOfMember(path: string, reason: string): Loss {
  return { key: "member", text: `\`${path}\` is left out, because ${reason}` };
}

export const LOSS_OF_PROXY: Loss = {
  key: "Proxy",
  text: "a Proxy arrives as a copy of the properties that it lists, without its traps. Send the data that is behind it.",
};

export const LOSS_OF_SHARED_MEMORY: Loss = {
  key: "SharedArrayBuffer",
  text:
    "the memory of a SharedArrayBuffer is copied, so neither side sees what the other writes to it. " +
    "Return what a task computes. If a copy is what you want, send `array.slice()`.",
};
