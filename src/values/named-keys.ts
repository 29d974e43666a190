import { inspect, types, type InspectOptions } from "node:util";

/** Up to this size, listing all keys of a typed array is the quicker way. */
const MOST_ELEMENTS_LISTED = 32;

const ESCAPE = /\\(x..|u....|.)/g;
const ESCAPED_LETTERS: Record<string, string> = { b: "\b", t: "\t", n: "\n", f: "\f", r: "\r" };

/**
 * The enumerable string keys of an array or a typed array that are not indices.
 *
 * `Object.keys` would make a string of each index, which for a large array takes gigabytes. `inspect` skips them, and
 * passes each other key to `stylize`.
 */
export function namedKeys(list: readonly unknown[] | ArrayBufferView): string[] {
  if (types.isTypedArray(list) && list.length <= MOST_ELEMENTS_LISTED) return Object.keys(list).slice(list.length);
  const keys = new Set<string>();
  function stylize(text: string, style: string): string {
    const key = style === "string" ? unquote(text) : text;
    const isKey = style === "name" || (style === "string" && !/^(0|[1-9]\d*)$/.test(key));
    if (isKey && Object.prototype.propertyIsEnumerable.call(list, key)) keys.add(key);
    return "";
  }
  const options = { stylize, depth: 0, maxArrayLength: 0, maxStringLength: 0, customInspect: false, showHidden: false };
  inspect(list, options as InspectOptions);
  return [...keys];
}

function unquote(quoted: string): string {
  return quoted.slice(1, -1).replaceAll(ESCAPE, (_, code: string) => {
    if (code.length > 1) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
    return ESCAPED_LETTERS[code] ?? code;
  });
}
