// `after`, and the order that follows from `inputs` and `outputs`.
import { connect } from "batchpool";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { range, until } from "../../support/local.js";
import { errorOf, pipelineRig, WAIT } from "./support.js";

test("a task waits for `after`, and for whatever makes its inputs, however it spells them", async () => {
  const { sh, write, path, client, exists } = await pipelineRig({ "real/.keep": "" });
  symlinkSync("real", path("link"));
  symlinkSync("real/a", path("alias"));
  const maker = sh(`touch started; ${WAIT}; echo a >real/a; mkdir d; echo b >d/b; echo c >c; echo 'echo d' >made.sh`, {
    outputs: ["real/a", "d/", "made.sh"],
  });
  const readers = [
    sh("cat real/a", { inputs: "./d/../real/a" }),
    sh("cat link/a", { inputs: [path("link/a")] }),
    sh("cat alias", { inputs: ["alias"] }),
    sh("cat real/*", { inputs: ["real"] }),
    sh("cat d/b", { inputs: ["d/b"] }),
    sh("cat c", { after: [maker], inputs: ["c"] }),
    sh("sh made.sh", { cache: true }),
    sh("timeout 50 cat ./d/b", { cache: true }),
  ];
  const items = client.map((name) => readFileSync(name, "utf8"), [path("d/b")], { inputs: (name) => [name] });
  const afterMap = client.with({ after: items }).submit((...args) => args.length);
  await until(() => exists("started"));
  expect((await sh("echo free", { inputs: ["started"] })).stdout).toBe("free");
  expect(await readers[0].info()).toMatchObject({ state: "waiting", attempts: 0 });
  write("gate", "");
  expect((await Promise.all(readers)).map(({ stdout }) => stdout)).toEqual([..."aaaabcdb"]);
  expect([await items, await afterMap]).toEqual([["b\n"], 0]);
});

test("a failure is passed down by name, and other branches go on", async () => {
  const { sh, client, read } = await pipelineRig({ a: "stale" });
  const first = sh("exit 3", { name: "align", outputs: ["a"] });
  const second = sh("cp a b", { name: "sort", inputs: ["a"], outputs: ["b"] });
  const third = client.with({ after: [second] }).submit(function report() {});
  const other = sh("echo fine >c", { outputs: ["c"] });
  const [cause, direct, indirect] = await Promise.all([first, second, third].map(errorOf));
  expect(direct).toMatchObject({ code: "DEPENDENCY_FAILED", cause });
  expect(direct.message).toMatch(/^`sort` did not run\. It needs \S+\/a from `align`, which failed: .*exit code 3/);
  expect(indirect.message).toMatch(
    /^`report` did not run\. It needs `sort`, which did not run either, because `align`/,
  );
  expect(indirect.cause).toBe(cause);
  await other;
  expect(read("c")).toBe("fine\n");
});

test("an output that a task has failed to renew is not read later, unless the script replaces it", async () => {
  const { sh, write } = await pipelineRig({ a: "stale" });
  await errorOf(sh("exit 1", { outputs: ["a"] }));
  await expect(sh("cat a", { inputs: ["a"] })).rejects.toMatchObject({ code: "DEPENDENCY_FAILED" });
  write("a", "by hand");
  expect((await sh("cat a", { inputs: ["a"] })).stdout).toBe("by hand");
});

test("cancelling a task cancels those that wait for it, and frees its outputs", async () => {
  const { sh } = await pipelineRig();
  const first = sh("echo 1 >a", { outputs: ["a"], after: new Promise(() => {}) });
  const second = sh("cat a", { inputs: ["a"] });
  first.cancel();
  await expect(second).rejects.toMatchObject({ code: "CANCELLED", message: expect.stringContaining("was cancelled") });
  await sh("echo 2 >a", { outputs: ["a"] });
});

test.each([
  [{ outputs: ["d/a"] }, /`first` has not finished, and has it as an output/],
  [{ outputs: ["d/a/b"] }, /has \S+d\/a as an output/],
  [{ outputs: ["d"] }, /has \S+d\/a as an output/],
  [{ log: "first.log" }, /`first` has not finished, and has it as its log/],
  [{ inputs: ["x"], outputs: ["x"] }, /overlaps the task's input/],
  [{ inputs: ["x"], outputs: ["x/y"] }, /overlaps the task's input/],
  [{ inputs: ["x"], log: "x" }, /would be overwritten/],
  [{ inputs: ["x"], log: "x/y" }, /would be overwritten/],
  [{ log: "x", stdout: { file: "x" } }, /the log gets both/],
  [{ outputs: ["."] }, /The run itself is in there/],
  [{ outputs: [""] }, /Invalid `outputs/],
  [{ inputs: [3] }, /Invalid `inputs/],
  [{ after: [{ exitCode: 0 }] }, /without awaiting them/],
])("%j is refused", async (options, message) => {
  const { sh } = await pipelineRig({}, { jobs: 0 });
  sh("true", { name: "first", outputs: ["d/a"], log: "first.log" });
  await expect(sh("true", options)).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: expect.stringMatching(message),
  });
});

test("a map whose items share an output, or that has a checkpoint too, is refused as a whole", async () => {
  const { client, path } = await pipelineRig({}, { jobs: 0 });
  await expect(client.mapSettled(String, [1, 2], { outputs: [path("a")] })).rejects.toThrow(/\(item 0\) has not fin/);
  await expect(client.map(String, [1], { cache: true, checkpoint: path("c") })).rejects.toThrow("Invalid `checkpoint`");
});

test("a missing input is an error with no worker, also while the task's other inputs are being made", async () => {
  const { sh, client, path } = await pipelineRig({}, { jobs: 0 });
  sh("touch a", { outputs: ["a"] });
  await expect(sh("true", { inputs: ["a", "typo"] })).rejects.toMatchObject({ code: "NOT_FOUND", path: path("typo") });
  await expect(sh("true", { inputs: ["*.fq"] })).rejects.toThrow("Patterns are not expanded");
  await expect(sh("true", { inputs: ["/dev/null"] })).rejects.toThrow("neither an ordinary file nor a directory");
  const [item] = await client.mapSettled(String, [path("gone")], { inputs: (name) => name });
  expect(item.reason.code).toBe("NOT_FOUND");
});

test.each(["in this process", "connected"])("items of a stream %s wait for their own inputs alone", async (kind) => {
  const { cluster, client: local, path, write, directory } = await pipelineRig();
  await cluster.start();
  const client = kind === "connected" ? await connect(cluster.connectionFile) : local;
  client.exec("sh", ["-c", `${WAIT}; echo 0 >in/0`], { cwd: directory, outputs: ["in/0"] });
  for (const item of [1, 2]) write(`in/${item}`, `${item}\n`);
  const copy = (item, root) => {
    writeFileSync(`${root}/deep/out/${item}`, readFileSync(`${root}/in/${item}`));
    return item;
  };
  const files = { inputs: (item) => path(`in/${item}`), outputs: (item) => path(`deep/out/${item}`) };
  const order = [];
  for await (const item of client.stream(copy, range(3), { ...files, args: [directory], ordered: false })) {
    if (order.push(item) === 2) write("gate", "");
  }
  expect(order.at(-1)).toBe(0);
  await client.close();
});

test("readers of a directory each wait for all that was submitted into it before them", async () => {
  const { sh, write } = await pipelineRig();
  const make = (name, code = "true") => sh(`${code}; touch d/${name}`, { outputs: [`d/${name}`] });
  const list = () => sh("ls d", { inputs: ["d"] });
  const made = [make(1), make(2)];
  const early = [list(), list()];
  made.push(make(3, WAIT));
  const late = list();
  expect((await Promise.all(early)).map(({ stdout }) => stdout)).toEqual(["1\n2", "1\n2"]);
  write("gate", "");
  expect((await late).stdout).toBe("1\n2\n3");
});

test("a failure runs down a chain of any length", async () => {
  const { client } = await pipelineRig({}, { jobs: 0 });
  let last = client.with({ name: "first", inputs: ["/no/such/file"] }).submit(String);
  for (let link = 0; link < 3000; link++) last = client.with({ after: last }).submit(String);
  expect((await errorOf(last)).cause.code).toBe("NOT_FOUND");
});
