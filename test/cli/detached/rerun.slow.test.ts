import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { test } from "vitest";
import { CLI, LINE, runProject, until } from "./support.js";

const LOCAL = ["--system", "local"];

test.concurrent("reruns take what is left, from anywhere, until nothing is", async ({ expect, onTestFinished }) => {
  const { batchpool, runs, path, starts } = runProject({ "fail-b": "", "fail-d": "", "sub/x": "" }, onTestFinished);
  const env = { SOME_TOKEN: "never stored" };
  await batchpool(["run", ...LOCAL, "-j", "1", "--name", "sweep", ...LINE], { input: "a\nb\nc\nd\n", env });
  const [first] = await runs();
  for (const name of ["line.json", "items.jsonl"]) {
    expect(statSync(join(first.directory, "record", name)).mode & 0o777).toBe(0o600);
    expect(readFileSync(join(first.directory, "record", name), "utf8")).not.toContain("never stored");
  }
  expect((await batchpool(["rerun", "--dry-run"])).stdout).toBe("sh job.sh b 2\nsh job.sh d 4");

  rmSync(path("fail-b"));
  const second = await batchpool(["rerun", "sweep", "--directory", "../.batchpool", "--retries", "1"], {
    cwd: path("sub"),
  });
  expect(second).toMatchObject({ stdout: "2:b", exitCode: 1 });
  rmSync(path("fail-d"));
  expect(await batchpool(["rerun", "sweep"])).toMatchObject({ stdout: "4:d", exitCode: 0 });
  expect(await batchpool(["rerun"])).toMatchObject({ stderr: expect.stringContaining("nothing to run"), exitCode: 0 });
  expect(starts().sort().join("")).toBe("abbcdddd");
  expect((await runs()).map(({ name }) => name)).toEqual(["sweep", "sweep", "sweep"]);
  expect((await batchpool(["rerun", first.id, "--dry-run"])).stderr).toContain("has carried this one on");
});

test.concurrent.for([
  ["--checkpoint", "a.ckpt"],
  ["--inputs", "draw.sh"],
])("with %s, a replicate that failed does not get another's result", async (flags, { expect, onTestFinished }) => {
  const draw = 'echo >>draws; count=$(wc -l <draws); case $count in 2|3|5) exit 1;; esac; echo "draw $count"';
  const { batchpool } = runProject({ "draw.sh": draw }, onTestFinished);
  const first = await batchpool(["run", ...LOCAL, "-j1", ...flags, "sh", "draw.sh"], { input: "a\na\na\n" });
  expect(first.stdout).toBe("draw 1");
  expect(await batchpool(["rerun"])).toMatchObject({ stdout: "draw 4", exitCode: 1 });
  expect(await batchpool(["rerun"])).toMatchObject({ stdout: "draw 6", exitCode: 0 });
});

test.concurrent(
  "a rerun does not overwrite the output of an item that succeeded",
  async ({ expect, onTestFinished }) => {
    const { batchpool, path } = runProject({ "a/x": "first", "b/x": "second" }, onTestFinished);
    await batchpool(["run", ...LOCAL, "--outputs", "out/{/}", "cp", "{}", "out/{/}", ":::", "a/x", "b/x"]);
    const { stderr, exitCode } = await batchpool(["rerun"]);
    expect(readFileSync(path("out/x"), "utf8")).toBe("first");
    expect(stderr).toContain("The item b/x would overwrite out/x");
    expect(exitCode).toBe(2);
  },
);

test.concurrent("a detached run outlives its session, and its output is kept", async ({ expect, onTestFinished }) => {
  const { directory, batchpool, runs, path, starts } = runProject({ "hold-b": "", "fail-c": "" }, onTestFinished);
  const words = [process.execPath, CLI, "run", "--detach", ...LOCAL, ...LINE, ":::", "a", "b", "c"];
  // The shell hangs up on its whole process group, as a closing terminal does.
  const options = { cwd: directory, detached: true, reject: false };
  const { stdout: id, signal } = await execa("sh", ["-c", '"$@"; kill -HUP 0', "sh", ...words], options);
  expect(signal).toBe("SIGHUP");
  const [run] = await runs();
  expect(run).toMatchObject({ id, state: "running", command: words.slice(1) });
  process.kill(run.pid, "SIGHUP");

  const following = batchpool(["logs", id, "--follow"]);
  await until(() => starts().includes("b"));
  expect(await batchpool(["rerun"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(`cancel ${id}`) });
  rmSync(path("hold-b"));
  expect((await batchpool(["wait", id])).exitCode).toBe(1);
  const output = { stdout: "1:a\n2:b", stderr: expect.stringMatching(/no c\n[^]*1 of 3 commands failed/), exitCode: 0 };
  expect(await following).toMatchObject(output);
  expect(await batchpool(["logs"])).toMatchObject(output);
});

test.concurrent("a lost run is carried on, and an unfinished pipe is said", async ({ expect, onTestFinished }) => {
  const { batchpool, runs, path, starts } = runProject({ "hold-b": "" }, onTestFinished);
  const running = batchpool(["run", ...LOCAL, "-j", "1", ...LINE], { input: undefined });
  running.stdin.write("a\nb\nc\n");
  await until(async () => starts().includes("b") && (await runs())[0].tasks.done === 1);
  running.kill("SIGKILL");
  await running;
  const [lost] = await runs();
  expect(lost.state).toBe("lost");

  const detached = await batchpool(["rerun", "--detach"]);
  expect(detached.stderr).toContain("is incomplete: only its first 3 items");
  expect((await batchpool(["rerun", lost.id])).stderr).toContain(
    `${detached.stdout}, which carries on ${lost.id}, is still`,
  );
  await batchpool(["cancel", detached.stdout]);
  rmSync(path("hold-b"));
  const last = await batchpool(["rerun"]);
  expect(last).toMatchObject({ stdout: "2:b\n3:c", exitCode: 1 });
  expect(last.stderr).toContain(`The list of the run ${lost.id} was incomplete`);
  expect(starts().filter((item) => item === "a")).toHaveLength(1);
});

test.concurrent("mistakes in a detached line are reported, and leave no run", async ({ expect, onTestFinished }) => {
  const { batchpool, path } = runProject({ "bad.ckpt": "no checkpoint\n", ".batchpool/.keep": "" }, onTestFinished);
  const mistakes = [
    [["--detach", "--timeout", "soon"], "a\n", "timeout"],
    [["--detach", "--task-memory", "4"], "a\n", "Invalid `task-memory`"],
    [["--detach", "--checkpoint", "bad.ckpt"], "a\n", "CHECKPOINT_"],
    [["--detach"], Buffer.from([0x61, 0x0a, 0xff, 0x0a]), "UTF-8"],
    [["--master"], "a\n", "needs a batch system"],
    [["--master-walltime", "1h"], "a\n", "Add --master"],
  ];
  for (const [flags, input, words] of mistakes) {
    const result = await batchpool(["run", ...LOCAL, ...flags, ...LINE], { input });
    expect(result, words).toMatchObject({ stdout: "", failed: true, stderr: expect.stringContaining(words) });
  }
  expect(readdirSync(path(".batchpool"))).toEqual([".keep"]);
});

// The limit on the size of a file stands in for a full disk.
test.concurrent("a full disk gives one warning, and rerun says what it lacks", async ({ expect, onTestFinished }) => {
  const { directory, batchpool } = runProject({}, onTestFinished);
  const items = Array.from({ length: 40 }, (_, index) => `${index}`.padEnd(2000, "x"));
  const words = ["--fsize=16384", process.execPath, CLI, "run", ...LOCAL, "--", "sh", "-c", "echo $1", "{}", "{#}"];
  const { stdout, stderr } = await execa("prlimit", words, { cwd: directory, input: items.join("\n") });
  expect(stdout.split("\n")).toEqual(items.map((_, index) => `${index + 1}`));
  expect(stderr.match(/stays incomplete/g)).toHaveLength(1);
  const again = await batchpool(["rerun", "--dry-run"]);
  expect(again.stderr).toMatch(/only its first 8 items could be stored, and there were 40/);
});

test.concurrent("version 1 is read, whole or with lines missing", async ({ expect, onTestFinished }) => {
  const { directory, batchpool, path } = runProject({}, onTestFinished);
  const record = path(".batchpool/run/record");
  cpSync(join(import.meta.dirname, "fixtures/line-1"), record, { recursive: true });
  const edit = (name, change) => writeFileSync(join(record, name), change(readFileSync(join(record, name), "utf8")));
  const rerun = () => batchpool(["rerun", "--dry-run"]);
  expect((await rerun()).stderr).toContain("was started in /project, which cannot be entered");
  edit("line.json", (text) => text.replace("/project", directory));
  expect(await rerun()).toMatchObject({ stdout: "sh job.sh b 2 'x y'", exitCode: 0 });

  edit("events.jsonl", () => "");
  const { stdout, stderr } = await rerun();
  expect(stdout.split("\n")).toHaveLength(3);
  expect(stderr).toContain("It counts 2 commands as done without saying which");

  edit("line.json", (text) => text.replace('"version": 1', '"version": 2'));
  expect((await rerun()).stderr).toContain("VERSION_MISMATCH");
  rmSync(join(record, "line.json"));
  expect(await rerun()).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("it is a script's") });
});
