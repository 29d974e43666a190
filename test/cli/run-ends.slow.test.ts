import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { runProject } from "./run-support.js";

const PATIENCE = { timeout: 30_000, interval: 100 };
const isAlive = async (pid) => (await execa("kill", ["-0", pid], { reject: false })).exitCode === 0;

test.concurrent.for([
  ["now,fail=1", "0 0 7 0 3"],
  ["soon,fail=2", "0 7 0 3 0 0 5"],
  ["soon,fail=30%", "7 0 3 0 5 0"],
  ["now,fail=5", "7 0 3"],
  ["now,success=1", "7 3 0 5"],
  ["soon,done=2", "7 0 3"],
])("--halt %s over %s runs, tags and exits as GNU parallel does", async ([rule, codes], { onTestFinished }) => {
  const { run, directory } = runProject({ "job.sh": 'printf "a\\n\\nb $1\\n"; exit $1' }, onTestFinished);
  const args = ["-j1", "-k", "--tag", "--halt", rule, "sh", "job.sh", ":::", ...codes.split(" ")];
  const options = { cwd: directory, env: { HOME: directory }, reject: false };
  const [theirs, ours] = await Promise.all([execa("parallel", ["--will-cite", ...args], options), run(args)]);
  expect([ours.stdout, ours.exitCode]).toEqual([theirs.stdout, theirs.exitCode]);
});

test("a full disk under the output is an error with a next step", async () => {
  const { run } = runProject({});
  const full = openSync("/dev/full", "w");
  onTestFinished(() => closeSync(full));
  for (const flags of [[], ["--dry-run"]]) {
    const { stderr, exitCode } = await run([...flags, "echo", ":::", "a"], { stdout: full });
    expect(stderr).toMatch(/^batchpool: STORAGE_FAILED: Cannot write the run's stdout: ENOSPC.* Free some space/);
    expect(exitCode).toBe(1);
  }
});

test("--halt soon lets a running command finish and now stops it, and the record's totals add up", async () => {
  // The second command fails once the first runs. The first ends when the test has seen the halt.
  const job = `case $1 in 1) touch started; until [ -e go ]; do sleep 0.01; done;;
    2) until [ -e started ]; do sleep 0.01; done; exit 9;; esac; echo $1`;
  const items = Array.from({ length: 500 }, (_, index) => String(index + 1));
  const start = (project, when) => project.run(["-j2", "--halt", `${when},fail=1`, "sh", "job.sh", ":::", ...items]);
  const [soon, now] = [runProject({ "job.sh": job }), runProject({ "job.sh": job })];

  const running = start(soon, "soon");
  await once(running.stderr, "data");
  soon.write({ go: "" });
  expect(await running).toMatchObject({ stdout: "1", exitCode: 9 });
  expect(await soon.runs()).toMatchObject([{ tasks: { done: 1, failed: 1, cancelled: 498 } }]);
  expect(await start(now, "now")).toMatchObject({ stdout: "", exitCode: 9 });
  expect(await now.runs()).toMatchObject([{ tasks: { done: 0, failed: 1, cancelled: 499 } }]);
});

test("each kind of failure is its item's own, and the list of them is bounded", async () => {
  const job = "case $1 in ok) echo ok;; long) sleep 60;; *) exit 3;; esac";
  const { run, tasks } = runProject({ "job.sh": job });
  const items = ["long", "x".repeat(200_000), "ok", ...Array(25).fill("bad"), "ok"];
  const args = ["-j2", "--walltime", "4s", "sh", "job.sh"];
  const { stdout, stderr, exitCode } = await run(args, { input: items.join("\n") });
  expect([stdout, exitCode]).toEqual(["ok\nok", 1]);
  expect(stderr).toMatch(/27 of 29 commands failed:\n {2}sh job.sh long: .*still running when its job ended/);
  expect(stderr).toMatch(/^ {2}sh job.sh x{190}\.\.\. \(item x{60}\.\.\.\): its arguments are too long$/m);
  expect(stderr).toMatch(/\n {2}and 7 more\n.* tasks \S+ --failed\n.* logs \S+ --task 0\n.* rerun \S+/);
  expect((await tasks()).map(({ item }) => item.slice(0, 4))).toEqual(items.map((item) => item.slice(0, 4)));
});

test("commands get their cores and memory, and a need that no job meets ends the run", async () => {
  const { run, runs } = runProject();
  const command = [
    "--cores",
    "4",
    "--memory",
    "1GB",
    "printenv",
    ":::",
    "BATCHPOOL_TASK_CORES",
    "BATCHPOOL_TASK_MEMORY_BYTES",
  ];
  expect((await run(["--task-cores", "3", "--task-memory", "100MiB", ...command])).stdout).toBe("3\n104857600");
  const { stderr, exitCode } = await run(["--task-cores", "5", ...command]);
  expect([stderr, exitCode]).toEqual([
    expect.stringMatching(/^batchpool: UNSATISFIABLE: `printenv` asks for cores: 5/),
    1,
  ]);
  expect((await runs()).map(({ end }) => end.reason).sort()).toEqual(["closed", "failed"]);
});

test.each(["SIGINT", "cancel"])("commands start while stdin is open, and %s ends them and the run", async (way) => {
  const { run, cli, runs, read } = runProject({
    "job.sh": "echo $1; test $1 = a || { echo $$ > pid; exec sleep 60; }",
  });
  const running = run(["-j1", "sh", "job.sh"]);
  onTestFinished(() => running.kill("SIGKILL"));
  running.stdin.write("a\n");
  await once(running.stdout, "data");
  running.stdin.write("b\nc\n");
  const [pid] = await vi.waitFor(() => read("pid").match(/\d+/), PATIENCE);

  if (way === "cancel") await cli(["cancel"]);
  else running.kill(way);
  const end = way === "cancel" ? { exitCode: 1 } : { signal: "SIGINT" };
  expect(await running).toMatchObject({
    stdout: "a",
    stderr: expect.stringMatching(/^.*run was cancelled.*$/),
    ...end,
  });
  expect(await runs()).toMatchObject([
    { state: "ended", end: { reason: "cancelled" }, tasks: { done: 1, cancelled: 2 } },
  ]);
  await vi.waitFor(async () => expect(await isAlive(pid)).toBe(false), PATIENCE);
});

test("a slow first item holds up no other, and long outputs come whole and in order, also from a checkpoint", async () => {
  const job = `case $1 in 0) until [ -e last ]; do sleep 0.01; done;; 99) touch last;; esac
    yes $1 | head -c $(($1 % 10 ? 10 : 1500000))`;
  const { run } = runProject({ "job.sh": job });
  const items = Array.from({ length: 100 }, (_, index) => String(index));
  const expected = items.map((item) => `${item}\n`.repeat(750_000).slice(0, item % 10 ? 10 : 1_500_000)).join("");
  for (const said of ["", "100 of 100 results came"]) {
    const args = ["-j2", "--checkpoint", "a.ckpt", "sh", "job.sh", ":::", ...items];
    const { stdout, stderr } = await run(args, { stripFinalNewline: false });
    expect(stdout === expected).toBe(true);
    expect(stderr).toContain(said);
  }
});

test("it uses the scheduler that BATCHPOOL_SCHEDULER names, and has a record of its own there too", async () => {
  const { cli } = runProject();
  const scheduler = cli(["scheduler", "--system", "local", "--cores", "1"], { env: { WHOSE: "the scheduler's" } });
  onTestFinished(async () => void (scheduler.kill(), await scheduler));
  const env = { BATCHPOOL_SCHEDULER: String(await once(scheduler.stdout, "data")).trim() };
  const flags = ["--name", "mine", "--checkpoint", "a.ckpt", "--walltime", "1h", "-j3"];
  const again = (...items) => cli(["run", ...flags, "printenv", ":::", ...items], { env });

  const first = await again("WHOSE");
  expect(first).toMatchObject({
    stdout: "the scheduler's",
    stderr: expect.stringContaining("without --walltime, --jobs."),
  });
  expect(await again("WHOSE", "UNSET")).toMatchObject({ stdout: "the scheduler's", exitCode: 1 });
  expect(JSON.parse((await cli(["tasks", "mine", "--json"])).stdout)).toMatchObject([
    { index: 0, item: "WHOSE", state: "cached" },
    { index: 1, item: "UNSET", state: "failed" },
  ]);
  expect(JSON.parse((await cli(["wait", "mine", "--json"])).stdout).tasks).toMatchObject({
    cached: 1,
    failed: 1,
    done: 0,
  });
});
