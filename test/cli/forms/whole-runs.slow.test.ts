// Whole runs of `batchpool run`. Most are compared with the real GNU parallel, by their output and their exit status.
import { open } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { ROOT, userProject } from "../../support/user-project.js";

const FILES = {
  "paths.txt": "data/a.fq\ndata/b c.fq.gz\n$(é)\n",
  "sheet.tsv": "sample\treads\ns1\tdata/a.fq\ns2\tdata/b.fq\n",
};
const RUN = [join(ROOT, "dist/cli.js"), "run", "--system", "local"];
const EXIT_WITH_ITEM = ["sh", "-c", 'echo "ran ${1}"; exit "$1"', "sh", "{}"];
// Parallel would replace the `{1}` of `${1}`.
const withoutBraces = (word) => word.replace("${1}", "$1");

test.concurrent.for([
  ["--tag", ["printf", "%s\\n", "{1/.}", "{2}", "{#}", "::::", "paths.txt", ":::", "x", "y"]],
  ["--tag --header :", ["echo", "{reads//}/{sample}.bam", "{rate}", "::::", "-", ":::+", "rate", "1", "2"]],
  ["--dry-run", ["cp", "{}", "{/.}.{#}", ":::", "data/a.fq", "b"]],
  ["--halt now,fail=1", [...EXIT_WITH_ITEM, ":::", "0", "7", "0"]],
  ["--halt soon,fail=2", [...EXIT_WITH_ITEM, ":::", "3", "0", "4", "0"]],
  ["--halt now,success=1", [...EXIT_WITH_ITEM, ":::", "3", "0", "4"]],
])("%s %j", async ([flags, line], { onTestFinished }) => {
  const { node, directory } = userProject(FILES, onTestFinished);
  const options = { reject: false, input: FILES["sheet.tsv"], stripFinalNewline: false };
  const args = ["-j", "1", ...flags.split(" "), "--", ...line];
  const env = { PATH: process.env.PATH, HOME: directory };
  const [ours, theirs] = await Promise.all([
    node([...RUN, ...args], options),
    execa("parallel", ["--will-cite", "-kq", ...args.map(withoutBraces)], {
      ...options,
      cwd: directory,
      env,
      extendEnv: false,
    }),
  ]);
  expect(theirs.stdout, theirs.message).toMatch(/\S/);
  expect([ours.stdout, ours.exitCode], ours.stderr).toEqual([theirs.stdout, theirs.exitCode]);
});

test("a run that halts does not wait for the writer of its list", async ({ onTestFinished }) => {
  const { node, directory } = userProject({}, onTestFinished);
  await execa("mkfifo", ["list"], { cwd: directory });
  const pipe = await open(join(directory, "list"), "r+");
  onTestFinished(() => pipe.close());
  await pipe.write("7\n");
  const args = [...RUN, "--halt", "now,fail=1", "--", ...EXIT_WITH_ITEM, "::::", "list"];
  expect(await node(args, { reject: false })).toMatchObject({ stdout: "ran 7", exitCode: 7 });
});
