// Writes a value as text, and shortens the text to a key. What is written of each object is the caller's choice.
// This is part of the file format: what these functions give for a value must never change.
import { digest } from "../../functions/module-snapshot.js";

/** An object is written as `open`, each member followed by a comma, and `close`. */
export interface Shape {
  open: string;
  members: readonly unknown[];
  /** What is written before each of the last members, such as a property's key. */
  labels?: readonly string[];
  close: string;
}

interface OpenObject {
  shape: Shape;
  written: number;
}

/** The length of a digest. */
const LONGEST_KEY = 44;
/** Longer text is replaced by its digest as it is written, so that a large item needs little memory. */
const LONGEST_TEXT = 1 << 16;

/** A short value is its own key. */
export function canonicalKey(value: unknown, shapeOf: (value: object) => Shape): string {
  const text = typeof value === "object" && value !== null ? textOf(value, shapeOf) : scalar(value);
  return text.length > LONGEST_KEY ? digest(text) : text;
}

export function scalar(value: unknown): string {
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "string") return Object.is(value, -0) ? "-0" : String(value);
  return value.length > LONGEST_TEXT ? `"${digest(Buffer.from(value, "utf16le"))}` : JSON.stringify(value);
}

export function digestOfBytes(value: ArrayBufferLike | ArrayBufferView): string {
  if (!ArrayBuffer.isView(value)) return digest(new Uint8Array(value));
  return digest(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
}

/** Such as "Float64Array". */
export function nameOfView(view: ArrayBufferView): string {
  return Buffer.isBuffer(view) ? "Buffer" : String(Reflect.get(view, Symbol.toStringTag));
}

/** It keeps its own stack, since a value may be nested to any depth. */
function textOf(root: object, shapeOf: (value: object) => Shape): string {
  /** An object that occurs again is written as its number here. */
  const seen = new Map<object, number>([[root, 0]]);
  const outer: OpenObject[] = [];
  let current: OpenObject | undefined = { shape: shapeOf(root), written: 0 };
  let text = current.shape.open;
  while (current !== undefined) {
    const { members, labels = [], close }: Shape = current.shape;
    if (current.written === members.length) {
      current = outer.pop();
      text += current === undefined ? close : `${close},`;
      continue;
    }
    const member: unknown = members[current.written];
    const labelAt = current.written - (members.length - labels.length);
    current.written++;
    if (labelAt >= 0) text += labels[labelAt];
    if (text.length > LONGEST_TEXT) text = digest(text);
    if (typeof member !== "object" || member === null) {
      text += `${scalar(member)},`;
    } else if (seen.has(member)) {
      text += `@${seen.get(member)},`;
    } else {
      seen.set(member, seen.size);
      outer.push(current);
      current = { shape: shapeOf(member), written: 0 };
      text += current.shape.open;
    }
  }
  return text;
}
