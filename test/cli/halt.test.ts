import { expect, test } from "vitest";
import { HaltCounter, parseHaltRule } from "../../src/cli/run/halt.js";

test.each([
  ["never", undefined],
  ["2", { when: "now", counted: "fail", limit: 1 }],
  ["-1", { when: "soon", counted: "success", limit: 1 }],
  ["10%", { when: "soon", counted: "fail", limit: 3, shareOf: 30 }],
])("--halt %s", (text, rule) => expect(parseHaltRule(text, 30)).toEqual(rule));

test.each(["", "now", "now,fail=0", "soon,fail=101%", "later,fail=1", "now,fail=1,done=2"])("%j is refused", (text) => {
  expect(() => parseHaltRule(text, 30)).toThrow("as in now,fail=1");
});

test("a share of a pipe's items is refused", () => {
  expect(() => parseHaltRule("now,fail=5%", undefined)).toThrow("A pipe does not tell");
});

test.each([
  [{ signal: "SIGKILL" }, 137],
  [{}, 1],
])("a halt at %j gives the status %i, whatever ends later", (failure, status) => {
  const counter = new HaltCounter(parseHaltRule("soon,fail=1"));
  expect([undefined, failure, { exitCode: 3 }].map((end) => counter.add(end))).toEqual([false, true, false]);
  expect(counter.exitStatus).toBe(status);
});
