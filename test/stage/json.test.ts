import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../../src/stage/json.js";

test.each([
  ['{"event": 9007199254740993}', { event: 9007199254740993n }],
  ["[9007199254740991,-9007199254740992,\r\n18446744073709551615\r\n]", [2 ** 53 - 1, -(2n ** 53n), 2n ** 64n - 1n]],
  [
    "[12345678901234567890.5, 12345678901234567890e-1, 0.12345678901234567, 1e+21]",
    [1.2345678901234567e19, 1234567890123456800, 0.12345678901234566, 1e21],
  ],
  ['{"loss": NaN, "range": [-Infinity, Infinity]}', { loss: NaN, range: [-Infinity, Infinity] }],
  ["NaN\n", NaN],
  [String.raw`["[NaN]", "\", NaN, \\", NaN, " 9007199254740993,"]`, ["[NaN]", '", NaN, \\', NaN, " 9007199254740993,"]],
])("reads %s", (text, value) => {
  expect(parseJson(text)).toEqual(value);
});

test.each(["{NaN: 1}", "[NaN1]", "[-NaN]", "[09007199254740993]", "[NaN", '[NaN, "a\\'])("refuses %s", (text) => {
  expect(() => parseJson(text)).toThrow(SyntaxError);
});

test("an error gives the position in the text as it was written", () => {
  expect(() => parseJson('{"a": NaN, "b": 1 "c"}')).toThrow(/position 18/);
});

test("reads ordinary JSON beside a special number as JSON.parse does, at any depth", () => {
  const isSafe = (text) => !/(?<![\d.])\d{16}/.test(text);
  fc.assert(
    fc.property(fc.json().filter(isSafe), (text) => {
      expect(parseJson(`[${text},NaN]`)).toEqual([JSON.parse(text), NaN]);
    }),
    { seed: 1, numRuns: 300 },
  );
  let deep = parseJson(`${"[".repeat(20_000)}NaN${"]".repeat(20_000)}`);
  while (Array.isArray(deep)) deep = deep[0];
  expect(deep).toBeNaN();
});
