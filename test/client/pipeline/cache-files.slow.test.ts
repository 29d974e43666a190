// The files of the task cache, under kills, damage and several drivers.
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CacheFile } from "../../../src/client/cache/cache-file.js";
import { encodeRecord, firstLineOf } from "../../../src/client/checkpoint/format.js";
import { linesOf, range, until } from "../../support/local.js";
import { scratchDirectory } from "../../support/scratch.js";
import { userProject } from "../../support/user-project.js";
import { pipelineRig, WAIT } from "./support.js";

const many = (sh) => range(40).map((n) => sh(`cp in out/${n}`, { inputs: ["in"], outputs: [`out/${n}`] }));

test("reruns do not make it grow", async () => {
  const { run, write, cacheDirectory } = await pipelineRig();
  const sizes = [];
  for (const round of range(6)) {
    write("in", `${round}`);
    expect(await run(many)).not.toContain("cached");
    sizes.push(fs.statSync(join(cacheDirectory, "1.cache")).size);
  }
  expect(Math.max(...sizes)).toBeLessThan(2 * sizes[0]);
  expect(fs.readdirSync(cacheDirectory).sort()).toEqual([".gitignore", "1.cache"]);
  expect(fs.statSync(cacheDirectory).mode & 0o777).toBe(0o700);
  expect(await run(many)).not.toContain("done");
});

test("cut off at any byte, it never gives a task the result of another run", () => {
  const path = join(scratchDirectory(), "1.cache");
  const records = [1, 2].flatMap((run) => [encodeRecord("rkey", run), encodeRecord("tkey", JSON.stringify({ run }))]);
  const whole = Buffer.concat([firstLineOf("task cache"), ...records]);
  const seen = new Set();
  for (let length = 0; length <= whole.length; length++) {
    fs.writeFileSync(path, whole.subarray(0, length));
    const file = new CacheFile(path);
    file.refresh();
    if (file.spanOfResult("key")) seen.add(`${file.jsonOf("tkey").run} ${file.valueOf("rkey").value}`);
    expect(file.isDamaged).toBe(false);
    file.close();
  }
  expect([...seen]).toEqual(["1 1", "2 2"]);
});

test("damage costs the records after it, a later format is left alone, and an unwritable cache stops no task", async () => {
  const { run, cacheDirectory, takeNotices } = await pipelineRig({ in: "" });
  const file = join(cacheDirectory, "1.cache");
  await run(many);
  const bytes = fs.readFileSync(file);
  bytes[bytes.length - 200] ^= 1;
  fs.writeFileSync(file, bytes);
  expect(new Set(await run(many))).toEqual(new Set(["cached", "done"]));
  expect(takeNotices()).toContain("is damaged at byte");
  expect(await run(many)).not.toContain("done");

  fs.writeFileSync(file, "batchpool task cache 2\n");
  let refused;
  await run((sh) => (refused = sh("true", { cache: true })));
  await expect(refused).rejects.toMatchObject({ code: "VERSION_MISMATCH" });
  expect(fs.readFileSync(file, "utf8")).toBe("batchpool task cache 2\n");

  // The tests may run as root, so this stands in for a full disk.
  fs.rmSync(file);
  fs.rmSync(join(cacheDirectory, ".gitignore"));
  fs.symlinkSync("/dev/full", join(cacheDirectory, ".gitignore"));
  takeNotices();
  expect(await run(many)).toEqual(Array(40).fill("done"));
  expect(takeNotices().match(/Cannot write the task cache/g)).toHaveLength(1);
});

test("deleting it while a client lives makes the tasks run again", async () => {
  const { sh, cacheDirectory } = await pipelineRig();
  const state = async () => {
    const future = sh("true", { cache: true });
    await future;
    return (await future.info()).state;
  };
  expect([await state(), await state()]).toEqual(["done", "cached"]);
  fs.rmSync(cacheDirectory, { recursive: true });
  expect([await state(), await state()]).toEqual(["done", "cached"]);
});

function gatedProject() {
  const project = userProject({
    "main.js": `import { Client, LocalCluster } from "batchpool";
      const cluster = new LocalCluster({ cores: 2 });
      const client = new Client(cluster);
      const sh = (code, options) => client.exec("sh", ["-c", code], options);
      await sh("echo quick >>runs; echo a >a", { outputs: ["a"] });
      sh("echo slow >>runs; echo first >>b; ${WAIT}; echo second >>b", { inputs: ["a"], outputs: ["b"] });
      console.log((await sh("echo last >>runs; cat b", { inputs: ["b"], cache: true })).stdout);
      await cluster.close();`,
  });
  const lines = (name) => linesOf(join(project.directory, name));
  return { ...project, lines };
}

test("after a SIGKILL, what was finished is kept, and what was begun is renamed", async () => {
  const { node, lines, write } = gatedProject();
  const killed = node(["main.js"], { reject: false });
  await until(() => lines("b").length === 1);
  killed.kill("SIGKILL");
  await killed;
  const second = node(["main.js"]);
  await until(() => lines("runs").length === 3);
  write({ gate: "" });
  const { stdout, stderr } = await second;
  expect(stdout).toBe("first\nsecond");
  expect(stderr).toContain("An earlier run ended before it had finished 1 output: see b.incomplete.");
  expect([lines("runs"), lines("b.incomplete")]).toEqual([["quick", "slow", "slow", "last"], ["first"]]);
});

test("a second driver waits for the outputs that the first is making", async () => {
  const { node, lines, write } = gatedProject();
  const first = node(["main.js"]);
  await until(() => lines("b").length === 1);
  const second = node(["main.js"]);
  for await (const line of second.iterable({ from: "stderr" })) {
    if (line.includes("Another run is making b.")) write({ gate: "" });
  }
  expect([(await first).stdout, (await second).stdout]).toEqual(["first\nsecond", "first\nsecond"]);
  expect(lines("runs").filter((run) => run !== "last")).toEqual(["quick", "slow"]);
  expect((await node(["main.js"])).stderr).toContain("0 tasks ran, 3 were up to date.");
});

test("drivers that start together make each output once", async () => {
  const { run, path } = await pipelineRig();
  const steps = (sh) => range(10).map((n) => sh(`echo ${n} >>runs; echo ${n} >>out${n}`, { outputs: [`out${n}`] }));
  const states = await Promise.all(range(3).map(() => run(steps)));
  expect(states.flat().sort()).toEqual([...Array(20).fill("cached"), ...Array(10).fill("done")]);
  expect(linesOf(path("runs"))).toHaveLength(10);
});

test.each([
  ["d", "d/a"],
  ["d/a", "d"],
])("while one driver makes %s, another that reads %s waits", async (output, input) => {
  const { run, write, exists, takeNotices } = await pipelineRig();
  const writing = run((sh) => sh(`mkdir -p d; echo half >d/a; ${WAIT}; echo whole >d/a`, { outputs: [output] }));
  await until(() => exists("d/a"));
  let reader;
  const reading = run((sh) => (reader = sh("cat d/a", { inputs: [input] })));
  await until(() => takeNotices().includes("Another run is making"));
  write("gate", "");
  await Promise.all([writing, reading]);
  expect((await reader).stdout).toBe("whole");
});

test("after a run has ended early, an old output whose task never wrote to it stays, though its mode has changed", async () => {
  const { sh, client, run, path, exists } = await pipelineRig({ a: "old" });
  sh("touch started; sleep 60", { outputs: ["a"] });
  await until(() => exists("started"));
  await client.close();
  fs.chmodSync(path("a"), 0o600);
  expect(await run((sh) => sh("cat a", { inputs: ["a"] }))).toEqual(["done"]);
});
