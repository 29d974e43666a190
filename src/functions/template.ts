// Closures made in a loop differ only in their variables. Their outline travels once, and each brings its own contents.
import type { Part, Payload } from "./payload.js";

/** The code and the imports of a payload, at the indices of its parts. */
export interface ClosureTemplate extends Omit<Payload, "parts"> {
  outlined: Partial<Part>[];
}

/** What is left of each part. */
export type ClosureBindings = Partial<Part>[];

/** Gives nothing for a function that has no contents. */
export function separate({ parts, ...rest }: Payload): [ClosureTemplate, ClosureBindings] | undefined {
  if (parts.every(isOutlinedWhole)) return undefined;
  const halves = parts.map(halve);
  const outlined = halves.map(([shared]) => shared);
  // So that closures over lists of different lengths have one outline.
  while (outlined.length > 0 && outlined.at(-1)!.kind === undefined) outlined.pop();
  return [{ ...rest, outlined }, halves.map(([, own]) => own)];
}

export function combine({ outlined }: ClosureTemplate, contents: ClosureBindings): Part[] {
  return contents.map((own, index) => ({ ...outlined[index], ...own }) as Part);
}

export function isFromModule({ kind }: Part): boolean {
  return kind === "import" || kind === "importer" || kind === "require";
}

function halve(part: Part): [shared: Partial<Part>, own: Partial<Part>] {
  if (isOutlinedWhole(part)) return [part, {}];
  if (part.kind !== "function") return [{}, part];
  const { kind, name, code, ...own } = part;
  return [{ kind, name, code }, own];
}

function isOutlinedWhole(part: Part): boolean {
  if (part.kind !== "function") return isFromModule(part);
  const { variables, properties, self, parent, prototype } = part;
  return variables.length + properties.length === 0 && [self, parent, prototype].every((slot) => slot === undefined);
}
