import { connect } from "batchpool";
import { appendFileSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoredValueReader } from "../../src/client/stored-reader.js";
import { StreamBuffer } from "../../src/client/stream-buffer.js";
import { linesOf, localClient, range, touch, until } from "../support/local.js";
import { userProject } from "../support/user-project.js";

const MiB = 2 ** 20;
const FIRST_LARGE = 50;

/** Small results, then one item that waits at a gate, then large results. */
async function grow(index, directory, bytes) {
  while (index === FIRST_LARGE && !existsSync(join(directory, "gate"))) await sleep(5);
  if (index <= FIRST_LARGE) return Uint32Array.of(index);
  appendFileSync(join(directory, "ran"), `${index}\n`);
  return new Uint32Array(bytes / 4).fill(index, 0, 1);
}

/** A task of a lower priority gets a runner only when the stream has none that may start. */
const whenHeldBack = (client) => client.with({ priority: -1 }).submit(() => {});

test.each([
  { name: "small results behind a slow item", bytes: 200_000, ordered: true, isRemote: false },
  { name: "large results for a slow, connected consumer", bytes: 4 * MiB, ordered: false, isRemote: true },
])("a stream holds back its tasks: $name", async ({ bytes, ordered, isRemote }) => {
  const { cluster, client: local, directory } = await localClient({ cores: 2 });
  const client = isRemote ? await connect(cluster.connectionFile) : local;
  onTestFinished(() => client.close());
  const count = FIRST_LARGE + Math.ceil((170 * MiB) / bytes);
  const stream = client.stream(grow, range(count), { args: [directory, bytes], ordered, lookahead: count });
  const seen = [(await stream.next()).value[0]];

  const producedBytes = () => linesOf(join(directory, "ran")).length * bytes;
  // Earlier than this, a runner may be free only because the tasks are all in the slow item's batch.
  await until(() => producedBytes() > 64 * MiB);
  await whenHeldBack(client);
  expect(producedBytes()).toBeLessThan(128 * MiB + 4 * bytes);

  touch(join(directory, "gate"));
  for await (const result of stream) seen.push(result[0]);
  expect(ordered ? seen : seen.sort((a, b) => a - b)).toEqual(range(count));
  expect(linesOf(join(directory, "ran"))).toHaveLength(count - FIRST_LARGE - 1);
});

test("large results reach the checkpoint before the consumer takes them", async () => {
  const { client, directory } = await localClient({ cores: 2 });
  const count = FIRST_LARGE + 4;
  const options = { args: [directory, MiB], checkpoint: join(directory, "checkpoint"), lookahead: count };
  const first = client.stream(grow, range(count), options);
  await first.next();
  await until(() => statSync(options.checkpoint).size > 3 * MiB);
  await first.return();

  touch(join(directory, "gate"));
  const seen = [];
  for await (const result of client.stream(grow, range(count), options)) seen.push(result[0]);
  expect(seen).toEqual(range(count));
  expect(linesOf(join(directory, "ran"))).toHaveLength(3);
});

test("a full stream starts the task that its consumer needs after a run of saved results", async () => {
  const { client, directory } = await localClient();
  const checkpoint = join(directory, "checkpoint");
  const sized = (item) => (item === "large" ? new Uint8Array(100 * MiB) : item);
  await client.map(sized, range(20), { checkpoint });
  // The large result comes first and fills the stream. Its own `memory` gives it a queue of its own.
  const priority = (item) => (item === "large" ? 1 : 0);
  const memory = (item) => (item === "large" ? "1MB" : undefined);
  const items = [...range(20), "needed", "large"];
  const seen = [];
  for await (const result of client.stream(sized, items, { checkpoint, priority, memory, lookahead: items.length })) {
    if (seen.length === 0) await whenHeldBack(client);
    seen.push(result instanceof Uint8Array ? "large" : result);
  }
  expect(seen).toEqual(items);
});

test("a connected script that abandons a full stream still ends", async () => {
  const { cluster } = await localClient();
  const script = `import { connect } from "batchpool";
    const client = await connect(process.argv[2]);
    const stream = client.stream(() => new Uint8Array(2 ** 24), Array(100).keys());
    console.log((await stream.next()).value.length);`;
  const { stdout } = await userProject({ "driver.js": script }).node(["driver.js", cluster.connectionFile]);
  expect(stdout).toBe(String(2 ** 24));
});

test("a large result that finds no room stays in its file until the consumer reaches it", async () => {
  const read = [];
  const released = [];
  const buffer = new StreamBuffer({ isOrdered: true, readsAhead: true }, () => {});
  for (const index of [2, 1, 0]) {
    buffer.addUnread(index, {
      bytes: 60 * MiB,
      read: async () => read.push(index),
      release: () => released.push(index),
    });
  }
  expect(read).toEqual([2]);
  await vi.waitUntil(() => buffer.take(), { interval: 1 });
  expect([read, released]).toEqual([
    [2, 0],
    [2, 0],
  ]);
});

test("large outcomes that arrive together are read a few at a time, also after a read has failed", async () => {
  const reader = new StoredValueReader();
  let reading = 0;
  let mostReading = 0;
  async function read({ file }) {
    mostReading = Math.max(mostReading, ++reading);
    await sleep(0);
    reading--;
    if (file < 2) throw new Error("unreadable");
  }
  const reads = range(8).map((file) => reader.read({ read }, { file, sizes: [100 * MiB] }));
  const outcomes = await Promise.allSettled(reads);
  expect([mostReading, outcomes.filter(({ status }) => status === "fulfilled").length]).toEqual([2, 6]);
});

test("a full ordered stream starts the task that its consumer needs, although later ones have a higher priority", async () => {
  const { client } = await localClient();
  const sizes = [];
  const results = client.stream(() => new Uint8Array(20 << 20), range(16), { priority: (item) => item });
  for await (const { length } of results) sizes.push(length >> 20);
  expect(sizes).toEqual(Array(16).fill(20));
});
