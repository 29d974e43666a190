// What a fingerprint takes from a payload's parts. It is listed, since a payload's shape is free to change, and a
// function must keep its fingerprint in later releases.
import type { PackedValue, Part, Property } from "../../functions/payload.js";

export function codeIdsOf(parts: Part[]): string[] {
  return parts.flatMap((part) => (part.kind === "function" ? part.code.id : []));
}

/** The values that a part holds, as plain lists. */
export function valuesOf(part: Part): unknown[] {
  switch (part.kind) {
    case "function": {
      const { variables, parent, self, properties, prototype } = part;
      const links = [parent, self, prototype?.parent].map(plain);
      return [
        "function",
        variables.map(plain),
        links,
        plainProperties(properties),
        plainProperties(prototype?.properties),
      ];
    }
    case "object":
      return [
        "object",
        plain(part.base),
        plain(part.prototype),
        part.entries.map(plain),
        plainProperties(part.properties),
      ];
    case "box":
      return ["variable", plain(part.value)];
    case "prototype":
      return ["prototype", plain(part.of)];
    case "global":
      return ["global", ...part.path];
    case "symbol":
      return ["symbol", part.description];
    case "bind":
    case "call":
    case "construct":
      return ["call", plain(part.target), ...part.args.map(plain)];
    default:
      return ["module"];
  }
}

function plain(value: PackedValue): unknown {
  if (typeof value !== "object" || value === null) return value;
  return "part" in value ? ["part", value.part] : ["data", value.data];
}

function plainProperties(properties: Property[] = []): unknown[] {
  return properties.map(({ key, value, accessors = [] }) => [key, value, ...accessors].map(plain));
}

/** What else a task can see of a part. Version 1 leaves these out. */
export function detailsOf(part: Part, index: number): unknown[] {
  switch (part.kind) {
    case "function": {
      // The task's own function is named after the variable that holds it, which the user is free to rename.
      const name = index === 0 ? "" : part.name;
      return [name, part.code.isStrict, hiddenAmong(part.properties), hiddenAmong(part.prototype?.properties)];
    }
    case "object":
      return [hiddenAmong(part.properties), plain(part.whole)];
    case "symbol":
      return [part.registered];
    default:
      return [part.kind];
  }
}

function hiddenAmong(properties: Property[] = []): number[] {
  return properties.flatMap(({ hidden }, index) => (hidden ? [index] : []));
}
