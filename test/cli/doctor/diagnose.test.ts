import { describe, expect, test } from "vitest";
import { diagnoseLog, diagnoseRefusal, PROLOGUE_RAN_CODE } from "../../../src/cli/doctor/diagnose.js";
import { BatchpoolError } from "../../../src/common/errors.js";
import { JOIN_PROBLEM_CODES } from "../../../src/protocol/reach.js";

const { unreadableFile, unreachableScheduler } = JOIN_PROBLEM_CODES;
const job = { id: "7", pool: "default", phase: "ended", state: "FAILED", logPath: "/logs/worker-7.log" };
const PROLOGUE = { jobScriptPrologue: ["module load nodejs"] };

const diagnose = (settings, log) => diagnoseLog(settings, { job, log, cwd: "/study" });
const checksWith = (status, findings) => findings.filter((each) => each.status === status).map(({ check }) => check);

describe("a job that brought no worker", () => {
  test.each([
    [undefined, {}, "directory", "directory", []],
    [undefined, { logDirectory: "/logs" }, "directory", "logDirectory", []],
    ["job.sh: line 9: cd: /study: No such file or directory", {}, "directory", "directory", []],
    ["job.sh: line 9: cd: /study: Permission denied", PROLOGUE, "directory", "directory", []],
    ["job.sh: 9: cd: can't cd to /study", PROLOGUE, "directory", "directory", []],
    ["job.sh: line 12: cd: /study/env: No such file or directory", PROLOGUE, "prologue", "jobScriptPrologue", []],
    ["job.sh: line 12: module: command not found", PROLOGUE, "prologue", "jobScriptPrologue", []],
    ["", PROLOGUE, "prologue", "jobScriptPrologue", []],
    [`${PROLOGUE_RAN_CODE}\n${unreadableFile} Any words.`, PROLOGUE, "directory", "directory", ["prologue", "node"]],
    [`${unreachableScheduler} Any words.`, {}, "network", "port", ["node", "directory"]],
    ["Error: libstdc++.so.6\n  code: 'ERR_DLOPEN_FAILED'", {}, "addon", "jobScriptPrologue", ["node"]],
    [`${PROLOGUE_RAN_CODE}\n/no/node: No such file or directory`, PROLOGUE, "node", "nodePath", ["prologue"]],
    ["apptainer: not found", { launcher: "apptainer exec x.sif" }, "node", "launcher", []],
    ["", { workerCommand: "worker", nodePath: "/bin/node" }, "node", "workerCommand", []],
  ])("with the log %j and %j fails at %s, and names `%s`", (log, settings, check, option, passed) => {
    const findings = diagnose(settings, log);
    expect(findings.map((each) => each.check)).toEqual(["prologue", "node", "addon", "directory", "network"]);
    expect(findings.filter(({ status }) => status === "failed")).toMatchObject([{ check, option }]);
    expect(checksWith("ok", findings)).toEqual(passed);
  });

  test("is not blamed for a `cd` that its prologue got over", () => {
    const log = `cd: /study: No such file or directory\n${PROLOGUE_RAN_CODE}\n${unreachableScheduler}`;
    expect(checksWith("failed", diagnose(PROLOGUE, log))).toEqual(["network"]);
  });

  test("is shown with the last lines of its log, less the trial's own", () => {
    const lines = Array.from({ length: 20 }, (_, index) => `line ${index}`);
    const { message } = diagnose(PROLOGUE, [...lines, PROLOGUE_RAN_CODE].join("\n"))[1];
    expect(message.split("\n")).toEqual([
      "The worker did not start. Job 7 is FAILED. Its log, /logs/worker-7.log, ends:",
      ...lines.slice(8),
    ]);
  });
});

test.each([
  [{ stderr: "sbatch: error: Job violates accounting/QOS policy" }, "qos"],
  [{ stderr: "sbatch: error: Invalid account or account/partition combination specified" }, "account"],
  [{ stdout: "Bad queue name. Job not submitted.", stderr: "" }, "queue"],
  [{ reason: "PartitionTimeLimit" }, "walltime"],
  [{ reason: "AssocMaxWallDurationPerJobLimit" }, "qos"],
  [{ reason: "MaxMemPerLimit" }, "memory"],
  [{ stderr: "Say what this job is for." }, "jobExtraDirectives"],
])("the refusal %j points to `%s`, whatever the error's own message says", (details, option) => {
  const error = new BatchpoolError("SUBMIT_FAILED", "Could not submit /project/qos/worker.sh.", { details });
  expect(diagnoseRefusal(error)).toMatchObject({ check: "job", status: "failed", message: error.message, option });
});
