// The options of a cluster whose jobs ask for what a working sbatch script does.
import { readFileSync } from "node:fs";
import { overlayOptions } from "../../batch/options/row.js";
import { COMMON_OPTIONS } from "../../batch/options/table.js";
import { excludedBy, optionName } from "../../slurm-toolkit/sbatch-options.js";
import { withoutGpus } from "../../slurm-toolkit/gres.js";
import { notUtf8, REPLACEMENT_CHARACTER, type PlacedWord } from "../../slurm-toolkit/header.js";
import { readScript } from "../../slurm-toolkit/parse.js";
import { toOptions, toRequest, type ScriptRequest } from "../../slurm-toolkit/request.js";
import { inFile, unreadable } from "../../slurm-toolkit/script-file.js";
import { quoteWord } from "../../slurm-toolkit/words.js";
import { invalidOption } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { definedOptions, parseOptions } from "../../common/options.js";
import { userPath } from "../../common/paths.js";
import { POSIX_SHELL } from "../../common/shell.js";
import type { BatchClusterOptions } from "../../batch/options/interfaces.js";
import { prologueFromScript } from "./script-prologue.js";

/** sbatch options that are about the script's own work, or that lay out tasks: our jobs have one worker on each node. */
const NOT_FOR_WORKERS =
  /^(array|dependency|input|wait|test-only|quiet|wrap|signal|ntasks.*|gpus-per-task|cpus-per-task)$/;

/** For each override, the script's sbatch options that it takes the place of. */
const SBATCH_OPTIONS_DISPLACED: Partial<Record<keyof BatchClusterOptions, RegExp>> = {
  memory: /^mem(-per-.pu)?$/,
  jobMem: /^mem(-per-.pu)?$/,
  cores: /^cpus-per-gpu$/,
  gpus: /^gpus/,
  walltime: /^time$/,
  logDirectory: /^(output|error)$/,
};

/** Matches a log's name that has the job's id in it. Under any other name, all workers would share one log. */
const HAS_JOB_ID = /%\d*j/i;

export function optionsFromScript(givenPath: string, overrides: BatchClusterOptions): BatchClusterOptions {
  const { path } = parseOptions({ path: userPath }, { path: givenPath });
  const { request, lines, words } = readUsersScript(path);
  const shebang = lines[0]?.startsWith("#!") ? lines[0] : undefined;
  const given = definedOptions(overrides);
  const options = optionsFor(request, given);
  const damaged = words.find(({ text }) => text.includes(REPLACEMENT_CHARACTER));
  // A directive that is dropped or overridden does no harm.
  if (damaged && JSON.stringify(options).includes(REPLACEMENT_CHARACTER)) throw notUtf8(damaged.line.number, path);

  if (given.jobScriptPrologue !== undefined) return { shebang, ...options };
  if (shebang !== undefined && !POSIX_SHELL.test(shebang)) {
    notify(
      `${path} is not for a POSIX shell, so none of its lines is kept as set-up. Give any in \`jobScriptPrologue\`.`,
    );
    return { shebang, ...options };
  }
  return { shebang, ...options, jobScriptPrologue: prologueFromScript(path, lines.join("\n"), request.chdir) };
}

function optionsFor(request: ScriptRequest, given: BatchClusterOptions): BatchClusterOptions {
  // What has an option of its own becomes that option, and the rest becomes extra directives.
  const { jobName, account, qos, constraint, partitions, nodes, maxNodes, memoryBytes, timeSeconds, ...rest } = request;
  const { ntasks, ntasksPerNode, cpusPerTask } = request;
  const tasksPerNode = ntasksPerNode ?? Math.ceil((ntasks ?? 1) / (nodes ?? maxNodes ?? 1));
  const statesCpus = [ntasks, ntasksPerNode, cpusPerTask].some((count) => count !== undefined);
  const options: BatchClusterOptions = {
    jobName,
    account,
    qos,
    constraint,
    nodes,
    cores: statesCpus ? tasksPerNode * (cpusPerTask ?? 1) : undefined,
    queue: partitions?.join() || undefined,
    memory: memoryBytes ? `${memoryBytes}B` : undefined,
    walltime: timeSeconds ? `${timeSeconds}s` : undefined,
  };
  const extras: ScriptRequest = {
    ...rest,
    // To Slurm a zero means all memory, or no time limit. The cluster's options cannot say that.
    memoryBytes: memoryBytes === 0 ? 0 : undefined,
    timeSeconds: timeSeconds === 0 ? 0 : undefined,
    gres: given.gpus === undefined ? rest.gres : withGpus(rest.gres, given.gpus),
    gpusPerNode: rest.gpusPerNode ?? multiplyGpus(rest.gpusPerTask, tasksPerNode),
    output: HAS_JOB_ID.test(rest.output ?? "") ? rest.output : undefined,
    error: HAS_JOB_ID.test(rest.error ?? "") ? rest.error : undefined,
  };
  const jobExtraDirectives = [...directivesOf(extras, given), ...(given.jobExtraDirectives ?? [])];
  return { ...overlayOptions(COMMON_OPTIONS, options, given), jobExtraDirectives };
}

/** Reads the script, and tells the user of anything in the header that sbatch would misread. */
function readUsersScript(path: string): { request: ScriptRequest; lines: string[]; words: PlacedWord[] } {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    throw unreadable(path, error);
  }
  const { components, lines, warnings } = inFile(path, () => readScript(text));
  if (components.length > 1) {
    throw invalidOption("path", path, "It is a heterogeneous job. Keep one component, and use `addPool` for others.");
  }
  for (const { line, message } of warnings) notify(`${path}, line ${line}: ${message}`);
  const { values, words } = components[0]!;
  return { request: toRequest(values), lines: lines.map((line) => line.text), words };
}

/** Multiplies each count in a value such as `2` or `a100:1,v100:1`. */
function multiplyGpus(gpus: number | string | undefined, factor: number): string | undefined {
  return gpus?.toString().replaceAll(/\d+(?=,|$)/g, (count) => String(Number(count) * factor));
}

/** A job has only one `--gres`. If the script's names more than GPUs, it stays, and must carry the override's GPUs. */
function withGpus(gres: string | undefined, gpus: number): string | undefined {
  const others = withoutGpus(gres);
  return others.length > 0 ? [...(gpus > 0 ? [`gpu:${gpus}`] : []), ...others].join() : undefined;
}

/** The script's directives that suit a worker's job, and that no override skips, contradicts or displaces. */
function directivesOf(request: ScriptRequest, overrides: BatchClusterOptions): string[] {
  const namesIn = (directives: readonly string[] = []): string[] =>
    directives.flatMap((directive) => optionName(directive.replace("#SBATCH", "").trim()) ?? []);
  const contradicted = namesIn(overrides.jobExtraDirectives).flatMap((name) => [name, ...excludedBy(name)]);
  const dropped = new Set([...contradicted, ...namesIn(overrides.jobDirectivesSkip)]);
  const patterns = Object.entries(SBATCH_OPTIONS_DISPLACED).flatMap(([option, pattern]) =>
    option in overrides ? pattern : [],
  );
  return [...toOptions(request)]
    .filter(([name]) => !dropped.has(name) && ![NOT_FOR_WORKERS, ...patterns].some((pattern) => pattern.test(name)))
    .map(([name, value]) => (value === true ? `--${name}` : `--${name}=${quoteWord(value)}`));
}
