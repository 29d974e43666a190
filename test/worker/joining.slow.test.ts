import { connect } from "batchpool";
import { currentTask } from "batchpool/task";
import { execa } from "execa";
import { randomBytes } from "node:crypto";
import { appendFileSync, copyFileSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { programPath } from "../../src/common/package.js";
import { readConnectionFile } from "../../src/protocol/connection-file.js";
import { JOIN_PROBLEM_CODES } from "../../src/protocol/reach.js";
import { bareScheduler, startWorker } from "../support/bare.js";
import { linesOf, range, until } from "../support/local.js";

const event = (emitter, name) => new Promise((resolve) => emitter.once(name, (...args) => resolve(args)));

test("a worker takes the best address that answers, and leaves when the scheduler closes", async () => {
  const { server } = await bareScheduler({ advertise: ["127.0.0.2", "127.0.0.1", "localhost"] });
  const worker = execa(process.execPath, [
    programPath("cli.js"),
    "worker",
    server.connectionFile,
    "--memory",
    "1GB",
    "--resources",
    "a=2",
  ]);
  const [view] = await event(server, "workerJoined");
  expect(view).toMatchObject({
    address: expect.stringMatching(/^127.0.0.1:/),
    resources: { memoryBytes: 2 ** 30, resources: { a: 2 } },
  });
  await server.close();
  expect((await worker).exitCode).toBe(0);
});

test("a worker that reaches no address says what it tried, and exits at its deathTimeout", async () => {
  const { server } = await bareScheduler({ advertise: ["127.0.0.2", "127.0.0.3"] });
  const { exitCode, stderr } = await startWorker(server.connectionFile, "--death-timeout=200ms");
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/Tried 127.0.0.2:\d+ \(ECONNREFUSED\), 127.0.0.3:\d+ \(ECONNREFUSED\).*`interface`/);
  expect(stderr).toContain(JOIN_PROBLEM_CODES.unreachableScheduler);
});

test("a worker that cannot read the connection file writes the code for that", async () => {
  const { stderr } = await startWorker("/no/such/connection.json", "--death-timeout=0s");
  expect(stderr).toContain(JOIN_PROBLEM_CODES.unreadableFile);
});

test("a scheduler that goes between the probe and the handshake is not waited for in vain", async () => {
  const { server, directory } = await bareScheduler();
  const once = createServer((socket) => (once.close(), socket.destroy())).listen(0, "127.0.0.1");
  await event(once, "listening");
  const path = join(directory, "gone.json");
  writeFileSync(path, JSON.stringify({ ...readConnectionFile(server.connectionFile), port: once.address().port }));
  expect(await startWorker(path, "--death-timeout=0s")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("answered, but"),
  });
});

test("a worker of another version says so at once", async () => {
  const { server, directory } = await bareScheduler();
  const path = join(directory, "other.json");
  writeFileSync(path, JSON.stringify({ ...readConnectionFile(server.connectionFile), version: "9.9.9" }));
  expect(await startWorker(path, "--death-timeout=1h")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("batchpool 9.9.9"),
  });
});

test("a stopped worker is written off, its task runs elsewhere, and it joins again as a new one", async () => {
  const { server, client, directory } = await bareScheduler({ heartbeatTimeoutMs: 1000 });
  const runs = join(directory, "runs");
  const stopped = startWorker(server.connectionFile);
  const future = client.submit(() => {
    const isFirst = !existsSync(runs);
    appendFileSync(runs, "run\n");
    return isFirst ? new Promise(() => {}) : "second";
  });
  await until(() => existsSync(runs));
  stopped.kill("SIGSTOP");
  const [lost, reason] = await event(server, "workerLeft");
  expect(reason).toBe("lost");
  startWorker(server.connectionFile);
  expect(await future).toBe("second");
  stopped.kill("SIGCONT");
  expect((await event(server, "workerJoined"))[0].id).not.toBe(lost.id);
  expect(linesOf(runs)).toHaveLength(2);
});

test("a large result whose worker is lost before it reports is deleted, and values in use are not", async () => {
  const { server, client } = await bareScheduler();
  const values = join(dirname(server.connectionFile), "values");
  const worker = startWorker(server.connectionFile);
  const remote = await connect(server.connectionFile);
  const shared = remote.scatter(Buffer.alloc(1 << 20, 1));
  const inUse = readdirSync(values);
  const future = client.submit(() => {
    process.kill(process.ppid, "SIGSTOP");
    return Buffer.alloc(1 << 20);
  });
  await until(() => readdirSync(values).length === 2);
  future.cancel();
  worker.kill("SIGKILL");
  await until(() => readdirSync(values).length === 1);
  expect(readdirSync(values)).toEqual(inUse);
  startWorker(server.connectionFile);
  expect(await remote.submit((bytes) => bytes[0], shared)).toBe(1);
  await remote.close();
});

test("a rerun finds a runner already started, which has seen nothing of the last run", async () => {
  const { server, client } = await bareScheduler();
  const { pid } = startWorker(server.connectionFile);
  const visit = () => ({ pid: process.pid, visits: (globalThis.visits = (globalThis.visits ?? 0) + 1) });
  const first = await client.submit(visit);
  await client.close();
  const runners = async () =>
    (await execa("pgrep", ["-P", String(pid)], { reject: false, lines: true })).stdout.map(Number);
  const spare = await until(async () => (await runners()).find((runner) => runner !== first.pid));
  const rerun = await connect(server.connectionFile);
  expect(await rerun.submit(visit)).toEqual({ pid: spare, visits: 1 });
  await rerun.close();
});

test("a script that connects to a scheduler exits by itself", async () => {
  const { server } = await bareScheduler();
  startWorker(server.connectionFile);
  const script = `import { connect } from "batchpool"; console.log(await (await connect(process.argv[1])).map((x) => -x, [1]));`;
  const { stdout } = await execa(process.execPath, ["--input-type=module", "-e", script, server.connectionFile], {
    env: { FORCE_COLOR: "0" },
  });
  expect(stdout).toBe("[ -1 ]");
});

describe("peers that cannot see the cluster's directory", () => {
  async function apart() {
    const { server, directory } = await bareScheduler();
    const [copy, scratch] = [join(directory, "apart", "connection.json"), join(directory, "scratch")];
    mkdirSync(dirname(copy));
    copyFileSync(server.connectionFile, copy);
    startWorker(copy, "--cores=2", "--local-directory", scratch);
    const copies = () =>
      readdirSync(join(scratch, readdirSync(scratch)[0]), { withFileTypes: true }).filter((entry) => entry.isFile());
    return { client: await connect(copy), copies, values: join(dirname(server.connectionFile), "values") };
  }

  test("move large values through the socket, and leave none behind", async () => {
    const { client, copies, values } = await apart();
    const block = { a: randomBytes(9_000_001), b: randomBytes(300_000), text: "x".repeat(2_000_000) };
    const echo = await client.submit(
      (x) => x,
      client.submit((x) => x, block),
    );
    expect([echo.a.equals(block.a), echo.b.equals(block.b), echo.text === block.text]).toEqual([true, true, true]);
    await until(() => copies().length + readdirSync(values).length === 0);
    await client.close();
  });

  test("let a task pass large values to its children", async () => {
    const { client, values } = await apart();
    const length = await client.submit(async () => {
      const own = currentTask().client;
      const doubled = own.submit((bytes) => Buffer.concat([bytes, bytes]), Buffer.alloc(1e6));
      return (await own.submit((bytes) => bytes, doubled)).length;
    });
    expect(length).toBe(2e6);
    await until(() => readdirSync(values).length === 0);
    await client.close();
  });

  test("pass on large messages in order, and resume from a large state", async () => {
    const { client, copies, values } = await apart();
    const sizes = [];
    const future = client.with({ retries: 1, onMessage: ({ length }) => void sizes.push(length) }).submit(async () => {
      const { state, send, save } = currentTask();
      if (state !== undefined) return state.length;
      for (const size of [2_000_000, 1, 3_000_000, 2]) send(Buffer.alloc(size));
      await save(Buffer.alloc(4_000_000));
      throw new Error("again");
    });
    expect(await future).toBe(4_000_000);
    expect(sizes).toEqual([2_000_000, 1, 3_000_000, 2]);
    await until(() => copies().length + readdirSync(values).length === 0);
    await client.close();
  });

  test("fetch a shared value once for all their runners", async () => {
    const { client } = await apart();
    const shared = client.scatter(Buffer.alloc(5_000_000, 3));
    const look = (_, bytes) => {
      const files = readdirSync(process.env.TMPDIR).filter((name) => name.length === 36);
      return JSON.stringify([bytes[0], ...files.map((name) => statSync(join(process.env.TMPDIR, name)).mtimeMs)]);
    };
    const seen = new Set([
      ...(await client.map(look, range(20), { args: [shared] })),
      await client.submit(look, 0, shared),
    ]);
    expect([...seen].map((text) => JSON.parse(text))).toEqual([[3, expect.any(Number)]]);
    await client.close();
  });
});
