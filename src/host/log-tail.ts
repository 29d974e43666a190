import { open } from "node:fs/promises";
import { codeOf, messageOf } from "../common/errors.js";
import { KiB } from "../common/units.js";

const TAIL_BYTES = 16 * KiB;

/** The last lines of a log of any size. Nothing if there is no such file; a note if it cannot be read. */
export async function logTail(path: string, lines = 20): Promise<string | undefined> {
  try {
    const file = await open(path);
    try {
      const position = Math.max(0, (await file.stat()).size - TAIL_BYTES);
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(TAIL_BYTES), position });
      return buffer.toString("utf8", 0, bytesRead).trimEnd().split("\n").slice(-lines).join("\n");
    } finally {
      await file.close();
    }
  } catch (error) {
    return codeOf(error) === "ENOENT" ? undefined : `(The log cannot be read: ${messageOf(error)})`;
  }
}
