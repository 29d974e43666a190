// The option `name`, and options that are functions of the item.
import { join } from "node:path";
import { expect, test } from "vitest";
import { localClient, range } from "../support/local.js";
import { watchedClient } from "./watched-client.js";

const refuseThree = (x) => {
  if (x === 3) throw new Error("no threes");
  return x;
};

test("calls that differ only in name share a group and a message", async () => {
  const { client, sentOfType } = await watchedClient();
  const double = (x) => 2 * x;
  const names = [undefined, "a", undefined, "b"];
  expect(await Promise.all(names.map((name, x) => client.with({ name }).submit(double, x)))).toEqual([0, 2, 4, 6]);
  expect(sentOfType("define")).toMatchObject([{ name: "double" }]);
  expect(sentOfType("submit")).toMatchObject([{ names: [null, "a", null, "b"] }]);
});

test("the scheduler's errors use the name", async () => {
  const { client } = await localClient();
  const crash = client.with({ name: "fit 7" }).submit(() => process.exit(3));
  await expect(crash).rejects.toThrow(/^`fit 7` crashed/);
});

test("an error from a map or a stream names its item", async () => {
  const { client } = await localClient();
  const name = (x) => `sample\n${x}`;
  const ofMap = await client.map(refuseThree, [2, 3], { name }).catch((error) => error);
  expect(ofMap).toMatchObject({ message: "no threes", itemIndex: 1, itemName: "sample\n3" });
  expect(ofMap.stack).toMatch(/at item 1 \(sample\?3\)$/);
  await expect(client.stream(refuseThree, [3], { name }).next()).rejects.toMatchObject({ itemName: "sample\n3" });
  await expect(client.map(refuseThree, [3], { name: "all" })).rejects.toMatchObject({ itemName: "all" });
  const withDefault = client.with({ name: "default" }).map(refuseThree, [3], { name: () => undefined });
  await expect(withDefault).rejects.toMatchObject({ itemName: "default" });
});

test.each(["", 7, "a\0b", "x".repeat(1001)])("bad name %#", async (name) => {
  const { client } = await localClient({}, 0);
  expect(() => client.with({ name })).toThrow(/^Invalid `name`/);
});

test("neighbours with equal values share a message, and undefined is the client's value", async () => {
  const { client, sentOfType } = await watchedClient({}, { memory: "1MB", timeout: "1h", name: "all" });
  const options = {
    memory: (x) => (x < 2 ? "2MB" : undefined),
    priority: (_, index) => (index === 4 ? 1 : undefined),
    name: (x) => (x === 1 ? "one" : undefined),
  };
  expect(await client.map((x) => x, range(5), options)).toEqual(range(5));
  const settings = (megabytes) => ({ need: { memoryBytes: megabytes << 20 }, timeoutMs: 3_600_000 });
  expect(sentOfType("define")).toMatchObject([{ name: "all" }]);
  expect(sentOfType("submit")).toMatchObject([
    { firstIndex: 0, items: [0, 1], priority: 0, settings: settings(2), names: [null, "one"] },
    { firstIndex: 2, items: [2, 3], priority: 0, settings: settings(1), names: undefined },
    { firstIndex: 4, items: [4], priority: 1, settings: settings(1) },
  ]);
});

test("each item gets its own priority and needs", async () => {
  const { client } = await localClient();
  const turn = () => (globalThis.turns = (globalThis.turns ?? 0) + 1);
  expect(await client.map(turn, [1, 3, 2], { priority: (x) => x })).toEqual([3, 1, 2]);
  expect(await client.mapSettled((x) => x, [1, 64], { cores: (x) => x })).toMatchObject([
    { value: 1 },
    { reason: { code: "UNSATISFIABLE" } },
  ]);
});

test("a bad value names the option, the value and the item", async () => {
  const { client } = await localClient({}, 0);
  await expect(client.mapSettled(String, ["a", "b"], { cores: (x) => (x === "a" ? 1 : 0) })).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: "Invalid `cores`: 0. Use a whole number, 1 or more. The option's function gave it for item 1: 'b'.",
    itemIndex: 1,
  });
  await expect(client.map(String, [4], { memory: (x) => x })).rejects.toThrow(/^Invalid `memory`: 4\..* item 0: 4\.$/);
});

test("a function that throws fails a map at once, and a stream after the earlier items", async () => {
  const { client } = await localClient();
  const options = { priority: refuseThree };
  await expect(client.mapSettled((x) => x, [2, 3], options)).rejects.toMatchObject({ itemIndex: 1 });
  const stream = client.streamSettled((x) => x, [2, 3, 4], options);
  expect((await stream.next()).value).toMatchObject({ value: 2 });
  await expect(stream.next()).rejects.toThrow("no threes");
});

test("only maps and streams take functions", async () => {
  const { client } = await localClient({}, 0);
  const refusal = /^Invalid `cores`: .* Only a call of `map`/;
  expect(() => client.with({ cores: () => 1 })).toThrow(refusal);
  await expect(client.exec("true", [], { cores: () => 1 })).rejects.toThrow(refusal);
});

test("with a checkpoint, tasks have their items' indices, and other names and needs do not invalidate it", async () => {
  const { client, sentOfType, directory } = await watchedClient();
  const checkpoint = join(directory, "results");
  await client.map(refuseThree, [10, 13, 15], { checkpoint, name: "first" });
  const items = [10, 11, 12, 13, 14, 15];
  const options = { checkpoint, name: (x, index) => `${index}: ${x}`, memory: () => "1MB", onMessage() {} };
  expect(await client.map(refuseThree, items, options)).toEqual(items);
  expect(sentOfType("submit").slice(1)).toMatchObject([
    { firstIndex: 1, items: [11, 12], names: ["1: 11", "2: 12"] },
    { firstIndex: 4, items: [14], names: ["4: 14"] },
  ]);
  await expect(client.map(refuseThree, [10, 16, 11, 3], { checkpoint })).rejects.toMatchObject({ itemIndex: 3 });
});
