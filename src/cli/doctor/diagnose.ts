// Turns what became of the trial's job into findings. It searches a log only for fixed codes, and for the words of
// other programs: the shell, node and the batch system.
import { dirname } from "node:path";
import type { ClusterSettings } from "../../cluster/definition.js";
import type { BatchpoolError } from "../../common/errors.js";
import { JOIN_PROBLEM_CODES } from "../../protocol/reach.js";
import type { WorkerResources } from "../../protocol/resources.js";
import type { JobView } from "../../protocol/views.js";
import { failed, passed, skipped, type DoctorCheck, type DoctorContext, type Finding } from "./finding.js";
import { judgeAddresses } from "./network.js";
import { describeHardware, type NodeReport } from "./node-report.js";

/** The trial adds a last line to the prologue, which writes this to the log. */
export const PROLOGUE_RAN_CODE = "[PROLOGUE_RAN]";

const LINES_SHOWN = 12;
/** The checks that the job itself makes, in the order in which they are shown. */
const CHECKS_IN_THE_JOB: DoctorCheck[] = ["prologue", "node", "addon", "directory", "network"];
const MUST_BE_SHARED = "must be on a file system that the nodes can see and write to.";

/** As bash and dash say it. */
const CD_FAILED = /\bcd: .*(No such file|Permission denied|can't cd)/;
/** What node's error names when the addon does not load. */
const ADDON_FAILED = /zeromq|\.node\b|ERR_DLOPEN_FAILED/;

/** A batch system's words in a refusal, and the option that they point to. The first match counts. */
const OPTION_BY_WORDS: [RegExp, string][] = [
  // Before `account`, since a refusal for the QOS speaks of accounting too.
  [/qos|AssocMax/i, "qos"],
  [/account|project/i, "account"],
  [/time ?limit|walltime|h_rt/i, "walltime"],
  [/parallel environment/i, "parallelEnvironment"],
  [/feature|constraint/i, "constraint"],
  [/memory|MaxMem/i, "memory"],
  [/gres|gpu/i, "gpus"],
  [/partition|queue/i, "queue"],
];

/** A job that ran, and brought no worker. */
export interface WorkerlessJob {
  job: JobView;
  /** The end of its log. Absent if it left none. */
  log?: string;
  /** The directory that its script enters first. */
  cwd: string;
}

/** For a job whose worker ran the task. `directory` is the cluster's own. */
export function diagnoseSuccess(
  site: DoctorContext,
  directory: string,
  report: NodeReport,
  given: WorkerResources,
): Finding[] {
  const { host, node, nodePath, probes } = report;
  return [
    prologuePassed(site.definition.settings),
    passed("node", `${nodePath} is Node ${node}, and runs a task.\n${describeHardware(report, given)}`),
    passed("addon", "ZeroMQ loads, and the worker joins."),
    judgeDirectory(site, directory, report),
    judgeAddresses(site, host, probes),
  ];
}

/** For a job that was refused, or can never start. */
export function diagnoseRefusal({ message, stdout, stderr, reason }: BatchpoolError): Finding {
  const words = [stdout, stderr, reason].filter((text) => typeof text === "string").join("\n");
  const option = OPTION_BY_WORDS.find(([pattern]) => pattern.test(words))?.[1];
  if (option === undefined) {
    const advice = "can add what the site demands, and --job-directives-skip drop what it refuses.";
    return failed("job", message, "jobExtraDirectives", advice);
  }
  const advice = "must be one that the site allows you. If it refuses small jobs, add --full-size.";
  return failed("job", message, option, advice);
}

/** One finding for each check in the job: the step that failed, those that passed, and those that were not reached. */
export function diagnoseLog(settings: ClusterSettings, workerless: WorkerlessJob): Finding[] {
  const known = followJob(settings, workerless);
  return CHECKS_IN_THE_JOB.map(
    (name) => known.find(({ check }) => check === name) ?? skipped(name, "The job did not get that far."),
  );
}

export function hasPrologue({ jobScriptPrologue = [] }: ClusterSettings): boolean {
  return jobScriptPrologue.length > 0;
}

/** The findings for the job's steps, up to the one that failed. */
function followJob(settings: ClusterSettings, { job, log, cwd }: WorkerlessJob): Finding[] {
  if (log === undefined) {
    const message = `Job ${job.id} is ${job.state}, and left no log at ${job.logPath}.`;
    const option = settings.logDirectory === undefined ? "directory" : "logDirectory";
    return [failed("directory", message, option, MUST_BE_SHARED)];
  }

  const evidence = quoteLog(job, log);
  const isPastPrologue = log.includes(PROLOGUE_RAN_CODE);
  if (!isPastPrologue && couldNotEnter(cwd, log, settings)) {
    const advice = `${MUST_BE_SHARED} So must the working directory, where jobs start.`;
    return [failed("directory", `The node cannot enter ${cwd}. ${evidence}`, "directory", advice)];
  }
  if (!isPastPrologue && hasPrologue(settings)) {
    const advice = "must work on a compute node. If `module` or `conda` is not found, add --shebang '#!/bin/bash -l'.";
    return [failed("prologue", `It did not reach its end. ${evidence}`, "jobScriptPrologue", advice)];
  }

  const prologue = prologuePassed(settings);
  const node = passed("node", "It starts, and loads the worker.");
  if (log.includes(JOIN_PROBLEM_CODES.unreadableFile)) {
    return [prologue, node, failed("directory", `The node cannot read it. ${evidence}`, "directory", MUST_BE_SHARED)];
  }
  if (log.includes(JOIN_PROBLEM_CODES.unreachableScheduler)) {
    const directory = passed("directory", "The node can read it.");
    const advice =
      "can choose ports that the firewall leaves open. Or run the script on a node, with `batchpool master`.";
    return [prologue, node, directory, failed("network", `No address answers. ${evidence}`, "port", advice)];
  }
  if (ADDON_FAILED.test(log)) {
    const advice =
      "can load a newer C++ runtime, as in `module load gcc`. Or install batchpool again on a compute node.";
    return [prologue, node, failed("addon", `ZeroMQ does not load. ${evidence}`, "jobScriptPrologue", advice)];
  }
  const suspects = ["workerCommand", "nodePath", "launcher"] as const;
  const option = suspects.find((name) => settings[name] !== undefined) ?? "nodePath";
  const advice = "must start Node 20.15+ or 22.2+ on a compute node, where batchpool's own files must be visible too.";
  return [prologue, failed("node", `The worker did not start. ${evidence}`, option, advice)];
}

/** Whether the script's own `cd` failed. A prologue may have a `cd` too, so then the complaint must name `cwd`. */
function couldNotEnter(cwd: string, log: string, settings: ClusterSettings): boolean {
  const complaints = log.split("\n").filter((line) => CD_FAILED.test(line));
  if (!hasPrologue(settings)) return complaints.length > 0;
  return complaints.some((line) => line.includes(` ${cwd}: `) || line.endsWith(` ${cwd}`));
}

function quoteLog({ id, state, logPath }: JobView, log: string): string {
  const lines = log.split("\n").filter((line) => line !== PROLOGUE_RAN_CODE);
  const tail = lines.slice(-LINES_SHOWN).join("\n").trim();
  return `Job ${id} is ${state}. Its log, ${logPath}, ${tail ? `ends:\n${tail}` : "is empty."}`;
}

function prologuePassed(settings: ClusterSettings): Finding {
  return hasPrologue(settings) ? passed("prologue", "It ran to its end.") : skipped("prologue", "There is none.");
}

function judgeDirectory(site: DoctorContext, directory: string, { host, directoryProblem }: NodeReport): Finding {
  if (directoryProblem === undefined) return passed("directory", `${host} can read and write ${dirname(directory)}.`);
  const problem = `${host} cannot write in ${directory} (${directoryProblem}).`;
  if (site.definition.transfersFiles) return skipped("directory", `${problem} Files are transferred instead.`);
  return failed("directory", problem, "directory", MUST_BE_SHARED);
}
