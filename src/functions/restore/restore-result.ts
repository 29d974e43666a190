// Rebuilds in the driver a result that keeps its classes.
import { fileURLToPath } from "node:url";
import { messageOf } from "../../common/errors.js";
import { notifyOnce } from "../../common/notify.js";
import { notSerializable } from "../../values/check.js";
import type { ImportPart, KeptContents, KnownClasses, Payload } from "../payload.js";
import { valueAtPath } from "./builder.js";
import { restoreValue } from "./restore.js";

interface VitestState {
  evaluatedModules?: { getModulesByFile(file: string): Set<{ exports?: unknown }> | undefined };
}

/** `classes` has those that went to the runner. Any other is imported, or compiled from the source that came back. */
export async function restoreResult(
  { payload, warnings = [] }: KeptContents,
  classes: KnownClasses,
): Promise<{ value: unknown }> {
  for (const { topic, message } of warnings) notifyOnce(topic, message);
  const known = new Map(classes);
  try {
    return await restoreValue(withVitestsModules(payload, known), known);
  } catch (error) {
    const reason = `the driver cannot rebuild its class (${messageOf(error)}). Return plain data instead.`;
    throw notSerializable("the result", reason, error);
  }
}

/** vitest evaluates the project's modules itself, so an import would give a second copy of their classes. */
function withVitestsModules(payload: Payload, known: KnownClasses): Payload {
  const modules = (Reflect.get(globalThis, "__vitest_worker__") as VitestState | undefined)?.evaluatedModules;
  if (!modules) return payload;
  const exported = ({ module: { specifier }, path }: ImportPart): unknown => {
    const [evaluated] = (specifier.startsWith("file:") && modules.getModulesByFile(fileURLToPath(specifier))) || [];
    return valueAtPath(evaluated?.exports, path);
  };
  const parts = [...payload.parts];
  const identities = [...(payload.identities ?? [])];
  for (const [index, part] of payload.parts.entries()) {
    const value = part.kind === "import" ? exported(part) : undefined;
    if (typeof value !== "function") continue;
    // The driver's own numbers are positive.
    const identity = -1 - index;
    parts[index] = { kind: "known", name: value.name };
    identities.push({ part: index, identity });
    known.set(identity, value);
  }
  return { ...payload, parts, identities };
}
