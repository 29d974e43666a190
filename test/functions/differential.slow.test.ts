import { expect, test } from "vitest";
import { compare, failuresIn } from "./differential/compare.js";
import { isCommonJsSeed } from "./differential/program.js";

// differential/run.js runs more seeds, and replays one.
// In the last, a mutable export of an ES module holds a function that has another name.
const SEEDS = [...Array.from({ length: 80 }, (_, seed) => seed), 272];

test("a generated function gives on a worker what it gives in the driver, or says why it may not", async () => {
  const seeds = process.features.require_module ? SEEDS : SEEDS.filter((seed) => !isCommonJsSeed(seed));
  const results = await compare(seeds);
  expect(failuresIn(results)).toEqual([]);
  expect(results.filter(({ verdict }) => verdict === "same").length).toBeGreaterThan(seeds.length);
});
