import { BatchpoolError, invalidOption } from "../common/errors.js";
import { openFeed } from "./checkpoint/checkpointed-submission.js";
import { type FeedOptions, withItemIndex } from "./map-submission.js";
import type { Session } from "./session.js";
import type { EncodedFunction } from "./submit.js";

/** A map holds all its items and results at once. */
const MAX_ITEMS = 10_000_000;

/** With `isSettled`, gives what `Promise.allSettled` would. Without, the first failure cancels the rest. */
export function runMap(
  session: Session,
  routine: EncodedFunction,
  iterable: Iterable<unknown>,
  options: FeedOptions,
  isSettled: boolean,
): Promise<unknown[]> {
  return new Promise((resolve, reject: (error: Error) => void) => {
    const items = toArray(iterable);
    const results = new Array<unknown>(items.length);
    let left = items.length;
    if (left === 0) return resolve(results);

    const fail = (error: unknown): void => {
      feed.finish();
      reject(error as Error);
    };
    const take = (index: number, result: unknown): void => {
      results[index] = result;
      if (--left > 0) return;
      feed.finish();
      resolve(results);
    };
    const feed = openFeed(session, routine, options, {
      onValue: (index, value) => take(index, isSettled ? { status: "fulfilled", value } : value),
      onError: (index, reason) =>
        isSettled ? take(index, { status: "rejected", reason }) : fail(withItemIndex(reason, index)),
      onAbort: fail,
    });
    try {
      feed.add(items);
    } catch (error) {
      fail(error);
    }
  });
}

function toArray(iterable: Iterable<unknown>): readonly unknown[] {
  if (typeof iterable?.[Symbol.iterator] !== "function") {
    throw invalidOption("items", iterable, "Pass an array or another iterable. `stream` also takes async iterables.");
  }
  let items: unknown[] = [];
  if (Array.isArray(iterable)) items = iterable;
  else for (const item of iterable) if (items.push(item) > MAX_ITEMS) break;
  if (items.length <= MAX_ITEMS) return items;
  throw new BatchpoolError(
    "TOO_LARGE",
    `A map takes at most ${MAX_ITEMS} items. Use \`stream\`, which takes any number.`,
  );
}
