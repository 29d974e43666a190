import { randomInt } from "node:crypto";

const FIRST_CAPACITY = 1024;
const NONE = -1;
/** Large odd numbers, which mix the bits of a hash. */
const LOW_MULTIPLIER = 0x9e3779b1;
const HIGH_MULTIPLIER = 0x85ebca6b;

interface KeyIndex {
  /** A hash table with open addressing. A key's slot has the number of its first record that has not been taken. */
  slots: Int32Array;
  /** For each record, the next with the same key. Equal items have one each. */
  nextOfKey: Int32Array;
  /** For each record, how many of its key are left, from that one on. */
  untaken: Int32Array;
}

/**
 * Where the records of each key are in a file. It keeps a 64-bit hash of each key in typed arrays, about 32 bytes for a
 * record, where a Map of the keys takes several times that.
 *
 * Two keys have the same hash in about one of ten million files of a million records. Reading the record then fails,
 * since its key is checked. The hashes differ from run to run, so the next run gets past that.
 */
export class RecordPositions {
  count = 0;
  readonly #seeds = [randomInt(2 ** 31), randomInt(2 ** 31)] as const;
  /** These three are by the record's number, in the order of the file. */
  #lowHashes = new Int32Array(FIRST_CAPACITY);
  #highHashes = new Int32Array(FIRST_CAPACITY);
  #positions = new Float64Array(FIRST_CAPACITY);
  #index?: KeyIndex;

  /** All records must be added before the first is looked for. */
  add(key: string, position: number): void {
    if (this.count === this.#positions.length) this.#grow();
    this.#lowHashes[this.count] = hashOf(key, this.#seeds[0], LOW_MULTIPLIER);
    this.#highHashes[this.count] = hashOf(key, this.#seeds[1], HIGH_MULTIPLIER);
    this.#positions[this.count] = position;
    this.count++;
  }

  /** The position of the key's first record that has not been taken. */
  take(key: string): number | undefined {
    if (this.count === 0) return undefined;
    const { slots, nextOfKey, untaken } = (this.#index ??= this.#buildIndex());
    const slot = this.#slotOfKey(slots, key);
    const record = slots[slot]!;
    if (record === NONE || untaken[record] === 0) return undefined;
    // A key's last record stays in its slot, so that the search for other keys still goes past it.
    if (nextOfKey[record] === NONE) untaken[record] = 0;
    else slots[slot] = nextOfKey[record]!;
    return this.#positions[record];
  }

  /** How many records of the key have not been taken. */
  countOf(key: string): number {
    const { slots, untaken } = (this.#index ??= this.#buildIndex());
    const record = slots[this.#slotOfKey(slots, key)]!;
    return record === NONE ? 0 : untaken[record]!;
  }

  #grow(): void {
    this.#lowHashes = copyInto(new Int32Array(2 * this.count), this.#lowHashes);
    this.#highHashes = copyInto(new Int32Array(2 * this.count), this.#highHashes);
    this.#positions = copyInto(new Float64Array(2 * this.count), this.#positions);
  }

  #buildIndex(): KeyIndex {
    const slots = new Int32Array(2 * this.count + 1).fill(NONE);
    const nextOfKey = new Int32Array(this.count);
    const untaken = new Int32Array(this.count);
    // Going backwards leaves each key's first record in its slot.
    for (let record = this.count - 1; record >= 0; record--) {
      const slot = this.#slotOf(slots, this.#lowHashes[record]!, this.#highHashes[record]!);
      const next = slots[slot]!;
      nextOfKey[record] = next;
      untaken[record] = next === NONE ? 1 : untaken[next]! + 1;
      slots[slot] = record;
    }
    return { slots, nextOfKey, untaken };
  }

  #slotOfKey(slots: Int32Array, key: string): number {
    const [lowSeed, highSeed] = this.#seeds;
    return this.#slotOf(slots, hashOf(key, lowSeed, LOW_MULTIPLIER), hashOf(key, highSeed, HIGH_MULTIPLIER));
  }

  /** The slot that has this hash, or else the empty one where it belongs. */
  #slotOf(slots: Int32Array, low: number, high: number): number {
    for (let slot = (low >>> 0) % slots.length; ; slot = (slot + 1) % slots.length) {
      const record = slots[slot]!;
      if (record === NONE || (this.#lowHashes[record] === low && this.#highHashes[record] === high)) return slot;
    }
  }
}

function hashOf(key: string, seed: number, multiplier: number): number {
  let hash = seed;
  for (let at = 0; at < key.length; at++) {
    hash = Math.imul(hash ^ key.charCodeAt(at), multiplier);
    hash ^= hash >>> 15;
  }
  return hash;
}

function copyInto<List extends Int32Array | Float64Array>(larger: List, smaller: List): List {
  larger.set(smaller);
  return larger;
}
