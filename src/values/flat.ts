// The form in which a value travels if V8's serializer alone would lose some of it: errors, null prototypes, extra
// properties on built-in objects, and anything that is nested deeply. flatten.ts makes it.
//
// Each object is sent as a shell that holds no other object. Lists say how to put the shells together again, so nothing
// recurses, and V8 sends each shell once however often it is named. Checkpoints store this form, so it must not change.
import { BatchpoolError } from "../common/errors.js";
import type { Loss } from "./losses.js";

/** The classes that an error keeps. It gets the first that it is an instance of. */
export const ERROR_TYPES = {
  BatchpoolError,
  AggregateError,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
  EvalError,
  URIError,
  Error,
};

export type ErrorType = keyof typeof ERROR_TYPES;

export interface FlatValue {
  root: unknown;
  /** What to define on the shells, in this order. */
  properties: [owner: object, key: string | number, value: unknown, isEnumerable: boolean][];
  /** What to add to each Set, or to each Map as keys and values in turn. */
  entries: [collection: object, members: unknown[]][];
  withoutPrototype: object[];
  errors: [error: object, type: ErrorType][];
  losses: Loss[];
}

/** Uses up `flat`: its shells become the value. */
export function unflatten({ root, properties, entries, withoutPrototype, errors }: FlatValue): unknown {
  for (const shell of withoutPrototype) Object.setPrototypeOf(shell, null);
  for (const [shell, type] of errors) Object.setPrototypeOf(shell, ERROR_TYPES[type].prototype);
  for (const [owner, key, value, enumerable] of properties) {
    // The `lastIndex` of a RegExp cannot be made configurable.
    const configurable = !(owner instanceof RegExp && key === "lastIndex");
    Object.defineProperty(owner, key, { value, enumerable, writable: true, configurable });
  }
  for (const [collection, members] of entries) {
    if (collection instanceof Map) {
      for (let at = 0; at < members.length; at += 2) collection.set(members[at], members[at + 1]);
    } else {
      for (const member of members) (collection as Set<unknown>).add(member);
    }
  }
  return root;
}
