// Makes items out of several lists, one item at a time.
import type { List } from "./lists.js";

/** Puts each list with those that `:::+` pairs it with. */
export function groupsOf(lists: List[]): List[][] {
  const groups: List[][] = [];
  for (const list of lists) {
    if (list.source.isLinked && groups.length > 0) groups.at(-1)!.push(list);
    else groups.push([list]);
  }
  return groups;
}

export function countCombinations(groups: List[][]): number | undefined {
  if (groups.flat().some(({ size }) => size === undefined)) return undefined;
  return groups.reduce((count, group) => count * Math.min(...group.map(({ size }) => size!)), 1);
}

/** Every combination of the groups' values. The last group changes fastest. */
export async function* combinations([group = [], ...later]: List[][]): AsyncGenerator<string[]> {
  const rows = group.length === 1 ? group[0]!.read() : pairs(group);
  if (later.length === 0) {
    yield* rows;
    return;
  }
  for await (const values of rows) {
    for await (const laterValues of combinations(later)) yield [...values, ...laterValues];
  }
}

/** The lists side by side, until the shortest ends. */
async function* pairs(lists: List[]): AsyncGenerator<string[]> {
  const readers = lists.map((list) => combinations([[list]]));
  for (;;) {
    const values: string[][] = [];
    for (const reader of readers) {
      const next = await reader.next();
      if (next.done) return;
      values.push(next.value);
    }
    yield values.flat();
  }
}
