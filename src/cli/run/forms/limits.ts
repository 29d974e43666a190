// How much input one run takes, and the errors for input that it does not take.
import { BatchpoolError } from "../../../common/errors.js";
import { formatSize, MiB } from "../../../common/units.js";

export const MAX_ITEMS = 10_000_000;
export const MAX_LIST_BYTES = 1024 * MiB;
/** In characters. Linux takes no argument above 128 KiB. */
export const MAX_LINE_LENGTH = 1_000_000;

const SPLIT_IT = "Split the work into several runs, or use `client.stream`.";

export function badInput(message: string): BatchpoolError {
  return new BatchpoolError("INVALID_OPTION", message);
}

export function tooManyItems(): BatchpoolError {
  return new BatchpoolError("TOO_LARGE", `One run takes at most ${MAX_ITEMS} items. ${SPLIT_IT}`);
}

export function listTooLarge(listName: string): BatchpoolError {
  const limit = formatSize(MAX_LIST_BYTES);
  return new BatchpoolError("TOO_LARGE", `A list may have at most ${limit}, and ${listName} has more. ${SPLIT_IT}`);
}

export function lineTooLong(place: string): BatchpoolError {
  const nextStep = "Put each item on a line of its own, and pass large data in files.";
  return new BatchpoolError("TOO_LARGE", `${place} has more than ${MAX_LINE_LENGTH} characters. ${nextStep}`);
}
