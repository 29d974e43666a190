// Turns a list of messages into bytes and back, for sockets and pipes alike.
//
// Small, plain messages go as JSON, and all others as MessagePack. V8 reads and writes JSON natively, while msgpackr is
// JavaScript and stays slow until V8 has optimised it, thousands of tasks in. With MessagePack alone, a round trip, a
// short map and a tree of futures each take a fifth longer.
import { pack, unpack } from "./pack.js";
import { joinTextList, splitTextList } from "./text-lists.js";

export interface Message {
  type: string;
}

/** Beyond these sizes JSON is the slower one: it escapes text that msgpackr copies, and prints fractions slowly. */
const LONGEST_STRING = 256;
const LONGEST_MIXED_LIST = 1024;
/** "[", with which no MessagePack list starts. */
const START_OF_JSON = 0x5b;

/** JSON stays a string, which sockets and pipes take as it is. */
export type Encoded = string | Buffer;

export function encodeMessages(messages: readonly Message[]): Encoded {
  const joined = messages.map(joinTextList);
  return suitsJson(joined) ? JSON.stringify(joined) : pack(joined);
}

export function decodeMessages(bytes: Buffer): unknown {
  if (bytes[0] === START_OF_JSON) return JSON.parse(bytes.toString());
  const messages = unpack(bytes);
  if (Array.isArray(messages)) messages.forEach(splitTextList);
  return messages;
}

/** Whether JSON carries `value` unchanged, and quickly. */
function suitsJson(value: unknown): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value === "string") return value.length <= LONGEST_STRING;
  if (typeof value === "boolean" || value === null) return true;
  if (Array.isArray(value)) {
    // The first test runs no JavaScript for each element, so it is quick for a list of any length.
    return value.every(Number.isSafeInteger) || (value.length <= LONGEST_MIXED_LIST && value.every(suitsJson));
  }
  if (typeof value !== "object" || Object.getPrototypeOf(value) !== Object.prototype) return false;
  return Object.values(value).every(isAbsentOrSuitsJson);
}

function isAbsentOrSuitsJson(field: unknown): boolean {
  return field === undefined || suitsJson(field);
}
