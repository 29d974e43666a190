import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createBatchSystem } from "../../../../src/batch/registry.js";
import { findLog, foretellLog } from "../../../../src/batch/systems/slurm/log-names.js";
import { scratchDirectory } from "../../../support/scratch.js";

const header = (value) => [
  { option: "output", value },
  { option: "job-name", value: "fit" },
];

// The names are those that Slurm 22.05 gave.
test.each([
  ["A%A-a%a-J%J-j%j-n%n-s%s-t%t-x%x-%%", "1", "A1-a4294967294-J1-j1-n0-sbatch-t0-xfit-%"],
  ["%4j-%12j-%3t", "1", "0001-0000000001-000"],
  ["%A-%3a", "2_13", "2-013"],
  ["x\\%j-%j.out", "3", "x%j-%j.out"],
  ["%N-%j.out", "1", undefined],
  ["%j.out", "2_13", undefined],
])("the log %s of job %s is foretold as %s", (pattern, id, expected) => {
  expect(foretellLog(header(pattern), id)).toBe(expected);
});

test.each([
  ["%N-%j.out", { id: "7" }, "node1-7.out"],
  ["%N/%j.out", { id: "7" }, "node2/7.out"],
  ["%N.log", { id: "7", node: "node2.cluster" }, "node2.log"],
  ["%N-%j.out", { id: "7", node: "node[1-2]" }, "node1-7.out"],
  ["(%A_%a)-%j", { id: "7_2" }, "(7_2)-9"],
  ["%N.log", { id: "7" }, undefined],
  ["%N-%j.out", { id: "8" }, undefined],
])("the log %s of %j is found as %s", (pattern, job, expected) => {
  const cwd = scratchDirectory();
  for (const name of ["node1-7.out", "node1-17.out", "node2/7.out", "node1.log", "node2.log", "(7_2)-9", "(7_1)-8"]) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), "");
  }
  expect(findLog(header(pattern), job, cwd)).toBe(expected && join(cwd, expected));
});

test.each([
  ["-J fit -o %x/%x-%j.out -e %%x.err", ["--job-name=fit+t1", "--output=fit/fit-%j.out"]],
  ["-J 5%j -e %x.err", ["--job-name=5%j+t1", "--error=5%%j.err"]],
])("a tag in the job's name stays out of the logs' names: %s", async (directives, expected) => {
  const cwd = scratchDirectory();
  const scriptPath = join(cwd, "job.sh");
  writeFileSync(scriptPath, `#!/bin/sh\n#SBATCH ${directives}\n`);
  const system = createBatchSystem("slurm", { submitCommand: ["sh", "-c", 'echo "$@" > words; echo 7', "sbatch"] });
  await system.submit({ scriptPath, tag: "t1", jobTag: "name", cwd });
  expect(readFileSync(join(cwd, "words"), "utf8")).toBe(`--parsable ${expected.join(" ")} ${scriptPath}\n`);
});
