// Closures made in a loop have the same code, and differ only in their variables. So a closure's payload is split in
// two: the template, which is sent once for all of them, and the bindings, which are sent with each task.
import { type FunctionPart, isFromModule, type Part, type Payload, type ValueTable } from "./payload.js";

export interface ClosureTemplate extends Omit<Payload, keyof ValueTable> {
  /** The code and the imports of the payload's parts, at the indices of those parts. */
  sharedParts: Partial<Part>[];
}

export interface ClosureBindings extends Omit<ValueTable, "parts"> {
  /** For each part of the payload, the fields that the template lacks. */
  parts: Partial<Part>[];
}

/** The template and the bindings, or undefined if the payload is all code and imports, and so has no bindings. */
export function separate(payload: Payload): [ClosureTemplate, ClosureBindings] | undefined {
  const { parts, locks, originals, identities, ...rest } = payload;
  // A function that can reach itself needs bindings, which is how a runner knows to keep tasks from sharing it.
  if (parts.every(isAllShared) && !parts.some(canChangeItself) && !locks && !originals) return undefined;
  const halves = parts.map(splitPart);
  const sharedParts = halves.map(({ shared }) => shared);
  // Empty entries at the end are dropped, so that closures over lists of different lengths have the same template.
  sharedParts.length = sharedParts.findLastIndex(({ kind }) => kind !== undefined) + 1;
  const bindings: ClosureBindings = { parts: halves.map(({ own }) => own) };
  if (locks) bindings.locks = locks;
  if (originals) bindings.originals = originals;
  if (identities) bindings.identities = identities;
  return [{ ...rest, sharedParts }, bindings];
}

/** The values of the payload that `separate` was given. */
export function combine({ sharedParts }: ClosureTemplate, bindings: ClosureBindings): ValueTable {
  return { ...bindings, parts: bindings.parts.map((own, index) => ({ ...sharedParts[index], ...own }) as Part) };
}

function canChangeItself(part: Part): boolean {
  return part.kind === "function" && part.code.usesItself === true;
}

function splitPart(part: Part): { shared: Partial<Part>; own: Partial<Part> } {
  if (isAllShared(part)) return { shared: part, own: {} };
  if (part.kind !== "function") return { shared: {}, own: part };
  const { kind, name, code, ...own } = part;
  return { shared: { kind, name, code }, own };
}

function isAllShared(part: Part): boolean {
  return part.kind === "function" ? isOnlyCode(part) : isFromModule(part);
}

function isOnlyCode({ variables, properties, self, parent, prototype }: FunctionPart): boolean {
  if (variables.length > 0 || properties.length > 0) return false;
  return self === undefined && parent === undefined && prototype === undefined;
}
