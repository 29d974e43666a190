/** The keys are spread over several Maps, because one holds at most 16.7 million entries. */
const SHARDS = 16;

/** Most keys have one record. Equal items have several, of which `next` is the first that has not been taken. */
type Entry = number | { all: number[]; next: number };

/** Where the records of each key are in a file. */
export class RecordPositions {
  count = 0;
  readonly #shards = Array.from({ length: SHARDS }, () => new Map<string, Entry>());

  add(key: string, position: number): void {
    const shard = this.#shardOf(key);
    const known = shard.get(key);
    if (known === undefined) shard.set(key, position);
    else if (typeof known === "number") shard.set(key, { all: [known, position], next: 0 });
    else known.all.push(position);
    this.count++;
  }

  /** The position of the key's first record that has not been taken. */
  take(key: string): number | undefined {
    const shard = this.#shardOf(key);
    const known = shard.get(key);
    if (typeof known === "object") return known.all[known.next++];
    shard.delete(key);
    return known;
  }

  /** How many records of the key have not been taken. */
  countOf(key: string): number {
    const known = this.#shardOf(key).get(key);
    if (typeof known === "object") return Math.max(0, known.all.length - known.next);
    return known === undefined ? 0 : 1;
  }

  #shardOf(key: string): Map<string, Entry> {
    let sum = 0;
    for (let index = 0; index < key.length; index++) sum += key.charCodeAt(index);
    return this.#shards[sum % SHARDS]!;
  }
}
