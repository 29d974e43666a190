// What became of the trial's job, as findings.
import { dirname } from "node:path";
import type { JobView } from "../../protocol/views.js";
import { failed, passed, skipped, type Check, type Finding, type DoctorContext } from "./finding.js";
import { judgeAddresses } from "./network.js";
import type { NodeReport } from "./node-report.js";

/** The last line of the trial's prologue prints this. */
export const PROLOGUE_RAN = "batchpool: the prologue ran to its end";
const LINES_SHOWN = 12;
const IN_THE_JOB: Check[] = ["prologue", "node", "addon", "directory", "network"];
const SHARED = "must be on a file system that the nodes can see and write to.";

/** Words of a refusal, and the option that they point to. A refusal for the QOS speaks of accounting too. */
const BLAMED: [RegExp, string][] = [
  [/qos/i, "qos"],
  [/account|project/i, "account"],
  [/time ?limit|walltime|h_rt/i, "walltime"],
  [/parallel environment/i, "parallelEnvironment"],
  [/feature|constraint/i, "constraint"],
  [/memory/i, "memory"],
  [/gres|gpu/i, "gpus"],
  [/partition|queue/i, "queue"],
];

export function diagnoseSuccess(site: DoctorContext, directory: string, report: NodeReport): Finding[] {
  const { host, node, nodePath, directoryProblem, probes } = report;
  const problem = `${host} cannot write in ${directory} (${directoryProblem}).`;
  return [
    prologuePassed(site),
    passed("node", `${nodePath} is Node ${node}, and runs a task.`),
    passed("addon", "ZeroMQ loads, and the worker joins."),
    directoryProblem === undefined
      ? passed("directory", `${host} can read and write ${dirname(directory)}.`)
      : site.options.fileTransfer
        ? skipped("directory", `${problem} Files are transferred instead.`)
        : failed("directory", problem, "directory", SHARED),
    judgeAddresses(site, host, probes),
  ];
}

/** For a job that was refused, or can never start. */
export function diagnoseRefusal(message: string): Finding {
  // What comes before the batch system's own words names our script.
  const words = message.replace(/^Could not submit .*?\.sh: /, "");
  const option = BLAMED.find(([pattern]) => pattern.test(words))?.[1];
  if (option)
    return failed(
      "job",
      message,
      option,
      "must be one that the site allows you. If it refuses small jobs, add --full-size.",
    );
  return failed(
    "job",
    message,
    "jobExtraDirectives",
    "can add what the site demands, and --job-directives-skip drop what it refuses.",
  );
}

/** For a job that ran, and brought no worker. */
export function diagnoseLog(site: DoctorContext, { id, state, logPath }: JobView, log: string | undefined): Finding[] {
  const lines = log?.split("\n").filter((line) => line !== PROLOGUE_RAN) ?? [];
  const tail = lines.slice(-LINES_SHOWN).join("\n").trim();
  const evidence = `Job ${id} is ${state}. Its log, ${logPath}, ${tail ? `ends:\n${tail}` : "is empty."}`;
  const reached = (failure: Finding, ...successes: Finding[]): Finding[] =>
    IN_THE_JOB.map(
      (name) =>
        [failure, ...successes].find(({ check }) => check === name) ?? skipped(name, "The job did not get that far."),
    );

  if (log === undefined) {
    const option = site.options.logDirectory === undefined ? "directory" : "logDirectory";
    return reached(failed("directory", `Job ${id} is ${state}, and left no log at ${logPath}.`, option, SHARED));
  }
  if (/\bcd: .*(No such file|Permission denied|can't cd)/.test(log) && !/the prologue/.test(log)) {
    const advice = `${SHARED} So must the working directory, where jobs start.`;
    return reached(failed("directory", `The node cannot enter ${process.cwd()}. ${evidence}`, "directory", advice));
  }
  if (hasPrologue(site) && !log.includes(PROLOGUE_RAN)) {
    const advice = "must work on a compute node. If `module` or `conda` is not found, add --shebang '#!/bin/bash -l'.";
    return reached(failed("prologue", `It did not reach its end. ${evidence}`, "jobScriptPrologue", advice));
  }
  const [prologue, node] = [prologuePassed(site), passed("node", "It starts, and loads the worker.")];
  if (log.includes("Cannot read the connection file")) {
    return reached(failed("directory", `The node cannot read it. ${evidence}`, "directory", SHARED), prologue, node);
  }
  const directory = passed("directory", "The node can read it.");
  if (log.includes("Cannot reach the scheduler")) {
    const advice =
      "can choose ports that the firewall leaves open. Or run the script on a node, with `batchpool master`.";
    return reached(failed("network", `No address answers. ${evidence}`, "port", advice), prologue, node, directory);
  }
  if (/zeromq|\.node\b|ERR_DLOPEN_FAILED/.test(log)) {
    const advice =
      "can load a newer C++ runtime, as in `module load gcc`. Or install batchpool again on a compute node.";
    return reached(failed("addon", `ZeroMQ does not load. ${evidence}`, "jobScriptPrologue", advice), prologue, node);
  }
  const option =
    ["workerCommand", "nodePath", "launcher"].find((name) => site.options[name] !== undefined) ?? "nodePath";
  const advice = "must start Node 20 or later on a compute node, where batchpool's own files must be visible too.";
  return reached(failed("node", `The worker did not start. ${evidence}`, option, advice), prologue);
}

export function hasPrologue({ options }: DoctorContext): boolean {
  return Boolean((options.jobScriptPrologue as string[] | undefined)?.length);
}

function prologuePassed(site: DoctorContext): Finding {
  return hasPrologue(site) ? passed("prologue", "It ran to its end.") : skipped("prologue", "There is none.");
}
