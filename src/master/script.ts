// The job script of a master job.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { BatchSite } from "../batch/description.js";
import { toJobRequest } from "../batch/options/convert.js";
import type { JobTag } from "../batch/options/interfaces.js";
import { renderJob, type JobScript } from "../batch/script.js";
import type { JobRequest } from "../batch/system.js";
import { invalidOption } from "../common/errors.js";
import { programPath } from "../common/package.js";
import { absolutePath, asUserSpells } from "../common/paths.js";
import { joinShell, quoteShell } from "../common/shell.js";
import { loaderFlags } from "../functions/loader.js";
import { DEFAULT_MASTER_WALLTIME_SECONDS, withInherited, type SubmitterSettings } from "./inheritance.js";
import type { MasterSettings } from "./options.js";
import type { MasterProgram } from "./program-check.js";

const DEFAULT_CORES = 2;
/** Flags that tie node to a terminal, a debugger or a parent. `loaderFlags` decides about modules to preload. */
const OF_THIS_PROCESS = /^(-[eipr]+$|--(eval|print|input[-_]type|interactive|inspect|debug|watch|test|require|import))/;
const MAY_SET_UP_NODE = /NODE_|\b(npm|npx|yarn|pnpm|cd)\b/;

export interface MasterScript {
  script: JobScript;
  program: MasterProgram;
  logDirectory: string;
  jobTag?: JobTag;
}

/** `directory` is the submitting cluster's own subdirectory. */
export function renderMaster(
  site: BatchSite,
  directory: string,
  cluster: SubmitterSettings,
  own: MasterSettings,
): MasterScript {
  const { system, cwd } = site;
  const settings = withInherited(site, cluster, own);
  const nodePath = settings.nodePath ?? asUserSpells(process.execPath);
  const { nodeOptions = [], walltime = DEFAULT_MASTER_WALLTIME_SECONDS } = settings;
  const program = findProgram(settings, cwd);
  const logDirectory = absolutePath(settings.logDirectory ?? directory, cwd);
  const requeuing = planRequeuing(site, settings, walltime);
  const request: JobRequest = {
    jobName: `${cluster.jobName ?? "batchpool"}-master`,
    cores: DEFAULT_CORES,
    ...toJobRequest(settings),
    walltimeSeconds: walltime,
    log: { beforeId: join(logDirectory, "master-"), afterId: ".log" },
    ...requeuing.request,
  };
  // When the job is cancelled, the batch system ends its clusters' guardians too, so the script does their work.
  // It reads the program as it starts, because the package may be away when it ends.
  const guardianPath = quoteShell(asUserSpells(programPath("guardian.js")));
  const readGuardian = `${untraced(`batchpool_guardian=$(cat ${guardianPath} 2>&3)`)} || true`;
  const runGuardian = joinShell([nodePath, "--input-type=module", "-", "--master", JSON.stringify(system)]);
  const cancelWorkers = `${untraced('printf %s "$batchpool_guardian"')} | ${runGuardian}`;
  const nodeFlags = [...loaderFlags(), ...otherNodeFlags(), ...nodeOptions];
  const script = renderJob(system, request, {
    ...settings,
    jobScriptPrologue: [...requeuing.prologue, readGuardian, ...(settings.jobScriptPrologue ?? [])],
    jobScriptEpilogue: [cancelWorkers, ...(settings.jobScriptEpilogue ?? [])],
    onWarning: requeuing.onWarning,
    onStop: requeuing.onStop,
    cwd,
    environment: {
      BATCHPOOL_MASTER: createHash("sha256").update(directory).digest("hex").slice(0, 6),
      BATCHPOOL_MASTER_DIRECTORY: directory,
    },
    launcher: false,
    command: [nodePath, ...nodeFlags, program.path, ...program.args],
  });
  // A prologue can set NODE_OPTIONS, or make the files that the flags name.
  const isSetUpAlike = !settings.jobScriptPrologue?.some((line) => MAY_SET_UP_NODE.test(line));
  const runsThisNode = settings.nodePath === undefined && isSetUpAlike;
  return { script, program: { path: program.path, nodeFlags, runsThisNode }, logDirectory, jobTag: settings.jobTag };
}

/**
 * Under a user's `set -x`, the shell would copy the whole text of the guardian into the log.
 * The command can still reach the log, through descriptor 3.
 */
function untraced(command: string): string {
  return `{ ${command}; } 3>&2 2>/dev/null`;
}

function findProgram({ script, args }: MasterSettings, cwd: string): { path: string; args: readonly string[] } {
  if (script instanceof URL || script?.startsWith("file:"))
    return { path: asUserSpells(fileURLToPath(script)), args: args ?? [] };
  if (script !== undefined) return { path: absolutePath(script, cwd), args: args ?? [] };
  const [, running, ...runningArgs] = process.argv;
  const isInline = process.execArgv.some((flag) => /^(-e|-p|-pe|--eval|--print)(=|$)/.test(flag));
  if (!running || running === "-" || isInline) throw invalidOption("script", script, "No script is running. Name one.");
  return { path: asUserSpells(running), args: args ?? runningArgs.filter((arg) => arg !== "--submit") };
}

/** The rest of node's flags, such as `--expose-gc`, without which the script would not run as it does here. */
function otherNodeFlags(): string[] {
  // Each is a flag and the words of its value.
  const flags: [string, ...string[]][] = [];
  for (const word of process.execArgv) {
    if (word.startsWith("-")) flags.push([word]);
    else flags.at(-1)?.push(word);
  }
  return flags.filter((words) => !OF_THIS_PROCESS.test(words[0]) && loaderFlags(words, "").length === 0).flat();
}

/** What the option `requeue` adds to the request and to the script. */
interface Requeuing {
  request: Partial<JobRequest>;
  prologue: string[];
  onWarning?: string[];
  onStop?: string[];
}

function planRequeuing(
  { description, system }: BatchSite,
  settings: MasterSettings,
  walltimeSeconds: number,
): Requeuing {
  const { requeue, maxRequeues } = settings;
  // A site's default may be to requeue, which would run the script again unasked.
  if (!requeue) return { request: description.rerunsJobs ? { requeue: false } : {}, prologue: [] };
  if (!description.requeue) throw invalidOption("requeue", requeue, `${system.name} cannot do this. Leave it out.`);

  const { count, command, isPreempted } = description.requeue;
  const giveUp = `echo "batchpool: the master job has been requeued ${maxRequeues} times, which is maxRequeues" >&2`;
  const queueAgain = `if [ "${count}" -lt ${maxRequeues} ]; then ${command}; else ${giveUp}; fi`;
  // A fiftieth of the walltime, but from ten seconds to two minutes.
  const warningSeconds = Math.round(Math.min(Math.max(walltimeSeconds / 50, 10), 120));
  return {
    request: { requeue, warningSeconds },
    // The batch system requeues the job by itself too, and does not know the limit.
    prologue: [`if [ "${count}" -gt ${maxRequeues} ]; then ${giveUp}; exit 1; fi`],
    onWarning: [queueAgain],
    onStop: [`${isPreempted} || return 0`, queueAgain],
  };
}
