import type * as Crypto from "node:crypto";
import { createRequire } from "node:module";
import { notSerializable } from "../values/check.js";
import { encodeValue, type ValueWriter } from "../values/codec.js";
import type { Loss } from "../values/losses.js";
import type { Value } from "../values/types.js";

const PATH = "the state";

/** The digest tells the scheduler whether the task has got any further. */
export function encodeState(state: unknown, store: ValueWriter): { value: Value; digest: string } {
  let largeParts: Uint8Array[] | undefined;
  // The file is written only once the state has been accepted.
  const holdParts: ValueWriter = {
    write(parts) {
      largeParts = parts;
      return { file: "", sizes: [] };
    },
  };
  const value = encodeValue(state, PATH, holdParts, refuseLoss);
  if (largeParts !== undefined) return { value: store.write(largeParts), digest: digestOf(largeParts) };
  return { value, digest: digestOf([value instanceof Uint8Array ? value : `${value as string}`]) };
}

/** A result that loses its class gets a warning. A state's loss would show only when the task resumes, hours later. */
function refuseLoss({ key }: Loss): never {
  throw notSerializable(PATH, `it would come back without part of what it is (${key}). Save plain data.`);
}

function digestOf(parts: (Uint8Array | string)[]): string {
  // Loaded late, because most runners never save.
  const { createHash } = createRequire(import.meta.url)("node:crypto") as typeof Crypto;
  const hash = createHash("sha256");
  const PIECE_BYTES = 2 ** 30; // `update` refuses 2 GiB
  for (const part of parts) {
    for (let at = 0; at < part.length; at += PIECE_BYTES) {
      hash.update(typeof part === "string" ? part : part.subarray(at, at + PIECE_BYTES));
    }
  }
  return hash.digest("base64");
}
