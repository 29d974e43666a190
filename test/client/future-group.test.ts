// Like futures share a group, so that their code travels once and they travel in batches.
import { basename } from "node:path";
import { expect, test } from "vitest";
import { localClient, range } from "../support/local.js";
import { watchedClient } from "./watched-client.js";

test("closures over different values send their code and their imports once", async () => {
  const { client, count } = await watchedClient();
  const label = (path) => `shipped ${basename(path)}`;
  const futures = range(200).map((x) => client.submit((y) => label(`/a/${x + y}`), 1000));
  expect(await Promise.all(futures)).toEqual(range(200).map((x) => `shipped ${x + 1000}`));
  expect([count('"define"'), count("shipped "), count("node:path")]).toEqual([1, 1, 1]);
});

test("closures over lists of instances, futures among their arguments, and one that throws keep their own outcomes", async () => {
  const { client, count } = await watchedClient();
  const first = client.submit(() => 10);
  const futures = range(5).map((length) => {
    const errors = range(length).map((x) => new RangeError(`${x}`));
    return client.submit((base) => {
      if (errors.length === 2) throw errors[1];
      return base + errors.length;
    }, first);
  });
  const outcomes = await Promise.allSettled(futures);
  expect(outcomes.map(({ value, reason }) => value ?? reason.message)).toEqual([10, 11, "1", 13, 14]);
  expect(count('"define"')).toBeLessThan(futures.length);
});

test("bindings that repeat stop travelling, and each task still starts from them", async () => {
  const { client, count } = await watchedClient();
  const submitOver = (text) => {
    const state = { text, calls: 0 };
    return range(50).map(() => client.submit(() => `${state.text.at(-1)}${++state.calls}`));
  };
  const [a, b] = ["a", "b"].map((letter) => letter.repeat(6000));
  expect(await Promise.all([a, b].flatMap(submitOver))).toEqual([...Array(50).fill("a1"), ...Array(50).fill("b1")]);
  expect([count(a), count(b)]).toEqual([4, 4]);
});

test("calls that differ only in priority share a group, and run by priority", async () => {
  const { client, count } = await watchedClient();
  const turn = () => (globalThis.turns = (globalThis.turns ?? 0) + 1);
  const futures = [0, 3, 1, 1, 2].map((priority) => client.with({ priority }).submit(turn));
  expect(await Promise.all(futures)).toEqual([5, 1, 3, 4, 2]);
  expect(count('"define"')).toBe(1);
});

test("calls of one closure without state meet the same symbols and classes on a runner", async () => {
  const { client } = await localClient();
  const key = Symbol("model");
  class Model {
    number = (globalThis.models = (globalThis.models ?? 0) + 1);
  }
  const use = () => (globalThis[key] ??= new Model()) instanceof Model && globalThis[key].number;
  // Enough for its bindings to get a group of their own on the way.
  expect(new Set(await Promise.all(range(500).map(() => client.submit(use))))).toEqual(new Set([1]));
});

test("a closure over a value that is stored as a file runs again after the file has gone", async () => {
  const { client } = await localClient();
  const text = "x".repeat(1 << 20);
  const measure = (more) => text.length + more;
  for (const more of range(3)) expect(await client.submit(measure, more)).toBe(text.length + more);
});
