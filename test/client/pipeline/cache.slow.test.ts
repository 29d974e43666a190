// Running only what has changed.
import { Client, LocalCluster } from "batchpool";
import { currentTask } from "batchpool/task";
import * as fs from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { linesOf, range, until } from "../../support/local.js";
import { errorOf, pipelineRig, WAIT } from "./support.js";

const LARGE = 2 << 20;

const twoSteps = (sh) => [
  sh("head -n 1 in >mid/a", { name: "first", inputs: ["in"], outputs: ["mid/a"] }),
  sh("cp mid/a out", { name: "second", inputs: ["mid/a"], outputs: ["out"] }),
];

test("contents decide, and an output that comes out the same stops the reruns", async () => {
  const { run, write, read, path, takeNotices } = await pipelineRig({ in: "one\ntwo\n" });
  expect(await run(twoSteps)).toEqual(["done", "done"]);
  expect(takeNotices()).toBe("2 tasks ran, 0 were up to date.\n");
  for (const name of ["in", "mid/a", "out"]) fs.utimesSync(path(name), 5, 5);
  expect(await run(twoSteps)).toEqual(["cached", "cached"]);
  write("in", "one\nTWO\n");
  takeNotices();
  expect(await run(twoSteps)).toEqual(["done", "cached"]);
  expect(takeNotices()).toBe("1 task ran, 1 was up to date.\n");

  const { mtime } = fs.statSync(path("in"));
  write("in", "ONE\nTWO\n");
  fs.utimesSync(path("in"), mtime, mtime);
  expect(await run(twoSteps)).toEqual(["done", "done"]);
  write("out", "one\n");
  expect(await run(twoSteps)).toEqual(["cached", "done"]);
  fs.rmSync(path("mid"), { recursive: true });
  expect(await run(twoSteps)).toEqual(["done", "cached"]);
  expect(await run(twoSteps, { cache: false })).toEqual(["done", "done"]);
  expect(await run(twoSteps)).toEqual(["cached", "cached"]);
  expect(read("out")).toBe("ONE\n");
});

test("a dry run says what has changed about a command, and starts nothing", async () => {
  const { run, write, path, takeNotices, directory, read } = await pipelineRig({ in: "", lib: "", "sub/x.py": "" });
  write("bin/tool", "#!/bin/sh\n", 0o755);
  write("plain", "#!/bin/sh\n", 0o755);
  const code = "echo run >>runs; tool; timeout 9 ./plain; sh lib; cat <text; (cd sub && cat x.py) >out";
  const base = { name: "it", inputs: ["in"], outputs: ["out"], env: { PATH: `${path("bin")}:/usr/bin:/bin` } };
  write("text", "");
  let line = code;
  let options = base;
  const step = (sh) => sh(line, { ...options, cwd: directory });
  const changes = [
    ["no earlier run is recorded", () => {}],
    ["input changed: in", () => write("in", "x")],
    ["output missing: out", () => fs.rmSync(path("out"))],
    ["output changed: out", () => write("out", "x")],
    ["program or script changed: tool", () => write("bin/tool", "#!/bin/sh\n#")],
    ["program or script changed: ./plain", () => write("plain", "#!/bin/sh\n#")],
    ["program or script changed: ./lib", () => write("lib", "#")],
    ["program or script changed: sub/x.py", () => write("sub/x.py", "#")],
    ["command line changed", () => (line = `${code} `)],
    ["env changed", () => (options = { ...options, env: { ...options.env, A: "1" } })],
    ["its directory or an option changed", () => (options = { ...options, input: "x" })],
    ["input added: text", () => (options = { ...options, inputs: ["in", "text"] })],
    ["input removed: text", () => (options = { ...options, inputs: ["in"] })],
  ];
  for (const [reason, change] of changes) {
    change();
    takeNotices();
    await run(step, { dryRun: true });
    expect(takeNotices()).toBe(`Would run \`it\`: ${reason}\n1 task would run, 0 were up to date.\n`);
    expect([await run(step), await run(step)]).toEqual([["done"], ["cached"]]);
  }
  expect(read("runs")).toBe("run\n".repeat(changes.length));
});

test("a dry run follows files, futures and every item, with no worker and without being awaited", async () => {
  const { client, sh, takeNotices, exists, path } = await pipelineRig({ in: "" }, { jobs: 0 });
  const dry = client.with({ dryRun: true });
  const [first] = twoSteps((code, options) => sh(code, { ...options, dryRun: true }));
  dry.submit(function parse() {}, first);
  dry.map(function each() {}, range(2), { outputs: (item) => path(`items/${item}`) });
  const stream = dry.stream(function flow() {}, range(3), { lookahead: 1, cache: true });
  await expect(stream.next()).rejects.toMatchObject({ code: "DRY_RUN" });
  await expect(first).rejects.toMatchObject({ code: "DRY_RUN" });
  dry.submit(function last() {});
  await client.close();
  let said = "";
  await until(() => (said += takeNotices()).includes("9 tasks would run"));
  expect(said).toContain("Would run `second`: input may change: mid/a\n");
  expect(said).toContain("Would run `parse`: it takes the result of `first`\n");
  expect(said).toMatch(/`each` \(item 1\)[^]*`flow` \(item 2\)[^]*`last`: it has neither/);
  expect([exists("mid"), exists("items")]).toEqual([false, false]);
});

test("a function is known by its code, what it captures and its arguments, with futures among them", async () => {
  const { run, path } = await pipelineRig();
  const tasks = (factor, base, fn = (x) => x * factor) => {
    return (_, client) => {
      const cached = client.with({ cache: true });
      const source = client.submit((x) => x, base);
      const scaled = cached.submit(fn, source);
      return [scaled, cached.submit((list, { n }) => list.length + n, [scaled], client.scatter({ n: base }))];
    };
  };
  expect(await run(tasks(2, 1))).toEqual(["done", "done"]);
  expect(await run(tasks(2, 1))).toEqual(["cached", "cached"]);
  expect(await run(tasks(3, 1))).toEqual(["done", "done"]);
  expect(await run(tasks(2, 5))).toEqual(["done", "done"]);
  expect(await run(tasks(2, 1, (x) => x + x))).toEqual(["done", "cached"]);
  expect(fs.readdirSync(path("cluster")).filter((name) => name.startsWith("cache"))).toHaveLength(1);
});

test("stored results come back whole: large, odd, with their classes, and one for each replicate", async () => {
  const { cluster, path } = await pipelineRig();
  class Point {
    norm() {
      return 5;
    }
  }
  const runs = path("runs");
  const make = (kind) => {
    fs.appendFileSync(runs, `${currentTask().index}\n`);
    const values = {
      large: Buffer.alloc(LARGE, 7),
      odd: [undefined, NaN, -0, 1n],
      none: undefined,
      point: new Point(),
    };
    return kind in values ? values[kind] : Math.random();
  };
  const items = ["large", "odd", "none", "point", "random", "random"];
  const once = async () => {
    const client = new Client(cluster, { cache: true, keepClasses: true });
    const streamed = [];
    for await (const value of client.stream(make, items)) streamed.push(value);
    const large = client.submit(make, "large");
    const length = await client.with({ cache: false }).submit((bytes) => bytes.length, large);
    await client.close();
    return [streamed[0].equals(Buffer.alloc(LARGE, 7)), length, ...streamed.slice(1)];
  };
  const first = await once();
  expect(first.slice(0, 4)).toEqual([true, LARGE, [undefined, NaN, -0, 1n], undefined]);
  const second = await once();
  expect(second).toStrictEqual(first);
  expect(second[4].norm()).toBe(5);
  expect(second[5]).not.toBe(second[6]);
  expect(linesOf(runs).sort()).toEqual([..."012345"]);
});

test("with nothing to do no job is started, and a large file that was only touched is read by one task", async () => {
  const { run, path, takeNotices, directory, write } = await pipelineRig({
    "data/ref": "a".repeat(LARGE),
    "data/b": "",
  });
  const steps = (sh) => range(3).map((n) => sh(`cp data/ref out${n}`, { inputs: ["data"], outputs: [`out${n}`] }));
  await run(steps);

  const adaptive = new LocalCluster({ cores: 1, directory: path("cluster") });
  onTestFinished(() => adaptive.close());
  await adaptive.adapt({ maximumJobs: 1 });
  const rerun = async () => {
    const client = new Client(adaptive);
    const futures = steps((code, options) => client.exec("sh", ["-c", code], { cwd: directory, ...options }));
    await Promise.all(futures);
    await client.close();
    return Promise.all(futures.map(async (future) => (await future.info()).state));
  };
  expect(await rerun()).toEqual(Array(3).fill("cached"));
  expect(adaptive.jobs).toEqual([]);

  fs.utimesSync(path("data/ref"), 5, 5);
  takeNotices();
  await run(steps, { dryRun: true });
  expect(takeNotices()).toContain("input may have changed: data");
  expect(await rerun()).toEqual(Array(3).fill("cached"));
  expect(adaptive.jobs).toHaveLength(1);
  expect(await run(steps, { dryRun: true })).toEqual(Array(3).fill("cached"));
  write("data/ref", "b".repeat(LARGE));
  expect(await rerun()).toEqual(Array(3).fill("done"));
});

test("a directory changes with any name or contents in it", async () => {
  const { run, write, path } = await pipelineRig({ "d/e/a": "1", elsewhere: "1" });
  const notText = Buffer.concat([Buffer.from(path("d/")), Buffer.of(0xff)]);
  fs.writeFileSync(notText, "1");
  fs.symlinkSync("..", path("d/e/loop"));
  fs.symlinkSync("../elsewhere", path("d/link"));
  const step = (sh) => sh("true", { inputs: ["d"], cache: true });
  const changes = [
    () => {},
    () => write("d/e/a", "2"),
    () => fs.renameSync(path("d/e/a"), path("d/e/b")),
    () => fs.mkdirSync(path("d/empty")),
    () => fs.writeFileSync(notText, "2"),
    () => write("elsewhere", "2"),
  ];
  for (const change of changes) {
    change();
    expect([await run(step), await run(step)]).toEqual([["done"], ["cached"]]);
  }
});

test.each([
  ["an input", "echo new >in"],
  ["an input, and back again", "cp in copy; echo new >in; sleep 0.02; cat copy >in"],
  ["its script", "echo '#' >>job.sh"],
])("a task during which %s has changed is not recorded", async (_, code) => {
  const { run, takeNotices } = await pipelineRig({ in: "old\n", "job.sh": `[ -e out ] || { ${code}; }; cp in out\n` });
  const step = (sh) => sh("sh job.sh", { inputs: ["in"], outputs: ["out"] });
  expect(await run(step)).toEqual(["done"]);
  expect(takeNotices()).toMatch(/^(in|job\.sh) changed while/);
  expect([await run(step), await run(step)]).toEqual([["done"], ["cached"]]);
});

test("a hard link to an input is no change to it", async () => {
  const { run } = await pipelineRig({ in: "x" });
  const step = (sh) => sh("ln -f in out", { inputs: ["in"], outputs: ["out"] });
  expect([await run(step), await run(step)]).toEqual([["done"], ["cached"]]);
});

test("a task that does not make its output fails, also if an older one is there", async () => {
  const { sh, path, read } = await pipelineRig({ old: "kept" });
  const error = await errorOf(sh("echo half >a", { name: "lazy", outputs: ["a", "b"] }));
  expect(error).toMatchObject({ code: "OUTPUT_MISSING", path: path("b"), message: expect.stringMatching(/^`lazy`/) });
  expect(read("a.incomplete")).toBe("half\n");
  await expect(sh("true", { outputs: ["old"] })).rejects.toThrow("What is there is from before");
  expect(read("old")).toBe("kept");
});

test("files from before in an output directory are pointed out", async () => {
  const { run, takeNotices } = await pipelineRig({ "parts/9": "" });
  await run((sh) => sh("touch parts/1", { name: "split", outputs: ["parts"] }));
  expect(takeNotices()).toContain("`split` has left 1 file from before in its output parts.");
});

test.each([
  ["fails", "exit 1", {}],
  ["fails with `reject: false`", "exit 1", { reject: false }],
  ["times out", "sleep 60", { timeout: "500ms" }],
])("what a task that %s has written is renamed, and nothing is deleted", async (_, ending, options) => {
  const { run, read, exists } = await pipelineRig({ "a.incomplete": "mine", untouched: "old" });
  const outputs = ["a", "d", "untouched"];
  await run((sh) => sh(`echo half >a; mkdir d; ${ending}`, { outputs, ...options }));
  expect([read("a.incomplete"), read("a.incomplete.1"), read("untouched")]).toEqual(["half\n", "mine", "old"]);
  expect([exists("a"), exists("d"), exists("d.incomplete")]).toEqual([false, false, true]);
});

test("each attempt starts without the output of the one before, unless it resumes from a saved state", async () => {
  const { sh, read, client, path } = await pipelineRig();
  await sh("echo $BATCHPOOL_TASK_ATTEMPT >>a; [ $BATCHPOOL_TASK_ATTEMPT = 2 ]", { outputs: ["a"], retries: 1 });
  expect([read("a"), read("a.incomplete")]).toEqual(["2\n", "1\n"]);
  await client.with({ outputs: [path("b")], retries: 1 }).submit(async (output) => {
    const { attempt, save } = currentTask();
    fs.appendFileSync(output, `${attempt}\n`);
    await save("begun");
    if (attempt === 1) throw new Error("Not yet.");
  }, path("b"));
  expect(read("b")).toBe("1\n2\n");
});

test("a task with the output of a cancelled one starts only when that has stopped", async () => {
  const { sh, read, exists, write } = await pipelineRig();
  const code = `trap 'touch stopping; ${WAIT}; echo late >>a; exit' TERM; echo half >a; sleep 60 & wait`;
  const cancelled = sh(code, { outputs: ["a"], grace: "50s" });
  await until(() => exists("a") && read("a") !== "");
  cancelled.cancel();
  const next = sh("echo whole >>a", { outputs: ["a"] });
  await until(() => exists("stopping"));
  await sh("true", { inputs: ["stopping"] });
  write("gate", "");
  await next;
  expect([read("a"), read("a.incomplete")]).toEqual(["whole\n", "half\nlate\n"]);
});

test("a file that the user puts in place of a queued task's output stays when that is cancelled", async () => {
  const { sh, write, read, client, cacheDirectory } = await pipelineRig({}, { jobs: 0 });
  const queued = sh("true", { outputs: ["a"] });
  await until(
    () => fs.existsSync(`${cacheDirectory}/1.cache`) && fs.readFileSync(`${cacheDirectory}/1.cache`).includes("path"),
  );
  write("a", "mine");
  queued.cancel();
  await queued.info();
  await client.close();
  expect(read("a")).toBe("mine");
});

test("`cache: false` replaces a stored result", async () => {
  const { sh, write } = await pipelineRig({ undeclared: "old" });
  const read = async (cache) => (await sh("cat undeclared", { cache })).stdout;
  await read(true);
  write("undeclared", "new");
  expect([await read(true), await read(false), await read(true)]).toEqual(["old", "new", "new"]);
});

test.each([
  ["a program built into an output directory", "mkdir -p d; cp /bin/true d/prog", { outputs: ["d"] }, "d/prog"],
  ["the file of `stdout`", "echo hi", { cache: true, stdout: { file: "said" } }, "said"],
  ["an input behind a link's `..`", "true; true", { cache: true, inputs: ["link/../x", "deep"] }, "deep/y"],
])("%s is kept track of", async (_, code, options, removed) => {
  const { run, path } = await pipelineRig({ "deep/er/z": "", "deep/x": "", "deep/y": "" });
  fs.symlinkSync("deep/er", path("link"));
  const step = (sh) => sh(code, options);
  await run(step);
  fs.rmSync(path(removed));
  expect([await run(step), await run(step)]).toEqual([["done"], ["cached"]]);
});

test("a task that reads a directory fails with a task that writes in it, and is later told of what that left", async () => {
  const { sh, takeNotices } = await pipelineRig();
  await errorOf(sh("echo half >out/b; exit 1", { outputs: ["out/b"] }));
  await expect(sh("cat out/*", { inputs: ["out"] })).rejects.toMatchObject({ code: "DEPENDENCY_FAILED" });
  sh("echo whole >out/b", { outputs: ["out/b"] });
  await sh("cat out/*", { inputs: ["out"] });
  expect(takeNotices()).toContain("holds out/b.incomplete, which a failed task has left");
});
