import { expect, test } from "vitest";
import { GiB, Rig, shape } from "./rig.js";

const code = (text) => new TextEncoder().encode(text);
const definitionOf = (rig, group) => rig.core.state.clients.get(1).groups.get(group).definition;

test("groups of one function hold its code once", () => {
  const rig = new Rig();
  const groups = [1, 2, 3].map((timeoutMs) => rig.map("f", 1, { fn: code("x + 1"), timeoutMs }));
  const definitions = groups.map((group) => definitionOf(rig, group));
  expect(new Set(definitions.map(({ fn }) => fn)).size).toBe(1);
  expect(definitions.map(({ settings }) => settings.timeoutMs)).toEqual([1, 2, 3]);
});

test("groups of one function keep their own closures and needs", () => {
  const rig = new Rig();
  rig.map("f", 1, { fn: code("x + 1"), need: { memoryBytes: 64 * GiB } });
  const small = rig.map("f", 1, { fn: code("x + 2"), need: { memoryBytes: GiB } });
  expect(definitionOf(rig, small).fn).toEqual(code("x + 2"));
  rig.join(shape(2));
  expect(rig.running.map(({ group }) => group)).toEqual([small]);
});
