import { accessSync, constants, mkdirSync, writeFileSync } from "node:fs";
import { BatchpoolError, messageOf } from "../../../common/errors.js";

/** Saves a script, and makes sure that its job can write a log: one that cannot fails without a word. */
export function saveScript(path: string, text: string, logDirectory: string): void {
  try {
    mkdirSync(logDirectory, { recursive: true });
    accessSync(logDirectory, constants.W_OK);
    writeFileSync(path, text, { mode: 0o700 });
  } catch (cause) {
    const message = `Cannot save ${path} and prepare for its log in ${logDirectory}: ${messageOf(cause)}.`;
    const fix = "Free some space, or choose another `directory` or `logDirectory`.";
    throw new BatchpoolError("SUBMIT_FAILED", `${message} ${fix}`, { cause });
  }
}
