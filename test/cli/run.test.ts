import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, userProject } from "../support/user-project.js";

function project(files) {
  const { node, ...rest } = userProject(files);
  const cli = (args, options) =>
    node([join(ROOT, "dist/cli.js"), "run", ...args], { reject: false, input: "", ...options });
  return { ...rest, cli, run: (args, options) => cli(["--system", "local", ...args], options) };
}

test("output stays together and in order, and failures are listed", async () => {
  // The first command can end only after the second has, so the two overlap.
  const script = `echo "$1 start"; case $1 in a) until [ -e done ]; do sleep 0.01; done;; b) touch done;;
    *) echo "bad $1" >&2; exit 3;; esac; printf '%s end \\377\\n' "$1"`;
  const { run } = project({ "job.sh": script });
  const args = ["--jobs", "2", "--", "sh", "job.sh", "{}", ":::", "a", "b", "$(c)"];
  const { stdout, stderr, exitCode } = await run(args, { encoding: "latin1" });
  expect(stdout).toBe("a start\na end \xff\nb start\nb end \xff\n$(c) start");
  expect(stderr).toContain(
    "bad $(c)\nbatchpool: 1 of 3 commands failed:\n  sh job.sh '$(c)': exit code 3\nTo list them",
  );
  expect(exitCode).toBe(1);
});

test("with no batch system it runs here, on lines as people save them", async () => {
  const { cli, directory } = project();
  mkdirSync(join(directory, "bin"));
  symlinkSync("/bin/echo", join(directory, "bin/echo"));
  const options = { input: "\ufeffé 1\r\n\r\n  two \r\nthree", env: { PATH: join(directory, "bin") } };
  const { stdout, stderr, exitCode } = await cli(["--queue", "batch", "echo", "<{}>"], options);
  expect([stdout, exitCode]).toEqual(["<é 1>\n<two>\n<three>", 0]);
  expect(stderr).toContain("runs on this machine, without --queue.");
});

test("where a stand-in sbatch finds no cluster, it says how to run here", async () => {
  const { cli, directory } = project();
  mkdirSync(join(directory, "bin"));
  const refusal = "#!/bin/sh\necho 'sbatch: fatal: Could not establish a configuration source' >&2; exit 1\n";
  for (const name of ["sbatch", "squeue", "scancel", "scontrol", "sacct", "sinfo"])
    writeFileSync(join(directory, "bin", name), refusal, { mode: 0o755 });
  const { stderr, exitCode } = await cli(["echo", ":::", "a"], { env: { PATH: join(directory, "bin") } });
  expect(stderr).toMatch(/configuration source\nTo run on this machine .* add --system local\.$/);
  expect(exitCode).toBe(1);
});

test("a checkpoint repeats what succeeded, runs the rest, and notices an edited script", async () => {
  const { run, write, directory } = project({
    "job.sh": 'echo "$1" >> ran; echo "out $1"; test "$1" != b -o -e fixed',
  });
  const again = (...flags) => run([...flags, "-j1", "--checkpoint", "a.ckpt", "sh", "job.sh", ":::", "a", "b"]);
  expect((await again("--retries", "1")).exitCode).toBe(1);
  write({ fixed: "" });
  expect(await again()).toMatchObject({ stdout: "out a\nout b", exitCode: 0 });
  write({ "job.sh": "exit 1" });
  expect((await again()).stderr).toMatch(/changed since: job.sh\..*add --reuse/);
  expect(await again("--reuse")).toMatchObject({ stdout: "out a\nout b", exitCode: 0 });
  expect(readFileSync(join(directory, "ran"), "utf8")).toBe("a\nb\nb\nb\n");
});

test("a checkpoint notices an edit to a script inside `sh -c`, from the first run that finds the script", async () => {
  const { run, write } = project({ "first.sh": "echo 1" });
  const code = 'sh "first.sh" | cat; echo $$ > out.js; test ! -e later.sh || sh later.sh';
  const again = () => run(["-j1", "--checkpoint", "a.ckpt", "--", "sh", "-ec", code, ":::", "a"]);
  expect((await again()).stdout).toBe("1");
  write({ "later.sh": "echo 2" });
  expect(await again()).toMatchObject({ stdout: "1", exitCode: 0 });
  write({ "first.sh": "echo 3", "later.sh": "echo 4", "out.js": "" });
  expect((await again()).stderr).toContain("changed since: first.sh; later.sh. ");
});

test.each([
  [["-0", "{}", "60"], " no such\0", /^ {2}' no such' 60: no such program$/m],
  [["--timeout", "0.2s", "sleep"], "60", /^ {2}sleep 60: .*time/m],
])("%j fails as a command of its own", async (args, input, line) => {
  expect(await project().run(args, { input })).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(line) });
});

test("what a command has printed before its timeout is shown", async () => {
  const args = ["--timeout", "1s", "sh", "-c", "echo step; echo why >&2; sleep 60", "sh", ":::", "a"];
  expect(await project().run(args)).toMatchObject({
    exitCode: 1,
    stdout: "step",
    stderr: expect.stringMatching(/^why$/m),
  });
});

test.each([
  [["--", ":::", "a"], "", "Name a program"],
  [["echo"], Buffer.from("a\nb", "utf16le"), "Line 1 of stdin is not UTF-8"],
])("%j is wrong usage", async (args, input, words) => {
  expect(await project().run(args, { input })).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(words) });
});
