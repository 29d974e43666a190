import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { runScript, screenOf } from "./terminal.js";

const hasScript = /util-linux/.test(spawnSync("script", ["--version"], { encoding: "utf8" }).stdout ?? "");
const LOCAL = `const cluster = new LocalCluster({ cores: 1 }); const client = new Client(cluster);`;
const HELD_AT_6 = `async (x) => { if (x === 2) throw new Error("no"); if (x === 6) await gate("go"); }`;

describe.runIf(hasScript)("on a terminal", () => {
  test("a live line gives way to the user's output, and leaves nothing behind", async () => {
    const run = runScript(`${LOCAL}
      process.stdout.write("Working... ");
      const work = client.mapSettled(${HELD_AT_6}, range(10));
      await gate("print");
      console.log("out");
      console.error("err");
      process.stdout.write("half");
      await sleep(500);
      process.stdout.write(Buffer.from(" a line\\n"));
      await work;
      (await import("node:child_process")).execSync("echo child", { stdio: "inherit" });
      await cluster.close();`);
    await run.shows(/^Working\.\.\.\n\[=+ +\] 6\/10 done \(60%\), [\d.]+\/(s|min), \d+s left, 1 failed, 1 worker$/);
    run.open("print");
    await run.shows(/half a line\n.*6\/10 done/);
    run.open("go");
    expect(screenOf((await run.ended).stdout)).toEqual(["Working...", "out", "err", "half a line", "child", ""]);
  });

  test("futures and streams count, of connected clients too, but not work with `progress: false`", async () => {
    const run = runScript(`${LOCAL}
      await cluster.waitForWorkers(1);
      const remote = await connect(cluster.connectionFile);
      const step = async (x) => { if (x === 3) await gate("futures"); };
      const futures = range(6).map((x) => remote.submit(step, x));
      const quiet = remote.with({ progress: false }).submit(step, 0);
      futures.pop().cancel();
      await Promise.all([...futures, quiet]);
      await sleep(500);
      const options = { lookahead: 2 };
      for await (const _ of client.stream(async (x) => { if (x === 4) await gate("array"); }, range(50), options));
      await sleep(500);
      function* endless() { for (let x = 0; ; x++) yield x; }
      for await (const x of client.stream(async (x) => (x === 7 && (await gate("endless")), x), endless(), options)) if (x === 7) break;
      await cluster.close();`);
    await run.shows(/ 3\/5 done/);
    run.open("futures");
    await run.shows(/ 4\/50 done/);
    run.open("array");
    await run.shows(/^7 done, .* so far, 1 worker$/);
    run.open("endless");
    expect(screenOf((await run.ended).stdout)).toEqual([""]);
  });

  test("`progress: false` and short work print nothing, and the streams are left as they were", async () => {
    const { stdout } = await runScript(`${LOCAL}
      const quiet = client.with({ progress: false });
      const slow = () => sleep(700);
      await Promise.all([client.map(slow, [1], { progress: false }), quiet.submit(slow), quiet.stream(slow, [1]).next()]);
      await client.map((x) => x, range(10));
      await sleep(500);
      console.log(Object.hasOwn(process.stdout, "write") ? "changed" : "same");
      await cluster.close();`).ended;
    expect(stdout).toBe("same\r\n");
  });

  test("stdout is watched if it is piped, and left alone if it goes to a file", async () => {
    const body = `${LOCAL}
      const work = client.submit(() => 1);
      console.error([process.stdout, process.stderr].map((stream) => Object.hasOwn(stream, "write")).join());
      await work;
      await cluster.close();`;
    const runs = ["| cat", "> out.txt"].map((redirection) => runScript(body, { redirection }).ended);
    expect((await Promise.all(runs)).map(({ stdout }) => screenOf(stdout)[0])).toEqual(["true,true", "false,true"]);
  });

  test("a notice is not repeated, and an exit erases the line", async () => {
    const run = runScript(`${LOCAL}
      await cluster.scale({ jobs: 0 });
      void client.submit(() => 1);
      await gate("exit");
      process.exit(3);`);
    await run.shows(/asked for no jobs[^]*\n0\/1 done, waiting \d+s: no workers and no jobs$/);
    run.open("exit");
    const { stdout, exitCode } = await run.ended;
    expect(exitCode).toBe(3);
    expect(screenOf(stdout).join("")).toMatch(/^batchpool: Tasks are waiting.*`adapt`\.$/);
  });
});

test("a log gets plain lines, no `write` is replaced, and the process ends by itself with a stream left unread", async () => {
  const run = runScript(
    `${LOCAL}
    const work = client.mapSettled(${HELD_AT_6}, range(10));
    if ([process.stdout, process.stderr].some((stream) => Object.hasOwn(stream, "write"))) console.log("replaced");
    await work;
    await client.stream((x) => x, range(1e5), { lookahead: 1 }).next();
    await cluster.close();`,
    { isTerminal: false },
  );
  await run.shows(/6\/10 done/);
  run.open("go");
  const { stdout, exitCode } = await run.ended;
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(
    /^batchpool: 6\/10 done \(60%\), [\d.]+\/(s|min), \d+s left, 1 failed, 1 worker\nbatchpool: 1\d tasks done in \d+s, 1 failed\n$/,
  );
});
