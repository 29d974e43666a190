// Scripts as users write them, and what the commands say of them afterwards.
import * as fs from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { test } from "vitest";
import { until } from "../../support/local.js";
import { NONE, recordedProject } from "./support.js";

test.concurrent(
  "the morning after: every failure has its item, attempts and stack",
  async ({ expect, onTestFinished }) => {
    const body = `function parse({ id, text }) {
      try { JSON.parse(text); } catch (cause) { throw new Error("bad sample " + id, { cause }); }
    }
    const samples = Array.from({ length: 2000 }, (_, id) => ({ id, text: id === 1500 ? "{" : "1" }));
    await client.mapSettled(parse, samples, { retries: 1 });
    await client.map((ms) => new Promise((resolve) => setTimeout(resolve, ms)), [0, 0, 150, 0], { name: "nap" });
    const command = client.exec("sh", ["-c", "exit 3"]);
    await Promise.allSettled([
      command,
      client.submit((result) => result, command),
      client.submit(() => process.exit(7)),
      client.with({ timeout: "200ms", name: "endless" }).submit(() => { for (;;); }),
      client.exec("true"),
      ...["s1", { id: 2 }].map((sample) => client.submit(function check(k) { throw [k, sample]; }, 5)),
    ]);
    await cluster.close();`;
    const { node, batchpool, json, directory } = recordedProject(body, { runName: "night" }, onTestFinished);
    await node(["main.js"]);

    const [run] = await json("runs");
    expect(run).toMatchObject({ name: "night", state: "ended", tasks: { ...NONE, done: 2004, failed: 7 } });
    const failed = await json("tasks", "night", "--failed");
    expect(failed.map(({ name, history }) => [name, history.map(({ end }) => end)])).toEqual([
      ["parse", ["failed", "failed"]],
      ["sh", ["failed"]],
      ["(result) => result", []],
      ["() => process.exit(7)", ["crashed", "crashed", "crashed"]],
      ["endless", ["timeout"]],
      ["check", ["failed"]],
      ["check", ["failed"]],
    ]);
    expect(failed[0]).toMatchObject({
      index: 1500,
      item: "{ id: 1500, text: '{' }",
      attempts: 2,
      host: hostname(),
      jobId: "1",
      error: {
        message: "bad sample 1500",
        stack: expect.stringContaining("main.js:5:"),
        cause: { name: "SyntaxError" },
      },
    });
    expect(failed[1]).toMatchObject({ item: "sh -c 'exit 3'", error: { exitCode: 3 } });
    expect(failed[2].isDependent).toBe(true);
    expect(failed.slice(5).map(({ item }) => item)).toEqual(["5 (captures 's1')", "5 (captures { id: 2 })"]);

    const all = await json("tasks", run.id);
    const nap = all.find(({ name, index }) => name === "nap" && index === 2);
    expect(nap.endedAt - nap.startedAt).toBeGreaterThan(140);
    expect(nap.peakMemoryBytes).toBeGreaterThan(1e6);
    expect(all.find(({ name }) => name === "true").state).toBe("done");
    expect(all.length).toBeLessThan(100);

    expect((await batchpool("tasks", run.directory, "--failed")).stdout).toMatch(
      /item 1500: [^]*Caused by SyntaxError/,
    );
    expect(await batchpool("wait")).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining("2,004 done, 7 failed"),
    });
    expect(await batchpool("wait", "day")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('no run "day"'),
    });
    fs.symlinkSync(run.directory, join(directory, "kept"));
    expect(await json("tasks", "kept", "--failed")).toEqual(failed);
    const record = join(directory, ".batchpool", run.id, "record");
    for (const path of [record, ...fs.readdirSync(record).map((name) => join(record, name))]) {
      expect(fs.statSync(path).mode & 0o077, path).toBe(0);
    }
  },
);

test.concurrent("cached and cancelled tasks are counted as that", async ({ expect, onTestFinished }) => {
  const body = `await client.map((x) => x, [1, 2, 3], { checkpoint: "saved" });
    await client.exec("touch", ["made"], { outputs: ["made"] });
    for await (const first of client.stream((x) => x, Array(1000).fill(0), { lookahead: 1 })) break;
    const unwanted = client.exec("sleep", ["60"]);
    const dependent = client.submit((x) => x, unwanted);
    unwanted.cancel();
    await Promise.allSettled([dependent]);
    await cluster.close();`;
  const { node, batchpool, json } = recordedProject(body, {}, onTestFinished);
  await node(["main.js"]);
  await node(["main.js"]);
  const runs = await json("runs");
  expect(runs.map(({ tasks }) => [tasks.cached, tasks.failed, tasks.done + tasks.cancelled])).toEqual([
    [0, 0, 1006],
    [4, 0, 1002],
  ]);
  expect(runs[1].tasks.cancelled).toBeGreaterThan(990);
  expect((await batchpool("wait")).exitCode).toBe(0);
});

const SLEEPER = `await client.exec("sh", ["-c", "exit 1"]).catch(() => {});
  await Promise.all([client.exec("sleep", ["60"]), client.exec("sleep", ["61"])]);`;

async function startSleeper(onTestFinished) {
  const project = recordedProject(SLEEPER, {}, onTestFinished);
  const script = project.node(["main.js"], { reject: false });
  onTestFinished(() => void script.kill("SIGKILL"));
  const isSleeping = ({ item, state }) => item === "sleep 60" && state === "running";
  await until(async () => (await project.json("runs")).length > 0 && (await project.json("tasks")).some(isSleeping));
  return { ...project, script };
}

test.concurrent("a live script is shown, waited for and cancelled", async ({ expect, onTestFinished }) => {
  const { batchpool, json, script } = await startSleeper(onTestFinished);
  const tasks = { ...NONE, failed: 1, running: 1, waiting: 1 };
  expect((await json("status")).runs).toMatchObject([{ pid: script.pid, tasks, jobs: [{ id: "1" }] }]);
  expect((await batchpool("status")).stdout).toContain("3 tasks: 1 failed, 1 running, 1 waiting");
  const waiting = batchpool("wait");
  expect(await batchpool("cancel")).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("was cancelled") });
  expect(await waiting).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("1 failed, 2 cancelled") });
  expect((await script).stderr).toContain("cancelled with `batchpool cancel`");
  expect((await json("status")).runs).toEqual([]);
});

test.concurrent(
  "a run whose driver is killed is lost, and its running task cut off",
  async ({ expect, onTestFinished }) => {
    const { batchpool, json, script } = await startSleeper(onTestFinished);
    script.kill("SIGKILL");
    expect(await batchpool("wait")).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("was lost") });
    expect(await json("runs")).toMatchObject([{ state: "lost", tasks: { ...NONE, failed: 1, cutOff: 1, waiting: 1 } }]);
    expect((await json("tasks")).map(({ state }) => state)).toEqual(["failed", "cutOff"]);
    expect((await batchpool("cancel")).exitCode).toBe(0);
  },
);

test.concurrent("a script that throws has not succeeded, though its tasks have", async ({ expect, onTestFinished }) => {
  const { node, batchpool } = recordedProject(
    `await client.exec("true"); throw new Error("typo");`,
    {},
    onTestFinished,
  );
  await node(["main.js"], { reject: false });
  expect(await batchpool("wait")).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("exited with code 1") });
});

// The limit on the size of a file stands in for a full disk.
test.concurrent(
  "a record that cannot grow gives one warning, and its totals stay right",
  async ({ expect, onTestFinished }) => {
    const body = `process.on("SIGXFSZ", () => {});
    await client.submit(() => 0);
    (await import("node:child_process")).execFileSync("prlimit", ["--fsize=4096", "--pid", String(process.pid)]);
    const ends = await client.mapSettled((x) => { throw new Error(x); }, Array(100).fill("no"));
    console.log(ends.length, await client.submit(() => "went on"));
    await cluster.close();`;
    const { node, json, batchpool } = recordedProject(body, {}, onTestFinished);
    const { stdout, stderr } = await node(["main.js"]);
    expect(stdout).toBe("100 went on");
    expect(stderr.match(/stays incomplete/g)).toHaveLength(1);
    expect(await json("runs")).toMatchObject([{ state: "ended", tasks: { done: 2, failed: 100 } }]);
    expect((await json("tasks", "--failed")).length).toBeLessThan(100);
    expect((await batchpool("tasks", "--failed")).stderr).toContain("The record is incomplete");
  },
);

test.concurrent(
  "a script that closes its cluster on its way down has not succeeded",
  async ({ expect, onTestFinished }) => {
    const body = `try { await client.exec("true"); throw new Error("typo"); } finally { await cluster.close(); }`;
    const { node, batchpool, json } = recordedProject(body, {}, onTestFinished);
    const script = node(["main.js"], { reject: false });
    await until(async () => (await json("runs")).length > 0);
    expect(await batchpool("wait")).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining("exited with code 1"),
    });
    await script;
  },
);

test.concurrent(
  "a lost run lasted until its driver died, though no count changed",
  async ({ expect, onTestFinished }) => {
    const { json, script, directory } = await startSleeper(onTestFinished);
    const [{ id }] = await json("runs");
    const progress = join(directory, ".batchpool", id, "record", "progress.json");
    const quietSince = Date.now();
    await until(() => fs.statSync(progress).mtimeMs > quietSince + 3000);
    script.kill("SIGKILL");
    await script;
    const [{ state, endedAt }] = await json("runs");
    expect(state).toBe("lost");
    expect(endedAt).toBeGreaterThan(quietSince);
  },
);

test.concurrent("odd errors are shown whole, once, and as text", async ({ expect, onTestFinished }) => {
  const body = `await client.mapSettled((kind) => {
      if (kind === "string") throw "x".repeat(300) + " the end";
      if (kind === "blank") throw new Error("\\nsecond line");
      const error = new Error("50%\\r100%\\r\\nbell\\x07\\b\\x0e");
      error.cause = error;
      throw error;
    }, ["string", "blank", "circle"]);
    await cluster.close();`;
  const { node, batchpool } = recordedProject(body, {}, onTestFinished);
  await node(["main.js"]);
  const { stdout } = await batchpool("tasks", "--failed");
  expect(stdout).toContain("x the end");
  expect(stdout).toContain("  Error: 50%\n  100%\n  bell");
  expect(stdout).not.toMatch(/[^\P{Control}\n]|Caused by/u);
  expect((await batchpool("tasks")).stdout).toContain("second line");
});

test.concurrent("a script's own report has its totals if the record is deleted", async ({ expect, onTestFinished }) => {
  const body = `await client.map((x) => x, [1, 2, 3]);
    (await import("node:fs")).rmSync(".batchpool", { recursive: true });
    await cluster.close();
    await cluster.report("run.html");`;
  const { node, directory } = recordedProject(body, {}, onTestFinished);
  await node(["main.js"]);
  expect(fs.readFileSync(join(directory, "run.html"), "utf8").match(/"totals":\{"done":\d+/g)).toEqual([
    '"totals":{"done":3',
  ]);
});
