// Warns where a function relies on something that the driver has put in the global object, and a runner lacks.
import { isNativeSource, sourceOf } from "../source.js";
import { isStandardGlobal } from "./known-values.js";
import type { Packer } from "./packer.js";
import { type ValuePath, variablePath } from "./path.js";
import { type VariableUse } from "./syntax.js";

const natives = new WeakSet<object>();

/** `name` is a free variable that means the standard global. */
export function checkGlobal(name: string, use: VariableUse, parent: ValuePath, packer: Packer): void {
  const path = variablePath(parent, name);
  const isAssigned = (key: string): boolean =>
    use.changes.some(({ kind, path }) => kind === "assign" && path[0] === key);
  const members = [...(use.members ?? [])].filter((key) => !isAssigned(key));
  if (name === "eval") {
    const what = "cannot reach the variables around the function there";
    packer.warn(path, what, "Pass those variables as arguments, and use `new Function` instead.");
  } else if (name === "globalThis" || name === "global") {
    for (const key of members.filter((key) => Object.hasOwn(globalThis, key) && !isStandardGlobal(key))) {
      packer.warn({ parent: path, key }, "only the driver has", `Write \`${key}\` by itself, and it is sent.`);
    }
  } else if (name === "Math") {
    for (const key of members.filter((key) => isReplaced(Reflect.get(Math, key)))) {
      packer.warn({ parent: path, key }, "the driver has replaced", "Replace it inside the task too.");
    }
  }
}

export function hasReplacedMath(): boolean {
  return Object.getOwnPropertyNames(Math).some((key) => isReplaced(Reflect.get(Math, key)));
}

function isReplaced(member: unknown): boolean {
  if (typeof member !== "function" || natives.has(member)) return false;
  if (!isNativeSource(sourceOf(member))) return true;
  natives.add(member);
  return false;
}
