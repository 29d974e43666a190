import { currentTask } from "batchpool/task";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { linesOf, localClient, range, touch, until } from "../support/local.js";

async function setUp() {
  const { client, directory } = await localClient();
  const log = join(directory, "task.log");
  const sh = (script, options) => client.exec("sh", ["-c", script], { cwd: directory, log, ...options });
  return { client, directory, log, sh };
}

describe("a command's log", () => {
  test("replaces an old one, can be followed, and leaves the result its output", async () => {
    const { sh, log, directory } = await setUp();
    writeFileSync(log, "old\n");
    const future = sh("echo first; until [ -e go ]; do sleep 0.01; done; echo second >&2");
    await until(() => linesOf(log).includes("first"));
    touch(join(directory, "go"));
    expect(await future).toEqual({ exitCode: 0, stdout: "first", stderr: "second" });
    expect(linesOf(log)).toEqual(["first", "second"]);
  });

  test("alone gets a stream that is ignored, which has no limit, and lacks one that goes to a file", async () => {
    const { sh, log, directory } = await setUp();
    const options = { stdout: "ignore", stderr: { file: "errors" }, maxBuffer: 10 };
    expect(await sh("head -c 20000000 /dev/zero; echo why >&2", options)).toMatchObject({ stdout: "", stderr: "" });
    expect(statSync(log).size).toBe(20_000_000);
    expect(linesOf(join(directory, "errors"))).toEqual(["why"]);
  });

  test("has every attempt, also those that time out", async () => {
    const { sh, log } = await setUp();
    const future = sh("echo $BATCHPOOL_TASK_ATTEMPT; sleep 3600", { timeout: "500ms", retries: 1 });
    await expect(future).rejects.toMatchObject({ code: "TIMEOUT", stdout: "2" });
    expect(linesOf(log)).toEqual(["1", "2"]);
  });
});

describe("a function's log", () => {
  test("has what it, native code and its children print, and nothing of the tasks around it", async () => {
    const { client, directory } = await setUp();
    const speak = (item) => {
      console.log(`console ${item}`);
      writeSync(1, `native ${item}\n`);
      execFileSync("echo", [`child ${item}`], { stdio: "inherit" });
    };
    const logOf = (item) => join(directory, `${item}.log`);
    await Promise.all([client.map(speak, range(20)), client.map(speak, range(20), { log: logOf })]);
    for (const item of range(20)) {
      expect(linesOf(logOf(item))).toEqual([`console ${item}`, `native ${item}`, `child ${item}`]);
    }
  });

  test("can be followed while the function never yields, and outlasts its cancellation", async () => {
    const { client, log } = await setUp();
    const future = client.with({ log }).submit(() => {
      console.error("working");
      for (;;);
    });
    await until(() => linesOf(log).length > 0);
    future.cancel();
    await client.submit(() => console.log("next"));
    expect(linesOf(log)).toEqual(["working"]);
  });

  test("has the last words of a crash, before those of the next attempt", async () => {
    const { client, log } = await setUp();
    await client.with({ log }).submit(async () => {
      if (currentTask().attempt > 1) return console.error("again");
      setTimeout(() => {
        throw new Error("last words");
      });
      await sleep(3_600_000);
    });
    expect(readFileSync(log, "utf8")).toMatch(/Error: last words[^]*again\n$/);
  });
});

test("a log that cannot be opened fails its task before it runs", async () => {
  const { sh, directory } = await setUp();
  await expect(sh("touch ran", { log: directory })).rejects.toMatchObject({ code: "STORAGE_FAILED" });
  expect(existsSync(join(directory, "ran"))).toBe(false);
});

test.runIf(existsSync("/dev/full"))("a log that cannot be written fails its task", async () => {
  const { sh, client } = await setUp();
  const failure = { code: "STORAGE_FAILED", message: expect.stringContaining("ENOSPC") };
  await expect(sh("echo text", { log: "/dev/full" })).rejects.toMatchObject(failure);
  await expect(client.with({ log: "/dev/full" }).submit(() => console.log("text"))).rejects.toMatchObject(failure);
});
