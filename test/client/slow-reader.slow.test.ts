// Drivers and workers whose output is read late, or not at all. A `timeout` ends each task that is meant to be blocked.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { programPath } from "../../src/common/package.js";
import { bareScheduler } from "../support/bare.js";
import { linesOf, localClient, range, until } from "../support/local.js";
import { userProject } from "../support/user-project.js";

const LINE_BYTES = 100_000;
/** The worker's window, and what the pipes on both sides of it hold. */
const MOST_LINES_AHEAD = 30;

function print(first, count, path) {
  for (let line = first; line < first + count; line++) {
    console.log(String(line).padEnd(99_999));
    appendFileSync(path, `${line}\n`);
  }
}

const numbersIn = (output) => output.split("\n").slice(0, -1).map(Number);

function startNode(args, options) {
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe", "ipc"], ...options });
  onTestFinished(() => child.kill());
  return child;
}

/** `body` has a `client` that forwards output. Nothing reads the driver's stdout until the test does. */
function startDriver(cluster, body) {
  const script = `import { connect } from "batchpool";
    import { appendFileSync } from "node:fs";
    const client = await connect(${JSON.stringify(cluster.connectionFile)}, { forwardOutput: true, progress: false });
    const print = ${String(print).replace(/\(0,\s*\w+\.appendFileSync\)/, "appendFileSync")};
    ${body}
    await client.close();`;
  const { directory } = userProject({ "driver.js": script });
  const driver = startNode(["driver.js"], { cwd: directory });
  return { driver, printed: () => linesOf(join(directory, "printed")).length };
}

test("a reader that is behind blocks the task, and no other client; it then gets all, before the result", async () => {
  const { cluster, client } = await localClient({ cores: 2 });
  const { driver, printed } = startDriver(cluster, `await client.submit(print, 0, 200, "printed"); console.log(200);`);
  await until(() => printed() >= 10);
  expect(await client.map((x) => x, range(100))).toEqual(range(100));
  expect(printed()).toBeLessThan(MOST_LINES_AHEAD);
  expect(numbersIn(await text(driver.stdout))).toEqual(range(201));
});

test("a task that is blocked on its output can time out and be cancelled", async () => {
  const { cluster } = await localClient();
  const { driver, printed } = startDriver(
    cluster,
    `const timedOut = await client.with({ timeout: "500ms" }).submit(print, 0, 1e6, "printed").catch(({ code }) => code);
    const blocked = client.submit(print, 0, 1e6, "cancelled");
    while (!(await import("node:fs")).existsSync("cancelled")) await new Promise((resolve) => setTimeout(resolve, 5));
    blocked.cancel();
    process.send([timedOut, await client.submit(() => "the runner is free")]);`,
  );
  expect((await once(driver, "message"))[0]).toEqual(["TIMEOUT", "the runner is free"]);
  expect(printed()).toBeLessThan(MOST_LINES_AHEAD);
});

test("short tasks, which never fill a pipe, are held back too, and go on when the reader goes away", async () => {
  const { cluster } = await localClient();
  const { driver, printed } = startDriver(
    cluster,
    `const all = Array.from({ length: 120 }, (_, line) => client.with({ duration: "1s" }).submit(print, line, 1, "printed"));
    await client.with({ priority: -1, forwardOutput: false }).submit(() => {});
    process.send("held back");
    await Promise.all(all);`,
  );
  await once(driver, "message");
  expect(printed() * LINE_BYTES).toBeLessThan(10 * 2 ** 20);
  driver.stdout.destroy();
  const [stderr, [exitCode]] = await Promise.all([text(driver.stderr), once(driver, "exit")]);
  expect([exitCode, printed()]).toEqual([0, 120]);
  expect(stderr).toMatch(/^batchpool: Cannot print the tasks' output \(.*\)[^\n]*\n$/);
});

test("a worker's log that is behind blocks the task too, even one whose pipe a program has made non-blocking", async () => {
  const { server, client, directory } = await bareScheduler();
  const worker = startNode([programPath("worker.cjs"), server.connectionFile, "--cores=1"]);
  const path = join(directory, "printed");
  const printAfterProgram = async () => {
    const { spawnSync } = await import("node:child_process");
    spawnSync(process.execPath, ["-e", "process.stdout; process.kill(process.pid, 'SIGKILL')"], { stdio: "inherit" });
    print(0, 1000, path);
  };
  await expect(client.with({ timeout: "1s" }).submit(printAfterProgram)).rejects.toMatchObject({ code: "TIMEOUT" });
  const printed = linesOf(path).length;
  expect(printed).toBeLessThan(MOST_LINES_AHEAD);

  const log = text(worker.stdout);
  await server.close();
  // The task may have been killed between printing a line and counting it.
  expect([range(printed), range(printed + 1)]).toContainEqual(numbersIn(await log));
});
