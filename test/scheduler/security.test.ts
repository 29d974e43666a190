import { connect } from "batchpool";
import fc from "fast-check";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createConnection } from "node:net";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { curveKeyPair, Dealer } from "zeromq";
import { VERSION } from "../../src/common/package.js";
import { askScheduler } from "../../src/protocol/ask.js";
import { readConnectionFile } from "../../src/protocol/connection-file.js";
import { pack } from "../../src/protocol/pack.js";
import { fromFrames } from "../../src/protocol/wire.js";
import { bareScheduler, startWorker } from "../support/bare.js";

const CLIENT = { type: "client", version: VERSION, cwd: "/", nodeFlags: [] };
const resources = { cores: 1, processes: 1, memoryBytes: 1, gpus: 0, resources: {} };
const WORKER = {
  type: "worker",
  version: VERSION,
  host: "h",
  address: "a",
  resources,
  leftMs: Infinity,
  ageMs: 0,
  cachesValues: false,
};

function dial({ port, serverKey }, keys) {
  const curve = keys && { curveServerKey: serverKey, curvePublicKey: keys.publicKey, curveSecretKey: keys.secretKey };
  const socket = new Dealer({ ...curve, linger: 0, reconnectInterval: -1, sendTimeout: 0 });
  onTestFinished(() => socket.close());
  const closed = new Promise((resolve) => socket.events.on("disconnect", resolve));
  socket.connect(`tcp://127.0.0.1:${port}`);
  return { socket, closed };
}

async function nextOfType(socket, type) {
  for (;;) {
    const found = fromFrames(await socket.receive()).find((message) => message.type === type);
    if (found) return found;
  }
}

test("the keys are for their owner only, and are deleted at the end", async () => {
  const { server } = await bareScheduler();
  expect(statSync(server.connectionFile).mode & 0o777).toBe(0o600);
  expect(statSync(dirname(server.connectionFile)).mode & 0o777).toBe(0o700);
  await server.close();
  expect(() => statSync(server.connectionFile)).toThrow(/ENOENT/);
});

describe("a stranger who knows the port and the server's public key", () => {
  test.each([
    ["client with keys of its own", CLIENT, curveKeyPair()],
    ["worker with keys of its own", WORKER, curveKeyPair()],
    ["client without encryption", CLIENT, undefined],
  ])("cannot join as a %s", async (_, hello, keys) => {
    const { server } = await bareScheduler();
    const { socket, closed } = dial(readConnectionFile(server.connectionFile), keys);
    // The refusal can be so quick that there is no connection left to send on.
    await socket.send(pack([hello])).catch((error) => expect(error.code).toBe("EAGAIN"));
    await closed;
    expect(server.load()).toMatchObject({ clients: 0, workers: [] });
  });

  test("is told so, with no key in the message", async () => {
    const { server, directory } = await bareScheduler();
    const connection = readConnectionFile(server.connectionFile);
    const forged = join(directory, "forged.json");
    writeFileSync(forged, JSON.stringify({ ...connection, ...curveKeyPair() }));
    await expect(connect(forged)).rejects.toThrow(/answered, but did not accept the keys/);

    writeFileSync(forged, readFileSync(server.connectionFile, "utf8").slice(0, -5));
    const error = await connect(forged).catch((error) => error);
    expect(error).toMatchObject({ message: `${forged} is not a connection file. Use \`cluster.connectionFile\`.` });
    expect(error.cause).toBeUndefined();
  });
});

test("garbage, oversized and out-of-order frames end their sender and nothing else", async () => {
  const { server, client } = await bareScheduler();
  const connection = readConnectionFile(server.connectionFile);
  startWorker(server.connectionFile);
  expect(await client.submit(() => "before")).toBe("before");
  const quiet = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => quiet.mockRestore());

  const raw = createConnection(connection.port, "127.0.0.1").on("error", () => {});
  raw.resume().end(Buffer.alloc(4096, 0xfe));
  await once(raw, "close").catch(() => {});

  const oversized = dial(connection, connection);
  await oversized.socket.send(Buffer.alloc(2 ** 20 + 1000));
  await oversized.closed;

  const settings = { need: { memoryBytes: 0, gpus: 0, resources: {} }, retries: 0, forwardOutput: false };
  const define = { type: "define", group: 1, name: "f", key: "f", fn: null, args: [], kind: "commands", settings };
  const submit = (...items) => ({ type: "submit", group: 1, firstIndex: 0, priority: 0, items });
  const wrong = [
    [submit(1)],
    [CLIENT, CLIENT],
    [CLIENT, submit(1)],
    [CLIENT, define, define],
    [CLIENT, define, submit({ group: 1, index: 0 })],
    [CLIENT, define, { ...submit(1), priority: NaN }],
    [CLIENT, define, submit({ shared: 4 })],
    [CLIENT, define, submit({ file: "../connection.json", sizes: [1] })],
    [CLIENT, { type: "read", request: 1, file: "../connection.json", offset: 0, size: 9 }],
    [CLIENT, { type: "report", batch: 1, from: 0, outcomes: [] }],
    [WORKER, define],
    [{ ...WORKER, resources: { ...resources, cores: -1 } }],
    ...fc.sample(fc.anything(), { seed: 1, numRuns: 15 }).map((anything) => [CLIENT, anything]),
  ];
  const report = { type: "report", batch: 1, from: 0, outcomes: [] };
  const texts = [[], { ...report, busyMs: "x" }, { ...report, outcomes: 7 }, { ...report, crash: "died" }].map(
    (message) => JSON.stringify([{ ...WORKER, leftMs: 1e9 }, message]),
  );
  for (const frame of [
    ...wrong.map(pack),
    ...texts,
    ...fc.sample(fc.uint8Array({ minLength: 2 }), { seed: 1, numRuns: 15 }),
  ]) {
    const { socket } = dial(connection, connection);
    await socket.send(frame);
    expect((await nextOfType(socket, "dropped")).reason).toMatch(/^it sent /);
  }

  expect(await client.submit(() => "after")).toBe("after");
  expect(server.load()).toMatchObject({ clients: 1, workers: [{}], unfinished: 0 });
});

test("a peer of another version is refused with both versions", async () => {
  const { server } = await bareScheduler();
  const connection = readConnectionFile(server.connectionFile);
  const refusal = new Promise((resolve) => server.once("workerRefused", resolve));
  const { socket } = dial(connection, connection);
  await socket.send(pack([{ type: "worker", version: "0.0.1", jobId: "7" }]));
  const { reason } = await nextOfType(socket, "refused");
  expect(reason).toContain(`batchpool ${VERSION}, and this process 0.0.1`);
  expect(await refusal).toEqual({ jobId: "7", message: reason });
});

test("a question is answered by the scheduler's owner, and its asker is no client", async () => {
  const silent = await bareScheduler();
  await expect(askScheduler(silent.server.connectionFile, "status")).rejects.toThrow(/answers no questions/);
  const { server } = await bareScheduler({ answer: async (question) => [question, server.load().clients] });
  expect(await askScheduler(server.connectionFile, "status")).toEqual(["status", 0]);
});
