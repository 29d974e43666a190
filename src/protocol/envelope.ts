// A list of messages as bytes. The usual traffic of tasks goes as JSON, which V8 writes and reads natively. msgpackr is
// JavaScript: until V8 has optimised it, thousands of tasks in, it takes several times as long. It carries all the rest.
import { pack, unpack } from "./pack.js";
import type { Argument } from "../values/types.js";

export interface Message {
  type: string;
  items?: Argument[];
  outcomes?: Argument[];
}

export type Row = unknown[];

/** Writes the commonest messages of a link as rows, which have no keys. */
export interface RowCodec {
  write(message: Message): Row | undefined;
  read(row: Row): Message;
}

/** Outside their lists, these hold nothing that JSON would change. */
const MAY_BE_TEXT = new Set(["submit", "run", "done", "report", "settled", "received"]);
/** Beyond these JSON loses: it escapes text where msgpackr copies it, and takes seven times as long for a fraction. */
const LONGEST_STRING = 256;
const LONGEST_MIXED_LIST = 1024;
/** "[", with which no list starts in MessagePack. */
const START_OF_TEXT = 0x5b;

export function encodeMessages(messages: readonly Message[], shorthand: RowCodec): string | Buffer {
  if (!messages.every(suitsText)) return pack(messages);
  return JSON.stringify(messages.map((message) => shorthand.write(message) ?? message));
}

export function decodeMessages(bytes: Buffer, shorthand: RowCodec): unknown {
  return isText(bytes) ? readText(bytes.toString(), shorthand) : unpack(bytes);
}

export const isText = (bytes: Buffer): boolean => bytes[0] === START_OF_TEXT;

export function readText(text: string, shorthand: RowCodec): unknown[] {
  return (JSON.parse(text) as unknown[]).map((entry) => (Array.isArray(entry) ? shorthand.read(entry) : entry));
}

function suitsText(message: Message): boolean {
  const list = message.items ?? message.outcomes;
  if (!MAY_BE_TEXT.has(message.type)) return false;
  // This runs no JavaScript for each element.
  if (list === undefined || list.every(Number.isSafeInteger)) return true;
  return list.length <= LONGEST_MIXED_LIST && list.every(isSimple);
}

/** A scalar, or the arguments of one call if they are a few of those. */
function isSimple(element: Argument): boolean {
  return Array.isArray(element) ? element.length <= 16 && element.every(isScalar) : isScalar(element);
}

function isScalar(value: Argument): boolean {
  if (typeof value === "string") return value.length <= LONGEST_STRING;
  return Number.isFinite(value) || typeof value === "boolean" || value === null;
}
