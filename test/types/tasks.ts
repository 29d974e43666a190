// Compiled, never run: `npm run test:types`.
import { Client, connect, LocalCluster, moduleTask, type CommandResult, type Future, type Shared } from "batchpool";
import type { MapOptions, SettledItem, TaskInfo, WorkerView } from "batchpool";
import { expectTypeOf } from "vitest";

const client = new Client(new LocalCluster());
const add = (a: number, b: number) => a + b;
const sum = (xs: number[]) => xs.reduce(add);

// Results follow the function, and a promise is unwrapped.
const one = client.submit(add, 0, 1);
expectTypeOf(one).toEqualTypeOf<Future<number>>();
expectTypeOf(one).toExtend<Promise<number>>();
expectTypeOf(client.submit(async () => "a")).toEqualTypeOf<Future<string>>();
expectTypeOf(client.submit((x) => x.toFixed(), 1)).toEqualTypeOf<Future<string>>();
expectTypeOf(client.submit((x) => x.toFixed(), one)).toEqualTypeOf<Future<string>>();
expectTypeOf(client.submit((x) => x + 1, 1)).toEqualTypeOf<Future<number>>();
expectTypeOf(client.submit((a: number, b?: string) => b ?? a, 1)).toEqualTypeOf<Future<string | number>>();
expectTypeOf(client.submit((mode: "a" | "b") => mode, "a")).toEqualTypeOf<Future<"a" | "b">>();
expectTypeOf(client.submit(({ pair }: { pair: [number, string] }) => pair[1], { pair: [1, "a"] })).toEqualTypeOf<
  Future<string>
>();

// Futures and scattered values stand for their values.
const table = client.scatter([1, 2]);
expectTypeOf(table).toEqualTypeOf<Shared<number[]>>();
client.submit(add, one, 2);
client.submit(sum, [one, 2, one]);
client.submit(sum, table);
// @ts-expect-error an argument is missing
client.submit(add, 1);
// @ts-expect-error an argument is of the wrong type
client.submit(add, 1, "2");
// @ts-expect-error a future is of the wrong type
client.submit(sum, one);
// @ts-expect-error a plain promise is no dependency
client.submit(add, 1, Promise.resolve(2));

expectTypeOf(client.map((x) => x * x, [1, 2])).toEqualTypeOf<Promise<number[]>>();
expectTypeOf(client.map(async (x) => String(x + 1), [one, 2])).toEqualTypeOf<Promise<string[]>>();
expectTypeOf(client.map(sum, [[one, 1]])).toEqualTypeOf<Promise<number[]>>();
expectTypeOf(client.map((x, xs, unit) => `${x * xs.length}${unit.trim()}`, [1], { args: [table, "m"] })).toEqualTypeOf<
  Promise<string[]>
>();
expectTypeOf(client.map(add, new Set([1]), { args: [one], retries: 1 })).toEqualTypeOf<Promise<number[]>>();
expectTypeOf(client.map((mode: "a" | "b") => mode.length, ["a", "b"])).toEqualTypeOf<Promise<number[]>>();
expectTypeOf(client.map(([a, b]: [number, string]) => b.repeat(a), [[1, "a"]])).toEqualTypeOf<Promise<string[]>>();
expectTypeOf(client.mapSettled((x) => x > 0, [1])).toEqualTypeOf<Promise<PromiseSettledResult<boolean>[]>>();
// @ts-expect-error `args` is missing
client.map(add, [1]);
// @ts-expect-error an item is of the wrong type
client.map(sum, ["a"]);
// @ts-expect-error a size needs its unit
client.with({ memory: 4 });

declare const lines: AsyncIterable<string>;
expectTypeOf(client.stream((line) => line.length, lines, { ordered: false })).toExtend<AsyncIterable<number>>();

expectTypeOf(client.exec("ls", ["-l", one], { cwd: "/", cores: 2 })).toEqualTypeOf<Future<CommandResult>>();
expectTypeOf(client.submit(moduleTask<typeof add>("file:///add.js", "add"), 1, 2)).toEqualTypeOf<Future<number>>();
expectTypeOf(connect("connection.json")).toEqualTypeOf<Promise<Client>>();

// Options that are functions are given the item as it was passed.
const samples = [{ id: "a", gigabytes: 2 }];
expectTypeOf(
  client.map((sample, factor) => sample.gigabytes * factor, samples, {
    args: [2],
    name: (sample, index) => `${sample.id} ${index.toFixed()}`,
    memory: ({ gigabytes }) => (gigabytes > 1 ? `${gigabytes}GB` : undefined),
    cores: 2,
  }),
).toEqualTypeOf<Promise<number[]>>();
client.mapSettled(add, [1], { args: [one], priority: (x) => expectTypeOf(x).toEqualTypeOf<number>() && x });
client.map((mode: "a" | "b") => mode.length, ["a", "b"], { name: (mode) => mode.toUpperCase() });
declare const pairs: [number, string][];
client.map(([a, b]: [number, string]) => b.repeat(a), pairs, { name: ([, b]) => b.trim() });
client.map((x) => x + 1, [one], { name: (x) => expectTypeOf(x).toEqualTypeOf<Future<number>>() && "a" });
client.stream((line) => line.length, lines, { timeout: (line) => `${line.length}s`, lookahead: 2 });
export const mapAny = <Item>(items: Item[]) => client.map(() => 1, items, { name: (item) => String(item) });
// @ts-expect-error a size needs its unit
client.map((x) => x, [1], { memory: (x) => x });
// @ts-expect-error `retries` is the same for all items
client.map((x) => x, [1], { retries: () => 1 });
// @ts-expect-error only a map has items
client.with({ name: () => "a" });
declare const constants: MapOptions<[]>;
client.with(constants).map((x) => x, [1], constants);

expectTypeOf(client.streamSettled((line) => line.length, lines)).toEqualTypeOf<
  AsyncIterableIterator<SettledItem<string, number>>
>();
for await (const settled of client.streamSettled(add, [1], { args: [2] })) {
  if (settled.status === "fulfilled") expectTypeOf(settled.value + settled.item + settled.index).toBeNumber();
  // @ts-expect-error only a fulfilled item has a value
  else void settled.value;
}

client.with({ onMessage: (message) => expectTypeOf(message).toBeUnknown() });
client.map((x) => x, [1], { onMessage: async ({ loss }: { loss: number }, { index, name }) => [loss, index, name] });
expectTypeOf(one.info()).toEqualTypeOf<Promise<TaskInfo>>();
expectTypeOf(client.workers()).toEqualTypeOf<Promise<WorkerView[]>>();
