import { BatchpoolError } from "./errors.js";
import { notify } from "./notify.js";

export const WRONG_USAGE = 2;

/** Prints a `BatchpoolError` and gives the exit status for it. Any other error is a bug, and is thrown again. */
export function exitStatusFor(error: unknown): number {
  if (!(error instanceof BatchpoolError)) throw error;
  notify(`${error.code}: ${error.message}`);
  return error.code === "INVALID_OPTION" ? WRONG_USAGE : 1;
}
