import fc from "fast-check";
import { expect, test } from "vitest";
import { RecordPositions } from "../../../src/client/checkpoint/positions.js";

test("each key gives its positions once and in order, as lists in a Map would", () => {
  const keys = fc.array(fc.nat(600).map(String), { maxLength: 3000, size: "max" });
  const property = fc.property(keys, keys, (added, asked) => {
    const positions = new RecordPositions();
    const model = new Map(asked.map((key) => [key, []]));
    for (const [at, key] of added.entries()) {
      positions.add(key, 2 ** 40 + at);
      model.get(key)?.push(2 ** 40 + at);
    }
    const answers = asked.map((key) => [positions.countOf(key), positions.take(key)]);
    expect(answers).toEqual(asked.map((key) => [model.get(key).length, model.get(key).shift()]));
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});
