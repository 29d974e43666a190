import fc from "fast-check";
import { expect, test } from "vitest";
import { itemKey } from "../../../src/client/checkpoint/item-key.js";
import { keyInVersion1 } from "../../../src/client/checkpoint/version-1/keys.js";
import { trustedKeysInVersion1 } from "../../../src/client/checkpoint/version-1/trusted-keys.js";

class Point {}
class Size {}

const BASES = {
  object: () => ({}),
  bare: () => Object.create(null),
  point: () => new Point(),
  size: () => new Size(),
  map: (members) => new Map(members.map((member, index) => [index, member])),
  set: (members) => new Set(members.map((member) => [member])),
  array: (members) => members,
  holeAfter: (members) => Object.assign(members, { length: members.length + 1 }),
  long: (members) => [...new Array(100).fill(7), ...members],
  date: () => new Date(0),
  pattern: () => /a/g,
  usedPattern: () => Object.assign(/a/g, { lastIndex: 1 }),
  bytes: () => Uint8Array.of(1),
  signedBytes: () => Int8Array.of(1),
  buffer: () => Buffer.of(1),
  error: () => Object.assign(new Error("e"), { stack: "" }),
  typeError: () => Object.assign(new TypeError("e"), { stack: "" }),
};
const HAS_MEMBERS = ["map", "set", "array", "holeAfter", "long"];
const PRIMITIVES = [0, -0, 0n, "0", NaN, null, "null", undefined, '"a":0', "\ud800", "\ud801"];

// Unequal recipes make values that a task can tell apart. The choices are few, so that many values nearly match.
const { recipe } = fc.letrec((tie) => ({
  recipe: fc.oneof({ maxDepth: 2 }, fc.nat(PRIMITIVES.length - 1), tie("object"), tie("object")),
  object: fc
    .record({
      base: fc.constantFrom(...Object.keys(BASES)),
      members: fc.array(tie("recipe"), { maxLength: 2 }),
      properties: fc.uniqueArray(fc.tuple(fc.constantFrom("a", "b"), tie("recipe")), { selector: ([key]) => key }),
    })
    .map(({ base, members, properties }) => ({ base, members: HAS_MEMBERS.includes(base) ? members : [], properties })),
}));

function make(recipe) {
  if (typeof recipe === "number") return PRIMITIVES[recipe];
  const value = BASES[recipe.base](recipe.members.map(make));
  for (const [key, member] of recipe.properties) value[key] = make(member);
  return value;
}

test("values have the same key exactly if they were made alike", () => {
  const recipeByKey = new Map();
  const property = fc.property(recipe, (recipe) => {
    const key = itemKey(make(recipe));
    const text = JSON.stringify(recipe);
    if (!recipeByKey.has(key)) recipeByKey.set(key, text);
    return recipeByKey.get(key) === text && itemKey(make(recipe)) === key;
  });
  fc.assert(property, { seed: 1, numRuns: 5000, endOnFailure: true });
  expect(recipeByKey.size).toBeGreaterThan(1000);
});

test("what the recipes cannot make is told apart too", () => {
  const long = "x".repeat(70_000);
  const memory = new ArrayBuffer(2);
  const shared = {};
  class Failure extends Error {
    #issues;
    constructor(issues) {
      super("e");
      this.stack = "";
      this.#issues = issues;
    }
    get issues() {
      return this.#issues;
    }
  }
  const values = [
    [`${long}\ud800`, `${long}\ud801`],
    [["a", "b"], ['a","b']],
    [{ a: 1 }, Object.defineProperty({}, "a", { value: 1 }), Object.defineProperty({}, "a", { value: 2 })],
    [[new Uint8Array(memory), new Uint8Array(memory)]],
    [[new Uint8Array(2), new Uint8Array(2)]],
    [[shared, shared]],
    [[{}, {}]],
    [new ArrayBuffer(1), new SharedArrayBuffer(1)],
    [new Failure([1]), new Failure([2])],
  ].flat();
  expect(new Set(values.map(itemKey)).size).toBe(values.length);
});

test("a value of any depth has a key", () => {
  const nest = (innermost) => Array.from({ length: 50_000 }).reduce((inner) => ({ inner }), innermost);
  expect(itemKey(nest(1))).not.toBe(itemKey(nest(2)));
});

test("the items of `batchpool run` have the same key in both versions", () => {
  const words = fc.array(fc.oneof(fc.string({ unit: "binary" }), fc.constant("x".repeat(70_000))), { maxLength: 3 });
  fc.assert(
    fc.property(words, (item) => itemKey(item) === keyInVersion1(item).key),
    { seed: 1 },
  );
  expect(keyInVersion1({ b: 1, a: [true, "x"] }).key).toBe('{"a":[true,"x",],"b":1,}');
});

test.each([
  ["plain items", [1, [2], { b: 1, a: 2 }], 1, [true, true, true]],
  [
    "replicates",
    [
      { b: 1, a: 2 },
      { b: 1, a: 2 },
    ],
    2,
    [true, true],
  ],
  ["items that differ in the order of their keys", [{ b: 1, a: 2 }, { a: 2, b: 1 }, 3], 1, [false, false, true]],
  ["an item whose key has more records than it explains", [{ b: 1, a: 2 }, 3], 2, [false, true]],
  ["holes and extra properties", [new Array(1), "a1".match(/\d/), ["1"], ["2"]], 1, [false, false, false, true]],
])("which records of version 1 are trusted for %s", (_, items, records, expected) => {
  const keyed = items.map((item) => ({ item, key: itemKey(item) }));
  expect(trustedKeysInVersion1(keyed, () => records).map(Boolean)).toEqual(expected);
});
