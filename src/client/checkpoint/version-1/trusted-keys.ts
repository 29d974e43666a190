// Release 0.1.0 gave some unequal items the same key, and a record does not say which of them it was for.
import { keyInVersion1 } from "./keys.js";

/** An item, with its key of version 2. */
export interface KeyedItem {
  item: unknown;
  key: string;
}

/**
 * For each item, its key of version 1, or undefined if a record under that key may well be another item's. Such an item
 * is computed again. `countOf` says how many records a key has left.
 */
export function trustedKeysInVersion1(items: KeyedItem[], countOf: (key: string) => number): (string | undefined)[] {
  const oldKeys = items.map(({ item }) => keyInVersion1(item));
  const claims = new Map<string, { key: string; count: number; isContested: boolean }>();
  for (const [at, { key }] of items.entries()) {
    const oldKey = oldKeys[at]!.key;
    const claim = claims.get(oldKey) ?? { key, count: 0, isContested: false };
    claim.count++;
    claim.isContested ||= claim.key !== key;
    claims.set(oldKey, claim);
  }
  return oldKeys.map(({ key, omitsContents, omitsKeyOrder }) => {
    const { count, isContested } = claims.get(key)!;
    // The other records may be for the same keys in another order, in items that a stream has yet to give.
    const hasUnexplainedRecords = omitsKeyOrder && countOf(key) > count;
    return omitsContents || isContested || hasUnexplainedRecords ? undefined : key;
  });
}
