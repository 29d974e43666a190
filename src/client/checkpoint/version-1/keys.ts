// The keys of release 0.1.0. Part of the file format: do not improve them.
import { types } from "node:util";
import { canonicalKey, digestOfBytes, nameOfView, scalar, type Shape } from "../canonical.js";
import { type BufferUses, hasHoles, shapeOf } from "../item-key.js";

/** The key of a value, and what the key leaves out of it. */
export interface Version1Key {
  key: string;
  /** The value has an object with several keys, and the key is the same for any order of them. */
  omitsKeyOrder: boolean;
  /** The value has holes, extra or hidden properties, an error's fields, or views that share memory. */
  omitsContents: boolean;
}

export function keyInVersion1(value: unknown): Version1Key {
  const buffers: BufferUses = new Map();
  let omitsKeyOrder = false;
  let omitsContents = false;
  const key = canonicalKey(value, (object) => {
    const shape = shapeInVersion1(object);
    const whole = shapeOf(object, buffers);
    omitsKeyOrder ||= (shape.labels?.length ?? 0) > 1;
    const hasAllMembers =
      whole.members.length === shape.members.length && whole.labels?.length === shape.labels?.length;
    omitsContents ||= !hasAllMembers || (Array.isArray(object) && hasHoles(object));
    return shape;
  });
  return { key, omitsKeyOrder, omitsContents };
}

function shapeInVersion1(value: object): Shape {
  if (Array.isArray(value)) return list("", value);
  if (Object.getPrototypeOf(value) === Object.prototype) return properties(value);
  if (types.isMap(value)) return list("Map", [...value].flat());
  if (types.isSet(value)) return list("Set", [...value]);
  if (types.isDate(value)) return list("Date", [value.getTime()]);
  if (types.isRegExp(value)) return list("RegExp", [value.source, value.flags]);
  if (types.isBoxedPrimitive(value)) return list("Boxed", [value.valueOf()]);
  if (types.isNativeError(value)) return list("Error", [value.name, value.message, value.cause]);
  if (types.isAnyArrayBuffer(value)) return list("ArrayBuffer", [digestOfBytes(value)]);
  if (ArrayBuffer.isView(value)) return list(nameOfView(value), [digestOfBytes(value)]);
  return properties(value);
}

function list(name: string, members: unknown[]): Shape {
  return { open: `${name}[`, members, close: "]" };
}

function properties(value: object): Shape {
  const keys = Object.keys(value).sort();
  const members = keys.map((key): unknown => Reflect.get(value, key));
  return { open: "{", members, labels: keys.length > 0 ? keys.map((key) => `${scalar(key)}:`) : undefined, close: "}" };
}
