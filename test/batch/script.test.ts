import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { expandVariables, renderJob } from "../../src/batch/script.js";
import { createBatchSystem } from "../../src/batch/registry.js";
import { scratchDirectory } from "../support/scratch.js";

const slurm = createBatchSystem("slurm");
const REQUEST = {
  jobName: "sweep",
  queue: "batch",
  cores: 4,
  memoryBytes: 2 ** 31,
  walltimeSeconds: 600,
  log: { beforeId: "/logs/worker-", afterId: ".log" },
};
const render = (options, request) => renderJob(slurm, { ...REQUEST, ...request }, { command: ["work"], ...options });
const directives = (options, request) => render(options, request).text.match(/(?<=^#SBATCH ).*/gm);

describe("a whole script", () => {
  test("is short when there is only the command", () => {
    expect(render({ cwd: "/my project", command: ["node", "a b.js"] }).text).toBe(`#!/usr/bin/env bash
#SBATCH --job-name=sweep
#SBATCH --partition=batch
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=2G
#SBATCH --time=00:10:00
#SBATCH --output=/logs/worker-%j.log

export BATCHPOOL_JOB_ID="$SLURM_JOB_ID"
export BATCHPOOL_JOB_START="$(date +%s)"
cd '/my project' || exit

exec node 'a b.js'
`);
  });

  test("has everything in its place", async () => {
    const options = {
      shebang: "#!/bin/bash --login",
      jobDirectivesSkip: ["--mem"],
      jobExtraDirectives: ['--account="root"'],
      jobScriptPrologue: ["module load node"],
      jobScriptEpilogue: ["rm -rf $SCRATCH/work"],
      cwd: "/project",
    };
    await expect(render(options, { nodes: 3, gpus: 2, array: true }).text).toMatchFileSnapshot("scripts/slurm.sh");
  });
});

describe("directives", () => {
  const without = (...options) => directives().filter((line) => !options.includes(line.split("=")[0]));

  test.each([
    ["--mem", "--mem"],
    ["-n", "--ntasks"],
    ["-n 1", "--ntasks"],
    ["-J", "--job-name"],
    ["--cpus-per-task=", "--cpus-per-task"],
    ["#SBATCH -p", "--partition"],
    ["--mem-per-cpu", "nothing"],
  ])("skipping %j drops %s", (skip, dropped) => {
    expect(directives({ jobDirectivesSkip: [skip] })).toEqual(without(dropped));
  });

  test("a skip touches neither an extra nor a value that looks like it", () => {
    const options = { jobDirectivesSkip: ["--mem"], jobExtraDirectives: ["--mem=1G"] };
    const lines = directives(options, { jobName: "x--mem" });
    expect(lines.filter((line) => line.includes("--mem"))).toEqual(["--job-name=x--mem", "--mem=1G"]);
  });

  test.each([
    ["-t 5", ["--time"]],
    ["--mem-per-cpu=1G", ["--mem"]],
    ["-c2 --part debug", ["--cpus-per-task", "--partition"]],
    ["--x11=all", []],
  ])("the extra %j replaces %j", (extra, replaced) => {
    expect(directives({ jobExtraDirectives: [extra] })).toEqual([...without(...replaced), extra]);
  });

  test.each([
    [1.1 * 2 ** 30, "1127M"],
    [1.5 * 2 ** 30, "1536M"],
    [1, "1M"],
  ])("%d bytes are %s", (memoryBytes, text) => {
    expect(directives({}, { memoryBytes })).toContain(`--mem=${text}`);
  });

  test("srun follows the directives that won", () => {
    const options = { launcher: "srun", jobDirectivesSkip: ["-c"], jobExtraDirectives: ["-N 2-4"] };
    expect(render(options).text).toContain(
      'srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_ON_NODE"',
    );
  });

  test.each([
    ["jobName", {}, { jobName: "a\nrm x" }],
    ["logDirectory", {}, { log: { beforeId: "/a\r/", afterId: "" } }],
    ["logDirectory", {}, { log: "/a\\b" }],
    ["jobExtraDirectives", { jobExtraDirectives: ["--hold\nrm x"] }],
    ["jobExtraDirectives", { jobExtraDirectives: ["-J a b"] }],
    ["jobExtraDirectives", { jobExtraDirectives: ['-J "a'] }],
    ["jobExtraDirectives", { jobExtraDirectives: ["--account"] }],
    ["jobExtraDirectives", { jobExtraDirectives: ["-a 1-9"] }],
    ["jobDirectivesSkip", { jobDirectivesSkip: ["mem"] }],
    ["jobDirectivesSkip", { jobDirectivesSkip: ["--memm"] }],
    ["shebang", { shebang: "/bin/bash" }],
    ["shebang", { shebang: "#!/bin/tcsh" }],
  ])("a bad %s is refused: %j %j", (option, options, request) => {
    expect(() => render(options, request)).toThrow(expect.objectContaining({ code: "INVALID_OPTION", option }));
  });

  test.each(["slurm", "sge", "pbs", "lsf"])("%s reads back any account that it accepts", (name) => {
    const system = createBatchSystem(name);
    const property = fc.property(fc.string({ minLength: 1 }), (account) => {
      let header;
      try {
        ({ header } = renderJob(system, { jobName: "a", account }, { command: [] }));
      } catch (error) {
        return void expect(error).toMatchObject({ code: "INVALID_OPTION", option: "account" });
      }
      expect(header[1].value).toBe(account);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe.each(["#!/bin/bash", "#!/bin/bash -eu", "#!/bin/sh"])("run by %s", (shebang) => {
  function save(options) {
    const cwd = scratchDirectory();
    const path = join(cwd, "job.sh");
    writeFileSync(path, render({ shebang, cwd, ...options }).text, { mode: 0o700 });
    return [path, [], { encoding: "utf8", env: { ...process.env, SLURM_JOB_ID: "7", SPACED: "a  *" } }];
  }
  const run = (options) => spawnSync(...save(options));

  test("the epilogue runs, and the command's status is the job's", () => {
    const options = {
      jobScriptPrologue: ["if true; then", "  export RUN=7", "fi", "trap 'echo trap' EXIT", "[ -f nope ] && . nope"],
      command: ["sh", "-c", "echo $RUN $BATCHPOOL_JOB_ID; exit 3"],
      jobScriptEpilogue: ["false", "echo epilogue"],
    };
    expect(run(options)).toMatchObject({ status: 3, stdout: "7 7\nepilogue\ntrap\n", stderr: "" });
  });

  test("a failing prologue ends the job with its message", () => {
    const jobScriptPrologue = ["module() { echo no such module >&2; return 4; }", "module load nope", "echo later"];
    const { status, stdout, stderr } = run({ jobScriptPrologue, command: ["echo", "command"] });
    expect([status, stdout]).toEqual([4, ""]);
    expect(stderr).toMatch(/^no such module\nbatchpool: the prologue failed/);
  });

  test
    .runIf(shebang.includes("bash"))
    .each([["conda activate genes"], ["  conda activate genes # the right one"], ['. "$PWD/conda.sh" fail']])(
    "the message names the prologue's line, and no line of the function or file that failed: %s",
    (line) => {
      const write = `echo 'conda() { echo missing >&2; false; }; [ $# = 0 ] || conda' > conda.sh`;
      const jobScriptPrologue = [write, ". ./conda.sh", "PATH=/nowhere$(false; :)", "if true; then", line, "fi"];
      const { stderr } = run({ jobScriptPrologue, command: ["echo", "command"] });
      expect(stderr).toBe(`missing\nbatchpool: the prologue failed with status 1 at: ${line.trim()}\n`);
    },
  );

  const MODULE = "module() { echo no such module >&2; return 4; }";

  test.each([
    ["module load nope && echo activated"],
    ["true; true && module load 'a && b' && echo activated # why"],
    ["module load nope &&", "  echo activated"],
    ["true && true", "module load nope \\", "  && echo activated | cat"],
  ])("a chain that breaks off ends the job: %j", (...lines) => {
    const { status, stdout, stderr } = run({ jobScriptPrologue: [MODULE, ...lines], command: ["echo", "command"] });
    expect([status, stdout]).toEqual([4, ""]);
    expect(stderr).toMatch(/^no such module\nbatchpool: the prologue failed/);
  });

  test("a chain that asks a question, or is part of something else, does not", () => {
    const jobScriptPrologue = [
      ...[MODULE, "[ -f nope ] && . nope", "command -v nope >/dev/null && nope", "echo a | grep -q b && nope"],
      ...["module load nope && nope || true", "if module load nope && nope", "then nope; fi"],
      ...["cat <<END && true", "a && b", "END", "echo 'c &&", "d'", "# e && f"],
    ];
    expect(run({ jobScriptPrologue, command: ["true"] })).toMatchObject({ status: 0, stdout: "a && b\nc &&\nd\n" });
  });

  test("SIGTERM reaches the command, which is waited for", async () => {
    const command = ["sh", "-c", "trap 'sleep 0.1; echo left; exit 5' TERM; echo ready; while :; do sleep 0.05; done"];
    const job = spawn(...save({ command, jobScriptEpilogue: ["echo epilogue"] }));
    let output = "";
    job.stdout.on("data", (data) => (output += data)).once("data", () => job.kill());
    expect([(await once(job, "close"))[0], output]).toEqual([5, "ready\nleft\nepilogue\n"]);
  });

  test("only variables expand", () => {
    const command = [
      "echo",
      expandVariables("$SPACED/${SLURM_JOB_ID}x/${NOPE:-/tmp}/$(id) `id` '\"* ~ $1 ${a[$(id)]}"),
    ];
    expect(run({ command }).stdout).toBe("a  */7x//tmp/$(id) `id` '\"* ~ $1 ${a[$(id)]}\n");
  });
});

test("what fails harmlessly inside `module` or a sourced file does not end the job", () => {
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, "conda.sh"), 'false\nconda() { false; export ENV="$2$UNSET"; }\n');
  const jobScriptPrologue = ["source conda.sh", "conda activate science"];
  const { text } = render({ cwd, jobScriptPrologue, command: ["printenv", "ENV"] });
  writeFileSync(join(cwd, "job.sh"), text);
  expect(spawnSync("bash", ["job.sh"], { cwd, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "science\n" });
});
