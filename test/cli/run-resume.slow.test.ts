import { copyFileSync, existsSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runProject } from "./run-support.js";

function projectWithFixture(name, files) {
  const project = runProject(files);
  copyFileSync(new URL(`fixtures/${name}.ckpt`, import.meta.url), join(project.directory, "a.ckpt"));
  return { ...project, again: (args, options) => project.run(["-j1", "--checkpoint", "a.ckpt", ...args], options) };
}

test("a checkpoint of release 0.1.0 replays, with no job and with a line in the record for each command", async () => {
  const job = `echo "$1" >> ran; printf "%s \\377\\n" "$*"; echo "err $1" >&2\n`;
  const { again, read, runs, tasks, cli, write } = projectWithFixture("release", { "job.sh": job });
  const items = ["a", "b", "a", "an item that is long enough for its key to be a digest"];
  const { stdout, stderr } = await again(["sh", "job.sh", ":::", ...items], { encoding: "latin1" });
  expect(stdout).toBe(items.map((item) => `${item} \xff`).join("\n"));
  expect(stderr).toContain("err a\nerr b\nerr a\n");
  expect(stderr).toContain("4 of 4 results came from the checkpoint a.ckpt. They were saved by an earlier release");
  expect(await tasks()).toMatchObject(items.map((item, index) => ({ name: "sh", index, item, state: "cached" })));
  const [run] = await runs();
  expect(run).toMatchObject({ state: "ended", tasks: { cached: 4, done: 0, cancelled: 0, waiting: 0 } });
  expect(read(`.batchpool/${run.id}/record/events.jsonl`)).not.toContain('"type":"job"');
  expect((await cli(["wait"])).exitCode).toBe(0);

  await again(["sh", "job.sh", ":::", "a", "a", "a", "c"]);
  expect(read("ran")).toBe("a\nc\n");
  write({ "job.sh": "exit 1" });
  expect((await again(["sh", "job.sh", ":::", "a"])).stderr).toContain("changed since: job.sh.");
  expect(await runs()).toHaveLength(2);
});

test("a result of release 0.1.0 is not replayed for words that now make another command", async () => {
  const { again } = projectWithFixture("release-number");
  expect((await again(["echo", "{#}", ":::", "a"])).stdout).toBe("1");
});

test("an item runs again if its number, its columns or the script that it names have changed", async () => {
  const { again, write } = projectWithFixture("version-2", { "one.sh": 'echo "one $1"\n', "1": "echo 'the other'" });
  const withRows = (...rows) => again(["--colsep", ",", "--header", ":", "sh", "{script}", "{#}", ":::", ...rows]);
  const stderr = "batchpool: 1 of 1 results came from the checkpoint a.ckpt.";
  expect(await withRows("script,x", "one.sh,1")).toMatchObject({ stdout: "one 1", stderr });
  expect(await withRows("script,x", "one.sh,0", "one.sh,1")).toMatchObject({ stdout: "one 1\none 2", stderr: "" });
  expect((await withRows("x,script", "one.sh,1")).stdout).toBe("the other");
  write({ "one.sh": 'echo "edited $1"' });
  expect((await withRows("script,x", "one.sh,1")).stdout).toBe("edited 1");
});

test("a script that a shell gets as $1 is noticed, and a file that is changed in place is not changed twice", async () => {
  const { run, write, read, directory } = runProject({ "a.sh": "echo old", "data.py": "1\n" });
  const again = () =>
    run(["--checkpoint", "a.ckpt", "sh", "-c", 'sh "$1"; echo 2 >> "$2"', "sh", ":::", "a.sh", ":::", "data.py"]);
  expect((await again()).stdout).toBe("old");
  expect((await again()).stderr).not.toContain("has changed");
  const later = new Date(Date.now() + 60_000);
  utimesSync(join(directory, "data.py"), later, later);
  expect((await again()).stderr).toContain("although the item's file has changed since, as data.py has.");
  expect(read("data.py")).toBe("1\n2\n");
  write({ "a.sh": "echo new" });
  expect((await again()).stdout).toBe("new");
});

test("with --inputs and --outputs, only what has changed runs, and a dry run lists just that", async () => {
  const { run, write, read, runs, tasks, directory } = runProject({ "in/a b.txt": "1", "in/c.txt": "2" });
  const command = ["sh", "-c", 'cp "$1" "$2"; echo "$1" | tee -a ran', "sh", "{}", "out/{/}"];
  const again = (...flags) =>
    run([...flags, "-j1", "--inputs", "{}", "--outputs", "out/{/}", ...command, ":::", "in/a b.txt", "in/c.txt"]);
  expect((await again("--dry-run")).stdout).toMatch(/ sh 'in\/a b.txt' 'out\/a b.txt'\n.* sh in\/c.txt out\/c.txt$/);
  expect(existsSync(join(directory, ".batchpool"))).toBe(false);

  await again();
  write({ "in/c.txt": "3" });
  const dry = await again("--dry-run");
  expect(dry.stdout).toMatch(/^sh -c .* sh in\/c.txt out\/c.txt$/);
  expect(dry.stderr).toContain("input changed: in/c.txt");
  expect(await again()).toMatchObject({
    stdout: "in/a b.txt\nin/c.txt",
    stderr: "batchpool: 1 task ran, 1 was up to date.",
  });
  expect([read("ran"), read("out/c.txt")]).toEqual(["in/a b.txt\nin/c.txt\nin/c.txt\n", "3"]);
  expect(await tasks()).toMatchObject([
    { item: "in/a b.txt", state: "cached" },
    { item: "in/c.txt", state: "done" },
  ]);
  expect(await runs()).toHaveLength(2);
});

test("an item whose files are wrong fails by itself, however far it is from the item that it clashes with", async () => {
  const others = Array.from({ length: 30 }, (_, index) => `in,${index}`);
  const items = ["in,first", "missing,x", "in,in", ...others, "in,first", "in,first/inner", "in,unmade"];
  const { run, tasks } = runProject({ in: "" });
  const command = ["sh", "-c", 'test "$1" = unmade || touch "$1"', "sh", "{2}"];
  const { stderr, exitCode } = await run([
    "--colsep",
    ",",
    "--inputs",
    "{1}",
    "--outputs",
    "{2}",
    ...command,
    ":::",
    ...items,
  ]);
  expect(stderr).toMatch(/5 of 36 commands failed:\n.* sh x \(item missing x\): it needs the input missing, /);
  expect(exitCode).toBe(1);
  const failed = (await tasks()).filter(({ state }) => state !== "done");
  expect(failed.map(({ item, error }) => [item, error.code])).toEqual([
    ["missing x", "NOT_FOUND"],
    ["in in", "INVALID_OPTION"],
    ["in first", "INVALID_OPTION"],
    ["in first/inner", "INVALID_OPTION"],
    ["in unmade", "OUTPUT_MISSING"],
  ]);
});
