import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { findRun } from "../../src/monitor/record/find-runs.js";
import { readOutputTails } from "../../src/monitor/record/task-output.js";
import { recordedProject } from "../monitor/record/support.js";
import { touch, until } from "../support/local.js";
import { ROOT } from "../support/user-project.js";

const CLI = join(ROOT, "dist/cli.js");

/** Each recorded task with the output of its last attempt. */
async function recordedTasks(directory) {
  const run = await findRun(join(directory, ".batchpool"));
  const tasks = [];
  for await (const some of run.tasks("ended")) tasks.push(...some);
  const outputs = await readOutputTails(
    run,
    tasks.map(({ attempts }) => attempts.at(-1)),
    10_000,
  );
  return { run, tasks: tasks.map((task, at) => ({ ...task, output: outputs[at] })) };
}

function startLogs(directory, ...words) {
  const logs = execa(process.execPath, [CLI, "logs", ...words], { cwd: directory, reject: false });
  const seen = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) logs[stream].on("data", (data) => (seen[stream] += data));
  return { ended: logs, seen };
}

test("a command's output is found however it ends and wherever it goes, and `logs` says why when there is none", async () => {
  const { directory, node, batchpool } = recordedProject(String.raw`
    const sh = (name, script, options = {}, taskOptions = {}) =>
      client.with({ name, ...taskOptions }).exec("sh", ["-c", script], options).catch(() => {});
    await Promise.all([
      sh("bytes", "printf 'a\\377\\0'; printf 'b\\377' >&2", { stdout: "inherit" }),
      sh("timeout", "echo so far; sleep 60", {}, { timeout: "1s" }),
      sh("log", "echo to the log", {}, { log: "task.log" }),
      sh("file", "echo to the file", { stdout: { file: "out.txt" } }),
      sh("retried", "echo try $BATCHPOOL_TASK_ATTEMPT; exit 1", {}, { retries: 1 }),
      sh("large", "seq 2000000", { stdout: "inherit" }),
      ...[0, 1, 2, 3, 4, 5].map((n) => sh("twin", "echo " + n, { stdout: n % 2 ? "inherit" : "pipe" })),
    ]);
    for (const name of ["one", "two"]) {
      await client.with({ name }).mapSettled((n) => { console.log(name, n); if (n === 1) throw new Error("no"); }, [0, 1]);
    }
    await cluster.close();`);
  await node(["main.js"]);
  const logs = (...words) => batchpool("logs", ...words);

  const { tasks, run } = await recordedTasks(directory);
  const outputsOf = (name) =>
    tasks
      .filter((task) => task.name === name)
      .sort((a, b) => a.id - b.id)
      .map(({ output }) => output);
  expect(outputsOf("twin")).toEqual(["0\n", "1\n", "2\n", "3\n", "4\n", "5\n"]);
  expect(["timeout", "log", "file"].flatMap(outputsOf)).toEqual(["so far\n", "to the log\n", ""]);
  expect(readdirSync(join(run.directory, "output"))).toHaveLength(1);

  const bytes = await execa(process.execPath, [CLI, "logs", "--task=bytes"], { cwd: directory, encoding: "latin1" });
  expect(bytes).toMatchObject({ stdout: "a\xff\0", stderr: "b\xff" });
  const large = await logs("--task=large");
  expect(large.stdout).toMatch(/^1\n2\n[^]*\n2000000$/);
  expect(large.stderr.trim()).toBe("batchpool: 9.2 MiB of output is left out here.");
  const headed = 'set -o pipefail; "$0" "$1" logs --task=large | head -n 1';
  expect(await execa("bash", ["-c", headed, process.execPath, CLI], { cwd: directory })).toMatchObject({
    stdout: "1",
    stderr: "",
  });

  expect(await logs("--task=retried")).toMatchObject({
    stdout: "try 2",
    stderr: expect.stringContaining("--attempt 1"),
  });
  expect(await logs("--task=retried", "--attempt=1")).toMatchObject({ stdout: "try 1", stderr: "" });
  expect(await logs("--task=retried", "--attempt=3")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("It has: 1, 2."),
  });
  expect(await logs("--task=file")).toMatchObject({
    exitCode: 0,
    stdout: "",
    stderr: expect.stringContaining("printed nothing"),
  });

  const several = await logs("--task=1");
  expect(several).toMatchObject({
    exitCode: 2,
    stdout: "",
    stderr: expect.stringMatching(/2 tasks fit --task 1[^]* one [^]* two /),
  });
  expect((await logs("--task=1", "--name=two")).stdout).toBe("two 1");
  expect((await logs(`--id=${/^(\d+) +one/m.exec(several.stderr)[1]}`)).stdout).toBe("one 1");
  expect(await logs("--task=7", "--follow")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("too quick"),
  });
});

test("each function of a batch has its own output and no other's, and no mark reaches a log or a file", async () => {
  const { directory, node } = recordedProject(String.raw`
    import { execFileSync } from "node:child_process";
    import { closeSync, openSync, writeSync } from "node:fs";
    const items = (length) => Array.from({ length }, (_, n) => n);
    const run = (name, length, fn, options = {}) => client.with({ name, ...options }).mapSettled(fn, items(length));
    const failSome = (n) => { if (n % 100 === 99) throw new Error("no"); };

    await run("silent", 3000, () => {});
    await run("rare", 3000, (n) => { if (n % 200 >= 197) console.error("rare " + n); failSome(n); }, { forwardOutput: true });
    await run("rare native", 3000, (n) => { if (n % 1000 === 998) writeSync(1, "neighbour\n"); failSome(n); });
    await run("native", 3000, (n) => { writeSync(1, "native " + n + "\n"); failSome(n); });
    await run("child", 40, (n) => execFileSync("sh", ["-c", "sleep 0.003; [ $0 != 30 ] || { echo child $0; exit 1; }", n], { stdio: "inherit" }));
    await run("late", 3000, (n) => { if (n === 2500) execFileSync("sh", ["-c", "sleep 1; echo late"], { stdio: "inherit" }); });
    await run("crash", 3000, (n) => { if (n === 2500) Promise.reject(new Error("last words")); });
    await run("timer", 2, async (n) => {
      if (n === 0) {
        const timer = setInterval(() => {
          if (!globalThis.goOn) return;
          clearInterval(timer);
          console.log("left behind");
          globalThis.goOn();
        }, 10);
        return;
      }
      await new Promise((resolve) => (globalThis.goOn = resolve));
      await new Promise((resolve) => setTimeout(() => resolve(console.log("own timer")), 100));
    });
    await run("redirect", 20, (n) => {
      if (n === 0) { closeSync(1); openSync("redirected", "w"); }
      for (const until = Date.now() + 5; Date.now() < until; );
    });
    await cluster.close();`);
  const { stderr } = await node(["main.js"]);
  const { tasks, run } = await recordedTasks(directory);
  const failed = (name) => tasks.filter((task) => task.name === name && task.state === "failed");

  for (const name of ["rare", "rare native", "native"]) expect(failed(name)).toHaveLength(30);
  expect(failed("rare").some(({ attempts }) => attempts[0].position > 0)).toBe(true);
  for (const { index, output } of failed("rare")) expect(output).toBe(index % 200 === 199 ? `rare ${index}\n` : "");
  for (const { output } of failed("rare native")) expect(output).toBe("");
  for (const { index, output } of failed("native")) expect(output).toBe(`native ${index}\n`);
  expect(failed("child")).toMatchObject([{ index: 30, output: "child 30\n" }]);
  expect(tasks.find(({ name, index }) => name === "late" && index === 2500).output).toBe("late\n");
  const [crashed] = failed("crash");
  expect(await readOutputTails(run, [crashed.attempts[0]], 10_000)).toEqual([
    expect.stringContaining("Error: last words"),
  ]);
  expect(tasks.find(({ name, index }) => name === "timer" && index === 1).output).toBe("own timer\n");

  expect(stderr).toMatch(/^rare 197\nrare 198\nrare 199\nrare 397\n/m);
  const logName = readdirSync(run.clusterDirectory).find((name) => name.endsWith(".log"));
  const jobLog = readFileSync(join(run.clusterDirectory, logName));
  expect(jobLog.includes(0xff)).toBe(false);
  expect(jobLog.toString().match(/^(native \d+|neighbour|left behind)$/gm)).toHaveLength(3004);
  expect(readFileSync(join(directory, "redirected"), "utf8")).toBe("");
});

test("--follow waits for a task, follows it past a killed worker, and ends when the run is lost", async () => {
  const { directory, node, batchpool } = recordedProject(String.raw`
    import { existsSync, writeFileSync } from "node:fs";
    await cluster.scale({ jobs: 1 });
    writeFileSync("started", "");
    while (!existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 20));
    await client.submit(async function patient() {
      const isFirst = !existsSync("kill");
      console.log(isFirst ? "first" : "second");
      while (!isFirst || !existsSync("kill"));
      process.kill(process.ppid, "SIGKILL");
      for (;;);
    });`);
  const driver = node(["main.js"], { reject: false });
  try {
    await until(() => existsSync(join(directory, "started")));
    const { ended, seen } = startLogs(directory, "--task=patient", "--follow");
    await until(() => seen.stderr.includes("Waiting for a task"));
    touch(join(directory, "go"));
    await until(() => seen.stdout === "first\n");
    expect(await batchpool("logs", "--task=patient")).toMatchObject({
      stdout: "first",
      stderr: expect.stringContaining("still running"),
    });
    touch(join(directory, "kill"));
    await until(() => seen.stdout === "first\nsecond\n");
    driver.kill("SIGKILL");
    const { exitCode, stderr } = await ended;
    expect(stderr).toMatch(
      /may have printed more: its worker was killed.*\n.*Attempt 2, on .*\n.*The run was lost before the task did.$/,
    );
    expect(exitCode).toBe(0);
  } finally {
    driver.kill("SIGKILL");
  }
});
