import { execa } from "execa";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "../support/scratch.js";
import { ROOT } from "../support/user-project.js";
import { doctor, JOB_PASSED, startDoctor } from "./doctor-support.js";

const squeue = async (...args) => (await execa("squeue", ["-h", ...args], { lines: true })).stdout;
const untilQueued = (count) =>
  vi.waitFor(async () => expect(await squeue("-t", "PD,R")).toHaveLength(count), { timeout: 15_000, interval: 200 });

afterEach(async () => expect(await squeue("-t", "PD,R")).toEqual([]));

test("a good site passes every check, with one small job", async () => {
  const flags = ["--cores=8", "--nodes=3", "--memory=12GB", "--walltime=20h", "--job-name=good"];
  const { exitCode, statuses, checks } = await doctor([...flags, "--job-script-prologue=export RUN=7"]);
  expect(statuses).toEqual({ commands: "ok", request: "ok", ...JOB_PASSED, "clean-up": "ok" });
  expect(checks.find(({ check }) => check === "network").message.split("\n")).toEqual([
    expect.stringMatching(/^From node\d, workers take 10.78.0.10.$/),
    "ib0 10.78.0.10: answers",
    "eth0 10.77.0.10: answers",
    "ext0 10.79.0.10: no answer",
  ]);
  expect(await squeue("-t", "all", "--name=good", "-o", "%D %c %m %l")).toEqual(["1 1 1G 10:00"]);
  expect(exitCode).toBe(0);
});

test.each([
  [["--queue=bach"], "request", "queue", /no partition bach[^]*one of: batch/],
  [["--submit-args=--partition=nope"], "request", "queue", /no partition nope/],
  [
    ["--queue=debug", "--walltime=1h"],
    "request",
    "walltime",
    /at most 5m[^]*--walltime.*lower, or --queue one of: batch/,
  ],
  [["--cores=2", "--job-cpu=99"], "request", "jobCpu", /99 CPUs/],
  [["--cancel-command=no-such-scancel"], "commands", "cancelCommand", /no no-such-scancel/],
  [["--interface=ib7"], "network", "interface", /ib0 \(10.78.0.10\)/],
  [["--account=nope"], "job", "account", /Invalid account/],
  [["--qos=nope"], "job", "qos", /Invalid qos/],
  [["--job-extra-directives=--hold", "--timeout=4s"], "job", "queue", /PENDING \(JobHeld/],
  [["--job-script-prologue=module load nodejs"], "prologue", "jobScriptPrologue", /module: command not found/],
  [["--job-script-prologue=exit 0"], "prologue", "jobScriptPrologue", /did not reach its end/],
  [["--job-script-prologue=true", "--node-path=/no/node"], "node", "nodePath", /\/no\/node: No such file/],
  [["--node-options=--bogus"], "node", "nodeOptions", /cannot run a task/],
  [["--interface=ext0"], "network", "interface", /ext0 10.79.0.10: no answer[^]*one of: ib0, eth0/],
  [["--host=10.79.0.10"], "network", "host", /one of: 10.78.0.10, 10.77.0.10/],
  [["--launcher=unshare --net"], "network", "port", /No address answers[^]*ENETUNREACH/],
])("%j fails the check of %s, and names `%s`", async (flags, check, option, words) => {
  const { exitCode, failures } = await doctor(flags);
  expect(failures).toMatchObject([{ check, option }]);
  expect(`${failures[0].message}\n${failures[0].fix}`).toMatch(words);
  expect(exitCode).toBe(1);
});

test("an addon that does not load on the node is told apart from node itself", async () => {
  // Stands in for a node whose C++ runtime is too old.
  const preload = join(scratchDirectory(), "old-runtime.cjs");
  writeFileSync(preload, 'process.dlopen = () => { throw new Error("version `GLIBCXX_3.4.29\' not found"); };');
  const { statuses } = await doctor([`--job-script-prologue=export NODE_OPTIONS=--require=${preload}`]);
  expect(statuses).toMatchObject({ prologue: "ok", node: "ok", addon: "failed", "clean-up": "ok" });
});

test("a directory that the node cannot see is diagnosed, with or without a log", async () => {
  const cwd = scratchDirectory();
  const hidden = join(cwd, "hidden");
  mkdirSync(hidden);
  const onNode = (...command) => execa(join(ROOT, "test/lab/slurm-lab"), ["on", "node4", ...command]);
  await onNode("mount", "-t", "tmpfs", "tmpfs", hidden);
  onTestFinished(() => onNode("umount", hidden));
  const flags = ["--queue=gpu", `--directory=${hidden}`];
  const runs = await Promise.all([doctor(flags, { cwd }), doctor([...flags, "--log-directory=logs"], { cwd })]);
  expect(runs.map(({ failures }) => failures)).toMatchObject([
    [{ check: "directory", option: "directory", message: expect.stringContaining("left no log") }],
    [{ check: "directory", option: "directory", message: expect.stringContaining("Cannot read the connection file") }],
  ]);
});

test("a job that stays in another cluster's queue is found there, and cancelled again", async () => {
  // The lab has one cluster. This squeue makes it another one: it lists nothing unless the cluster is named.
  const bin = scratchDirectory();
  const realSqueue = (await execa("sh", ["-c", "command -v squeue"])).stdout;
  const wrapper = `#!/bin/sh\ncase "$*" in *--clusters=lab*) exec ${realSqueue} "$@" ;; esac\n`;
  writeFileSync(join(bin, "squeue"), wrapper, { mode: 0o755 });
  const flags = ["--submit-args=--clusters=lab", "--cancel-command=true", "--job-extra-directives=--hold"];
  const { checks } = await doctor([...flags, "--timeout=2s"], { env: { PATH: `${bin}:${process.env.PATH}` } });
  expect(checks.at(-1)).toMatchObject({ check: "clean-up", status: "failed", option: "cancelCommand" });
}, 90_000);

test.each(["SIGINT", "SIGKILL"])("its job is cleaned up after %s", async (signal) => {
  const running = startDoctor(["--job-extra-directives=--hold"]);
  await untilQueued(1);
  running.kill(signal);
  await untilQueued(0);
});
