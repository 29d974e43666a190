// Stand-ins play a Slurm that refuses, is down, or is of another release.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { afterEach, expect, test, vi } from "vitest";
import { addCheckCommand } from "../../src/cli/check.js";
import { standIn } from "../slurm-toolkit/stand-in.js";
import { scratchDirectory } from "../support/scratch.js";

const SINFO = "echo 'lab|batch*|n1|idle|0/8/0/8|16000|0|(null)|gpu:0|up|1:00:00|1-4|UNLIMITED|'";
const failing = (message) => `echo '${message}' >&2; exit 1`;
const DOWN = failing("Unable to contact slurm controller (connect failure)");
const release = (version) => `[ "$1" != --version ] || echo slurm-wlm ${version}`;

afterEach(() => {
  vi.restoreAllMocks();
  process.exitCode = undefined;
});

/** Checks a script in a scratch directory, for which DIR stands. That has a directory `logs`. */
async function check(line, { catalogue, ...commands } = {}) {
  standIn({ sinfo: SINFO, scontrol: "", sbatch: release("22.05.8"), ...commands });
  const directory = scratchDirectory();
  mkdirSync(join(directory, "logs"));
  writeFileSync(join(directory, "job.sh"), `#!/bin/bash\n${line.replaceAll("DIR", directory)}\n./fit\n`);
  writeFileSync(join(directory, "p.json"), JSON.stringify(catalogue ?? []));
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  const program = new Command();
  addCheckCommand(program);
  const flags = catalogue ? ["--partitions", join(directory, "p.json")] : [];
  await program.parseAsync(["check", join(directory, "job.sh"), ...flags], { from: "user" });
  return [process.exitCode ?? 0, log.mock.calls.join("\n").replaceAll(directory, "DIR")];
}

test("sbatch gets the script with --test-only, and its refusal is an error", async () => {
  const sbatch = `[ "$*" = --test-only ] && grep -q begin=later || exit 0; ${failing("Invalid --begin specification")}`;
  expect(await check("#SBATCH --begin=now", { sbatch })).toEqual([0, "DIR/job.sh: OK, the request fits."]);
  expect(await check("#SBATCH --begin=later", { sbatch })).toEqual([
    1,
    expect.stringMatching(/error: .*Invalid --begin/s),
  ]);
});

test.each([
  [{ sbatch: failing("sbatch: error: QOSMaxSubmitJobPerUserLimit") }, 0, /Could not ask sbatch.*QOSMaxSubmit/s],
  [{ sbatch: DOWN }, 0, /Could not ask sbatch/],
  [{ sbatch: "kill -9 $$" }, 0, /Could not ask sbatch/],
  [{ sinfo: DOWN }, 0, /Could not ask for the partitions/],
  [{ sbatch: DOWN, sinfo: DOWN }, 1, /the request is not checked/],
])("%j is not the script's fault", async (commands, status, message) => {
  const [exitCode, output] = await check("#SBATCH -t 5", commands);
  expect([exitCode, output]).toEqual([status, expect.stringMatching(message)]);
  expect(output).not.toMatch(/OK|job.sh: error/);
});

test.each([
  ["-o DIR/logs/%j.out", {}, 0, /^DIR.job.sh: OK, the request fits.$/],
  ["-J logs -D DIR -e %x/%j.err -o /dev/null", {}, 0, /^DIR.job.sh: OK, the request fits.$/],
  ["-e DIR/gone/%j.err", {}, 1, /:2: error: The log directory DIR.gone does not exist/],
  ["-o DIR/logs/%j/out", {}, 1, /:2: error: The log directory DIR.logs.%j does not exist/],
  ["-o DIR/logs", {}, 1, /:2: error: --output names a directory/],
  ["-o logs/%j.out", {}, 0, /:2: warning: .* beside the script/],
  ["-o DIR/gone/out", { sbatch: release("24.11.5") }, 0, /:2: warning: .* This Slurm makes it/],
  ["-o DIR/gone/out", { catalogue: [{ name: "batch" }] }, 0, /:2: warning: .* before Slurm 23.02/],
])("the log of %s, with %j", async (directive, commands, status, message) => {
  expect(await check(`#SBATCH ${directive}`, commands)).toEqual([status, expect.stringMatching(message)]);
});

test("with a catalogue, Slurm is not asked, and a state may be in capitals", async () => {
  const commands = { sbatch: failing("asked"), sinfo: failing("asked"), catalogue: [{ name: "batch", state: "UP" }] };
  expect(await check("#SBATCH -p batch", commands)).toEqual([0, "DIR/job.sh: OK, the request fits."]);
});

test.each([
  [[{ name: "a", cpus_per_node: 2, time_limit: 1 }], "`cpus_per_node` (did you mean `cpusPerNode`?), `time_limit`."],
  [[{ name: "a", nodeTypes: [{ nodes: 1, cpus: 1, memoryBytes: 1, gpus: [], gres: "" }] }], "unknown: `gres`"],
  [[], "It lists no partition"],
])("the catalogue %j is refused", async (catalogue, message) => {
  await expect(check("#SBATCH -c 4", { catalogue })).rejects.toThrow(message);
});
