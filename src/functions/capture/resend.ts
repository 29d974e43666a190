// A recursive task mostly submits the very function that its runner has been sent. If nothing about that can have changed,
// it is sent on as it came. That spares each runner the parser and the inspector, which are a third of its start-up.
import { inheritance } from "../inheritance.js";
import type { FunctionPart, Part } from "../payload.js";
import { hasReplacedMath } from "./globals.js";
import { isStandardGlobal } from "./known-values.js";
import { isInProject } from "./loaded-code.js";

/** Undefined if the function has to be captured in the usual way. */
export function partsToResend(fn: object): [FunctionPart, ...Part[]] | undefined {
  const task = inheritance?.statelessTasks.get(fn);
  if (task === undefined) return undefined;
  const { parts, locks, originals, identities } = task.table;
  if (locks || originals || identities || parts[0]?.kind !== "function" || !parts.every(isFixed)) return undefined;
  // A capture sends the globals that a task has added, and warns of those that it has replaced.
  const areGlobalsAsNew = Object.keys(globalThis).every(isStandardGlobal) && !hasReplacedMath();
  return areGlobalsAsNew && task.isAsBuilt() ? (parts as [FunctionPart, ...Part[]]) : undefined;
}

/** A task may have changed the state of one of the project's modules, which only a capture warns of. */
function isFixed(part: Part): boolean {
  if (part.kind === "import") return !isInProject(part);
  return part.kind === "function" && part.prototype === undefined && part.parent === undefined;
}
