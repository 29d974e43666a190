// The options of a cluster whose jobs ask for what a working sbatch script does.
import { readFileSync } from "node:fs";
import { excludedBy, optionName } from "../../slurm-toolkit/sbatch-options.js";
import { withoutGpus } from "../../slurm-toolkit/gres.js";
import { readScript } from "../../slurm-toolkit/parse.js";
import { toOptions, toRequest, type ScriptRequest } from "../../slurm-toolkit/request.js";
import { inFile, unreadable } from "../../slurm-toolkit/script-file.js";
import { readBody } from "../../slurm-toolkit/set-up.js";
import { quoteWord } from "../../slurm-toolkit/words.js";
import { invalidOption } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import type { BatchClusterOptions } from "../backends/batch/options.js";

/** These are about the script's own work, or lay out tasks where a job of ours has one worker on each node. */
const NOT_FOR_WORKERS =
  /^(array|dependency|input|wait|test-only|quiet|wrap|signal|ntasks.*|gpus-per-task|cpus-per-task)$/;

/** The script's options that an override takes the place of. */
const REPLACED_BY: Partial<Record<keyof BatchClusterOptions, RegExp>> = {
  memory: /^mem(-per-.pu)?$/,
  jobMem: /^mem(-per-.pu)?$/,
  cores: /^cpus-per-gpu$/,
  gpus: /^gpus/,
  walltime: /^time$/,
  logDirectory: /^(output|error)$/,
};

export function optionsFromScript(path: string, overrides: BatchClusterOptions): BatchClusterOptions {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    throw unreadable(path, error);
  }
  const { components, lines, bodyIndex, warnings } = inFile(path, () => readScript(text));
  if (components.length > 1) {
    throw invalidOption("path", path, "It is a heterogeneous job. Keep one component, and use `addPool` for others.");
  }
  const { setUp, doubtful } = readBody(
    lines
      .slice(bodyIndex)
      .map((line) => line.text)
      .join("\n"),
  );
  for (const { line, message } of warnings) notify(`${path}, line ${line}: ${message}`);
  if (doubtful.length > 0 && !overrides.jobScriptPrologue) {
    notify(
      `Workers will not run these lines of ${path}. If they must, set \`jobScriptPrologue\`:\n${doubtful.join("\n")}`,
    );
  }

  const request = toRequest(components[0]!.values);
  const { jobName, account, qos, constraint, partitions, nodes, maxNodes, memoryBytes, timeSeconds, ...rest } = request;
  const { ntasks = 1, ntasksPerNode = Math.ceil(ntasks / (nodes ?? maxNodes ?? 1)), cpusPerTask } = request;
  const cores = (request.ntasks ?? request.ntasksPerNode ?? cpusPerTask) && ntasksPerNode * (cpusPerTask ?? 1);
  const extras: ScriptRequest = {
    ...rest,
    // As options of a cluster, these zeros would mean none, not all.
    memoryBytes: memoryBytes === 0 ? 0 : undefined,
    timeSeconds: timeSeconds === 0 ? 0 : undefined,
    gres: overrides.gpus === undefined ? rest.gres : withGpus(rest.gres, overrides.gpus),
    gpusPerNode:
      rest.gpusPerNode ?? rest.gpusPerTask?.toString().replaceAll(/\d+(?=,|$)/g, (n) => `${+n * ntasksPerNode}`),
    // Jobs must not share a log.
    output: /%\d*j/i.test(rest.output ?? "") ? rest.output : undefined,
    error: /%\d*j/i.test(rest.error ?? "") ? rest.error : undefined,
  };
  const options: BatchClusterOptions = {
    ...{ jobName, account, qos, constraint, nodes, cores },
    queue: overrides.partition ? undefined : partitions?.join(),
    memory: memoryBytes ? `${memoryBytes}B` : undefined,
    walltime: timeSeconds ? `${timeSeconds}s` : undefined,
    shebang: lines[0]?.text.startsWith("#!") ? lines[0].text : undefined,
    jobScriptPrologue: setUp,
  };
  const given = Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined));
  const jobExtraDirectives = [...directivesOf(extras, given), ...(overrides.jobExtraDirectives ?? [])];
  return { ...options, ...given, jobExtraDirectives };
}

/** A job has one `--gres`, so where that names more than GPUs, it has to carry them too. */
function withGpus(gres: string | undefined, gpus: number): string | undefined {
  const others = withoutGpus(gres);
  return others.length > 0 ? [...(gpus > 0 ? [`gpu:${gpus}`] : []), ...others].join() : undefined;
}

function directivesOf(request: ScriptRequest, overrides: BatchClusterOptions): string[] {
  const namesIn = (directives: readonly string[] = []): string[] =>
    directives.flatMap((directive) => optionName(directive.replace("#SBATCH", "").trim()) ?? []);
  const contradicted = namesIn(overrides.jobExtraDirectives).flatMap((name) => [name, ...excludedBy(name)]);
  const dropped = new Set([...contradicted, ...namesIn(overrides.jobDirectivesSkip)]);
  const patterns = Object.entries(REPLACED_BY).flatMap(([option, pattern]) => (option in overrides ? pattern : []));
  return [...toOptions(request)]
    .filter(([name]) => !dropped.has(name) && ![NOT_FOR_WORKERS, ...patterns].some((pattern) => pattern.test(name)))
    .map(([name, value]) => (value === true ? `--${name}` : `--${name}=${quoteWord(value)}`));
}
