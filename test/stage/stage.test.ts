import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { openStage, runStage, submitStage } from "batchpool";
import { expect, test } from "vitest";
import { SLURM } from "../../src/batch/systems/slurm/description.js";
import { scratchDirectory } from "../support/scratch.js";
import { column, PATIENCE, stageContract } from "./contract.js";

const local = (more) => ({ system: "local", directory: scratchDirectory(), ...more });

stageContract({ system: "local" });

test("a job that reaches its walltime fails, even if its command takes the signal well", async () => {
  const job = { name: "a", command: "trap 'exit 0' TERM; sleep 300 & wait", request: { walltime: "1s" } };
  const { jobs } = await runStage("late", [job], local({ request: { walltime: "1h", queue: "unused" } }));
  expect(jobs[0]).toMatchObject({ status: "failed", state: "TIMEOUT", exitCode: 143, signal: 15 });
});

test("a job's script writes no temporary file for its command", async () => {
  // With the ways of bash 4.4, a here-document is a file. The limit leaves room for none as long as this command.
  const jobScriptPrologue = ["BASH_COMPAT=44", "ulimit -f 1"];
  const command = `echo 'it ran'\n# ${"x".repeat(2000)}`;
  const { jobs } = await runStage("full", [{ name: "a", command }], local({ jobScriptPrologue }));
  expect(jobs[0]).toMatchObject({ status: "completed", stdout: "it ran\n" });
});

test("a missing or malformed output is reported on its job, and the others are kept", async () => {
  const outputs = ["good.json", "bad.json", "none.txt", "binary.txt"].map((path) => ({ path }));
  const command = String.raw`printf '\xef\xbb\xbf[1]\r\n' > good.json; echo '{' > bad.json; printf '\xff' > binary.txt; echo hi`;
  const settings = local({ outputTimeout: "10ms", captureStdout: false });
  const { success, jobs } = await runStage("outputs", [{ name: "a", command, outputs }], settings);
  expect([success, jobs[0].status, jobs[0].outputs, jobs[0].stdout]).toEqual([
    false,
    "completed",
    { "good.json": [1] },
    "",
  ]);
  expect(column(jobs[0].outputErrors, "message").join()).toMatch(
    /bad.json is not valid JSON.*none.txt is missing.*not UTF-8/s,
  );
});

test("an output that appears late is waited for", async () => {
  const outputDirectory = join(scratchDirectory(), "new");
  const job = { name: "a", command: "pwd", outputDirectory, outputs: [{ path: "late.json" }] };
  const stage = await submitStage("late", [job], local({ outputTimeout: "50s" }));
  const results = stage.results();
  await expect.poll(async () => (await stage.status()).status, PATIENCE).toBe("completed");
  await stage.status();
  writeFileSync(join(outputDirectory, "late.json"), "7");
  expect((await results).jobs[0]).toMatchObject({ outputs: { "late.json": 7 }, stdout: `${outputDirectory}\n` });
});

test("an earlier run's output is not passed off as that of a job that failed", async () => {
  const outputDirectory = scratchDirectory();
  writeFileSync(join(outputDirectory, "old.json"), "1");
  utimesSync(join(outputDirectory, "old.json"), 1e9, 1e9);
  const outputs = [{ path: "old.json" }, { path: "new.json" }];
  const jobs = ["false", "true"].map((name) => ({
    name,
    command: `echo 2 > .${name}; mv .${name} new.json; ${name}`,
    outputDirectory,
    outputs,
  }));
  const results = await runStage("again", jobs, local());
  expect(results.artifacts).toEqual({ false: { "new.json": 2 }, true: { "old.json": 1, "new.json": 2 } });
  expect(results.jobs[0].outputErrors).toEqual([{ path: "old.json", message: expect.stringContaining("older") }]);
});

test("a shebang with -e changes nothing, and options are written as for a cluster", async () => {
  const options = local({ shebang: "#!/bin/bash -eu", request: { jobMem: "0" }, submitArgs: "--hold" });
  const { jobs } = await runStage("strict", [{ name: "a", command: "echo hi; exit 3" }], options);
  expect(jobs).toMatchObject([{ stdout: "hi\n", exitCode: 3 }]);
});

test.each([
  [{ gres: "gpu:1,tmp:9" }, { gpus: 0 }, { gres: "tmp:9", gpus: 0 }],
  [{ gpus: 1 }, { gres: "gpu:a100:2" }, { gres: "gpu:a100:2" }],
  [{ gpus: 1 }, { gres: "tmp:9" }, { gres: "tmp:9", gpus: 1 }],
])("a stage's %j under a job's %j is %j", (stage, job, request) => {
  expect(SLURM.overlayRequest(stage, job)).toEqual(request);
});

test("jobs wait for this machine's cores, and one that waits is cancelled without running", async () => {
  const request = { cores: 4 * availableParallelism() };
  const jobs = ["a", "b"].map((name) => ({ name, command: "sleep 300" }));
  const stage = await submitStage("full", jobs, local({ request }));
  expect(column((await stage.status()).jobs, "state")).toEqual(["RUNNING", "UNSUBMITTED"]);
  await stage.cancel();
  expect(await stage.results()).toMatchObject({
    status: "cancelled",
    jobs: [{ id: "1" }, { id: null, exitCode: null }],
  });
});

test.each([
  [{ name: "../up" }, "names a directory"],
  [{ name: ".." }, "names a directory"],
  [{ name: "a\nb" }, "names a directory"],
  [{ name: "ok" }, "duplicate"],
  [{ command: " " }, "empty"],
  [{ command: "a\r\nb" }, "CRLF"],
  [{ request: { memory: 4 } }, 'Job "bad": Invalid `memory`'],
  [{ request: { wall_time: "1h" } }, "Did you mean `walltime`"],
  [{ cwd: import.meta.filename }, "It is a file"],
  [{ outputs: [{ path: "../x" }] }, "outputDirectory"],
  [{ outputs: [{ path: "/etc/hostname" }] }, "outputDirectory"],
  [{ outputs: [{ path: "x", format: "yaml" }] }, '"json" or "text"'],
])("%j is refused before anything is written", async (fields, cause) => {
  const options = local();
  const jobs = [
    { name: "ok", command: "true" },
    { name: "bad", command: "true", ...fields },
  ];
  await expect(submitStage("s", jobs, options)).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: expect.stringContaining(cause),
  });
  expect(readdirSync(options.directory)).toEqual([]);
});

test("a stage's own name cannot escape either, and no jobs are no error", async () => {
  await expect(submitStage("../s", [], local())).rejects.toThrow("names a directory");
  expect(await runStage("s", [], local())).toMatchObject({ success: true, jobs: [] });
});

function copyOfFixture(name = "stage-1") {
  const directory = join(scratchDirectory(), "stage");
  cpSync(new URL(`fixtures/${name}`, import.meta.url), directory, { recursive: true });
  return directory;
}

test("a stage stored in format 1 opens, with no batch system", async () => {
  const results = await (await openStage(copyOfFixture())).results();
  expect(results.artifacts).toEqual({ fit: { "fit.json": { slope: 2 } }, broken: {}, dropped: {} });
  expect(results.jobs).toMatchObject([
    { id: "41", status: "completed", exitCode: 0, stdout: "done\n" },
    { id: "42", status: "failed", state: "TIMEOUT", exitCode: 143, signal: 15 },
    { id: null, status: "cancelled" },
  ]);
});

test("a local stage in format 1 that nobody saw end is read from its queue", async () => {
  const { jobs } = await (await openStage(copyOfFixture("stage-1-local"))).results();
  expect(jobs).toMatchObject([{ id: "1", status: "failed", state: "TIMEOUT", exitCode: 143 }]);
});

test("a local job in another PID namespace runs while its supervisor's heartbeat lasts, whatever its pid is here", async () => {
  const stage = await submitStage("s", [{ name: "a", command: "sleep 300" }], local());
  const record = JSON.parse(readFileSync(join(stage.directory, "local/1/job.json"), "utf8"));
  // The supervisor touches this file by its name.
  const asSeenFromOutside = { ...record, boot: "another namespace", pid: 2 ** 30 };
  writeFileSync(join(stage.directory, "local/1/job.json"), JSON.stringify(asSeenFromOutside));
  expect((await stage.status()).status).toBe("running");
  await stage.cancel();

  const directory = copyOfFixture("stage-1-local");
  rmSync(join(directory, "local/1/outcome.json"));
  writeFileSync(join(directory, "local/1/job.json"), JSON.stringify({ ...asSeenFromOutside, pid: process.pid }));
  utimesSync(join(directory, "local/1/job.json"), 0, 0);
  expect((await (await openStage(directory)).status()).status).not.toBe("running");
});

test("a directory that is no stage, a newer format and damage are told apart", async () => {
  const directory = copyOfFixture();
  mkdirSync(join(directory, "empty"));
  await expect(openStage(join(directory, "empty"))).rejects.toMatchObject({ code: "NOT_FOUND" });
  writeFileSync(join(directory, "journal/2.json"), "{");
  await expect((await openStage(directory)).status()).rejects.toThrow("2.json is damaged");
  const manifest = join(directory, "stage.json");
  writeFileSync(manifest, readFileSync(manifest, "utf8").replace('"version": 1', '"version": 2'));
  await expect(openStage(directory)).rejects.toMatchObject({ code: "VERSION_MISMATCH" });
});
