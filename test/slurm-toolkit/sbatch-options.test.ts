import { expect, test } from "vitest";
import { excludedBy, optionName, readOptions } from "../../src/slurm-toolkit/sbatch-options.js";

const read = (line) => readOptions(line.split(" "));

test("options are read in every form, under their long names", () => {
  const { options, problems } = read("-N2 -J -x --time 5 --part=a -HOc 4 --nice --tasks-per-node=2 -koff --res=r");
  expect(problems).toEqual([]);
  expect(options.map(({ name, value }) => [name, value])).toEqual([
    ["nodes", "2"],
    ["job-name", "-x"],
    ["time", "5"],
    ["partition", "a"],
    ["hold", undefined],
    ["overcommit", undefined],
    ["cpus-per-task", "4"],
    ["nice", undefined],
    ["ntasks-per-node", "2"],
    ["no-kill", "off"],
    ["reservation", "r"],
  ]);
});

test.each([
  ["--cpu=2", "ambiguous", "--cpus-per-task"],
  ["--partiton=a", "unknown", "Did you mean --partition?"],
  ["-J a b", "stray", "`b`"],
  ["--exclusive user", "stray", "`user`"],
  ["-z", "stray", "-z"],
  ["-J", "missing-value", "--job-name"],
  ["--hold=yes", "unwanted-value", "--hold"],
])("%s is a problem", (line, kind, part) => {
  expect(read(line).problems).toMatchObject([{ kind, message: expect.stringContaining(part) }]);
});

test("a site's own option is kept", () => {
  expect(read("--x11 all -c2").options[0]).toEqual({ name: "x11", value: "all", isKnown: false, first: 0, last: 1 });
});

test("any spelling gives the long name", () => {
  const spellings = ["-J", "-Jx", "--job", "--mem", "--mem=1G", "--mem-per-c 1", "--cpu", "--x11", "mem"];
  const names = ["job-name", "job-name", "job-name", "mem", "mem", "mem-per-cpu", undefined, undefined, undefined];
  expect(spellings.map(optionName)).toEqual(names);
});

test("an option excludes its rivals", () => {
  expect(excludedBy("mem")).toEqual(["mem-per-cpu", "mem-per-gpu"]);
  expect(excludedBy("requeue")).toEqual(["no-requeue"]);
});
