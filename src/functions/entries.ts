import { types } from "node:util";

/**
 * A set's members, or a map's keys and values in turn, up to about `limit` of them. Empty for any other value. The
 * iterators of a subclass are not trusted to give those.
 */
export function entriesOf(value: unknown, limit = Infinity): unknown[] {
  const entries: unknown[] = [];
  if (types.isSet(value)) {
    for (const member of Set.prototype.values.call(value)) {
      if (entries.length >= limit) break;
      entries.push(member);
    }
  } else if (types.isMap(value)) {
    for (const [key, member] of Map.prototype.entries.call(value) as Iterable<[unknown, unknown]>) {
      if (entries.length >= limit) break;
      entries.push(key, member);
    }
  }
  return entries;
}
