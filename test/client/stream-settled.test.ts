import { join } from "node:path";
import { expect, test } from "vitest";
import { localClient, range } from "../support/local.js";
import { watchedClient } from "./watched-client.js";

const refuseOdd = (x) => {
  if (x % 2 === 1) throw new RangeError(`odd ${x}`);
  return 10 * x;
};

async function collect(stream) {
  const all = [];
  for await (const each of stream) all.push(each);
  return all;
}

test("it goes on after failures, and yields each item with its outcome", async () => {
  const { client } = await localClient();
  expect(await collect(client.streamSettled(refuseOdd, [2, 3, 4]))).toStrictEqual([
    { index: 0, item: 2, status: "fulfilled", value: 20 },
    { index: 1, item: 3, status: "rejected", reason: new RangeError("odd 3") },
    { index: 2, item: 4, status: "fulfilled", value: 40 },
  ]);
});

test("out of order, each outcome still has its own item", async () => {
  const { client } = await localClient();
  const all = await collect(client.streamSettled(refuseOdd, [2, 3, 4], { ordered: false, priority: (x) => x }));
  expect(all).toMatchObject([
    { index: 2, item: 4, value: 40 },
    { index: 1, item: 3, status: "rejected" },
    { index: 0, item: 2, value: 20 },
  ]);
});

test("failures and saved results are reported as consumed, so that the scheduler does not hold tasks back", async () => {
  const { client, sentOfType, directory } = await watchedClient();
  const options = { checkpoint: join(directory, "results"), lookahead: 1 };
  await client.mapSettled(refuseOdd, range(6), { checkpoint: options.checkpoint });
  const all = await collect(client.streamSettled(refuseOdd, range(6), options));
  expect(all.map(({ value }) => value)).toEqual([0, undefined, 20, undefined, 40, undefined]);
  expect(sentOfType("consumed")).toMatchObject([
    { position: 1, tasks: 0 },
    { position: 3, tasks: 1 },
    { position: 5, tasks: 1 },
  ]);
});

test("its signal still ends it", async () => {
  const { client } = await localClient();
  const controller = new AbortController();
  const stream = client.streamSettled(refuseOdd, range(100), { signal: controller.signal });
  await stream.next();
  controller.abort();
  await expect(stream.next()).rejects.toMatchObject({ code: "CANCELLED" });
});
