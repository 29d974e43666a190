import type { Part, Payload } from "./payload.js";

/**
 * What a payload says that can change a result, and that the first fingerprints do not cover. It is empty for most
 * functions, and holds no path, so that a project can be moved.
 */
export function refinementsOf({ parts, locks = [], originals = [] }: Payload): unknown[] {
  return [
    ...parts.flatMap((part, index) => refinementsOfPart(part).map((refinement) => [index, refinement])),
    // The data itself is covered by the part that holds it, and is listed here only to tell which is meant.
    ...locks.map(({ of, ...lock }) => ["lock", of, lock]),
    ...originals.map(({ copy, steps }) => ["original", copy, steps]),
  ];
}

function refinementsOfPart(part: Part): unknown[] {
  switch (part.kind) {
    case "function":
      return [...(part.deleted ?? []), ...(part.code.uninitialised ?? [])];
    case "member":
      return [[part.of, part.name, part.isStatic]];
    case "import":
      return part.instead && "value" in part.instead ? [part.instead] : [];
    case "bind":
    case "call":
    case "construct":
      return part.properties ?? [];
    default:
      return [];
  }
}
