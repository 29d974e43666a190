// One task's way from `client.map` to its result:
//
// 1. `runMap` gives the items to a `MapSubmission` (map-submission.ts), which encodes the function, the `args`
//    and the items.
// 2. Its `ClientGroup` (group.ts) sends the scheduler one `define` message, and then the items in `submit` messages.
// 3. The scheduler answers with `settled` messages. `ClientGroup.onSettled` decodes their outcomes.
// 4. Each outcome comes back through `MapSubmission.onValue` or `onError` to `runMap`, which puts it in its place.
//
// `client.stream` uses a `MapSubmission` too, and adds its items one at a time.
import { BatchpoolError, codeOf, invalidOption } from "../common/errors.js";
import type { CapturedFunction } from "../functions/capture/capture.js";
import type { OutcomeListener } from "./group.js";
import { MapSubmission } from "./map-submission.js";
import type { ParsedMapOptions } from "./options.js";
import type { ClientSession } from "./session.js";

/** A map holds all its items and results in memory at once. */
const MAX_ITEMS = 10_000_000;

/** A `map` is cancelled by its first failure. A `mapSettled` runs every item, and gives what `Promise.allSettled` would. */
export function runMap(
  method: "map" | "mapSettled",
  session: ClientSession,
  iterable: Iterable<unknown>,
  describeCall: () => { fn: CapturedFunction; options: ParsedMapOptions },
): Promise<unknown[]> {
  const promise = new Promise<unknown[]>((resolve, reject: (error: Error) => void) => {
    const { options, fn } = describeCall();
    const items = toArray(iterable);
    const results = new Array<unknown>(items.length);
    let missing = items.length;
    if (missing === 0) return resolve(results);

    function setResult(index: number, result: unknown): void {
      results[index] = result;
      missing--;
      if (missing > 0) return;
      submission.finish();
      resolve(results);
    }

    function fail(error: unknown): void {
      submission.finish();
      abort(error as Error);
    }

    function abort(error: Error): void {
      // A dry run need not be awaited, also if its client closes first.
      const isExpected = options.dryRun && ["DRY_RUN", "CLOSED"].includes(codeOf(error) ?? "");
      if (isExpected) queueMicrotask(() => void promise.catch(() => {}));
      reject(error);
    }

    const failOnFirstError: OutcomeListener = {
      onValue: setResult,
      onError: (_index, error) => fail(error),
      onAbort: abort,
    };
    const keepEveryOutcome: OutcomeListener = {
      onValue: (index, value) => setResult(index, { status: "fulfilled", value }),
      onError: (index, reason) => setResult(index, { status: "rejected", reason }),
      onAbort: abort,
    };
    const endsAtFailure = method === "map";
    const listener = endsAtFailure ? failOnFirstError : keepEveryOutcome;
    const submission = new MapSubmission(session, fn, { ...options, endsAtFailure }, listener);
    try {
      submission.add(items);
      if (options.checkpoint) submission.countItems();
      submission.announceSavedResults();
    } catch (error) {
      fail(error);
    }
  });
  return promise;
}

function toArray(iterable: Iterable<unknown>): readonly unknown[] {
  if (typeof iterable?.[Symbol.iterator] !== "function") {
    throw invalidOption("items", iterable, "Pass an array or another iterable. `stream` also takes async iterables.");
  }
  if (Array.isArray(iterable)) {
    checkItemCount(iterable.length);
    return iterable;
  }
  const items: unknown[] = [];
  for (const item of iterable) {
    items.push(item);
    checkItemCount(items.length);
  }
  return items;
}

function checkItemCount(count: number): void {
  if (count <= MAX_ITEMS) return;
  const message = `A map takes at most ${MAX_ITEMS} items. Use \`stream\`, which takes any number.`;
  throw new BatchpoolError("TOO_LARGE", message);
}
