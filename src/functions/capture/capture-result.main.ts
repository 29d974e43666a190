// Packs a task's result with its classes. A runner imports this only for `keepClasses`, because it brings the parsers.
import { codeOf } from "../../common/errors.js";
import { isFromModule, type KeptContents, type KnownClasses } from "../payload.js";
import { leavingOut } from "./capture-value.js";
import { packPayload } from "./capture.js";
import { hasInspector, internalsOf, type AnyFunction } from "./inspector.js";
import type { Warning } from "./path.js";
import { scriptWithId } from "./scripts.js";

/** This module is loaded before any task can change directory. */
const START_DIRECTORY = process.cwd();

/** `classes` came from the driver, with the task's function and arguments. The payload only names those. */
export function captureResult(result: object | symbol, classes: KnownClasses): KeptContents {
  try {
    return captureWithout(result, classes);
  } catch (error) {
    // A symbol that is private to a class's module is found only through the import of that class.
    const copies = [...classes].filter(([, value]) => !isFromFile(value));
    if (codeOf(error) !== "NOT_SERIALIZABLE" || copies.length === classes.size) throw error;
    return captureWithout(result, new Map(copies));
  }
}

function captureWithout(result: object | symbol, classes: KnownClasses): KeptContents {
  const identities = new Map([...classes].map(([identity, value]) => [value, identity]));
  const warnings: Warning[] = [];
  const payload = packPayload(
    result,
    { key: "the result", isValue: true },
    {
      ...leavingOut((value) => identities.has(value)),
      identityOf: (value) => identities.get(value),
      warn: (warning) => warnings.push(warning),
    },
  );
  // The driver loads these modules as it would any of its own.
  if (payload.parts.some(isFromModule)) payload.loading = { driverFiles: [], watchImports: false };
  return { payload, warnings, directory: START_DIRECTORY };
}

function isFromFile(value: unknown): boolean {
  const location =
    typeof value === "function" && hasInspector() ? internalsOf(value as AnyFunction).location : undefined;
  return location !== undefined && scriptWithId(location.scriptId)?.file !== undefined;
}
