import { isAbsolute, relative, resolve, sep } from "node:path";
import * as v from "valibot";
import { readGpus, withoutGpus } from "../slurm-toolkit/gres.js";
import type { BatchSystem, JobRequest } from "../batch/system.js";
import { SYSTEM_NAMES } from "../batch/registry.js";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import {
  duration,
  flag,
  parseOptions,
  size,
  sizeOrAll,
  text,
  texts,
  walltime,
  wholeNumber,
} from "../common/options.js";
import type { StageJob, StageOptions, StageOutput, StageRequest } from "./types.js";

const MAX_NAME_BYTES = 200;
const SYSTEMS = [...SYSTEM_NAMES, "local"] as const;

const words = v.optional(text);
const count = v.optional(wholeNumber(1));
const lines = v.optional(texts);
const nested = v.optional(v.unknown(), {});
const command = v.optional(
  v.union(
    [
      v.pipe(
        text,
        v.transform((line) => line.trim().split(/\s+/)),
      ),
      texts,
    ],
    "Use a string, or an array of strings.",
  ),
);
const isSystem = (value: unknown): boolean => typeof (value as Partial<BatchSystem> | null)?.submit === "function";
const name = v.pipe(
  text,
  v.check(
    (name) => !/[/\\\p{Cc}]|^\.\.?$/u.test(name) && name.isWellFormed() && Buffer.byteLength(name) <= MAX_NAME_BYTES,
    `It names a directory: use up to ${MAX_NAME_BYTES} bytes, without slashes or control characters, and not . or ..`,
  ),
);
const path = v.pipe(text, v.excludes("\0", "A path cannot hold a NUL."));

const REQUEST = {
  ...{ nodes: count, ntasks: count, cores: count, jobCpu: count, gpus: v.optional(wholeNumber(0)), gres: words },
  ...{ queue: words, partition: words, account: words, qos: words, constraint: words, jobName: words },
  ...{ memory: v.optional(size("memory")), jobMem: v.optional(sizeOrAll("jobMem")), disk: v.optional(size("disk")) },
  ...{ walltime: v.optional(walltime("walltime")), parallelEnvironment: words, resourceSpec: words, project: words },
} satisfies Record<keyof StageRequest, unknown>;

const OPTIONS = {
  system: v.optional(
    v.union(
      [v.picklist(SYSTEMS), v.custom<BatchSystem>(isSystem)],
      `Use a BatchSystem, or one of: ${SYSTEMS.join(", ")}.`,
    ),
    "slurm",
  ),
  request: nested,
  directory: v.optional(path),
  jobNamePrefix: v.optional(v.string("Use a string.")),
  shebang: v.optional(v.pipe(text, v.regex(/[/ ]bash(\s|$)/, 'Stages need bash, as in "#!/bin/bash -l".'))),
  ...{ jobExtraDirectives: lines, jobDirectivesSkip: lines, jobScriptPrologue: lines },
  ...{ submitCommand: command, submitArgs: command, cancelCommand: command },
  ...{ captureStdout: v.optional(flag, true), captureStderr: v.optional(flag, true) },
  pollInterval: v.optional(v.pipe(duration("pollInterval"), v.minValue(1, "It must be above zero."))),
  outputTimeout: v.optional(duration("outputTimeout"), "10s"),
  maxPendingJobs: count,
  jobArray: v.optional(flag, false),
} satisfies Record<keyof StageOptions, unknown>;

const JOB = {
  name,
  command: v.pipe(
    v.string("Use shell text."),
    v.regex(/\S/, "It cannot be empty."),
    v.check(
      (text) => !/\0|\r(\n|$)/.test(text),
      "bash reads neither NUL nor Windows line endings (CRLF). Remove them.",
    ),
  ),
  request: nested,
  cwd: v.optional(path),
  outputDirectory: v.optional(path),
  outputs: v.optional(v.array(v.unknown(), "Use an array of { path, format }."), []),
} satisfies Record<keyof StageJob, unknown>;

const OUTPUT = { path, format: v.optional(v.picklist(["json", "text"], 'Use "json" or "text".')) };

export type Settings = Omit<v.InferOutput<v.ObjectSchema<typeof OPTIONS, undefined>>, "request"> & {
  request: Partial<JobRequest>;
};

export interface CheckedJob {
  name: string;
  command: string;
  request: Partial<JobRequest>;
  cwd?: string;
  /** Whether `cwd` is an `outputDirectory` that the user named. Any other must exist already. */
  mayCreateCwd: boolean;
  outputDirectory?: string;
  outputs: Required<StageOutput>[];
}

export function checkStageName(stageName: string): void {
  parseOptions({ name }, { name: stageName });
}

export function checkOptions(options: StageOptions): Settings {
  const settings = parseOptions(OPTIONS, options);
  return { ...settings, request: checkRequest(settings.request) };
}

export function checkJobs(jobs: readonly StageJob[]): CheckedJob[] {
  if (!Array.isArray(jobs)) throw invalidOption("jobs", jobs, "Pass an array of { name, command }.");
  const names = new Set<string>();
  return Array.from(jobs, (job: StageJob, index) =>
    aboutJob(typeof job?.name === "string" ? job.name : index, () => {
      const { request, outputs, ...checked } = parseOptions(JOB, job);
      if (names.has(checked.name))
        throw invalidOption("name", checked.name, "It is a duplicate. Names must be unique.");
      names.add(checked.name);
      const cwd = checked.cwd ?? checked.outputDirectory;
      const outputDirectory = cwd && resolve(checked.outputDirectory ?? cwd);
      return {
        ...checked,
        request: checkRequest(request),
        cwd: cwd && resolve(cwd),
        mayCreateCwd: checked.outputDirectory !== undefined && outputDirectory === resolve(cwd ?? ""),
        outputDirectory,
        outputs: outputs.map((output) => checkOutput(output, outputDirectory)),
      };
    }),
  );
}

/** A job's request over its stage's. GPUs that it asks for, in `gpus` or in `gres`, replace those in the other too. */
export function overlayRequest(stage: Partial<JobRequest>, job: Partial<JobRequest>): Partial<JobRequest> {
  if (job.gpus === undefined && readGpus(job.gres ?? "").size === 0) return { ...stage, ...job };
  return { ...stage, gpus: undefined, gres: withoutGpus(stage.gres).join() || undefined, ...job };
}

/** Says which job an error is about. */
export function aboutJob<Result>(job: string | number, check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof BatchpoolError)) throw error;
    const { code, message, option, value } = error;
    throw new BatchpoolError(code, `Job ${JSON.stringify(job)}: ${message}`, { details: { job, option, value } });
  }
}

/** Only the fields that are given, so that one request can be spread over another. */
function checkRequest(request: unknown): Partial<JobRequest> {
  const { partition, memory, jobMem, jobCpu, walltime, disk, ...rest } = parseOptions(REQUEST, request);
  if (partition && rest.queue && partition !== rest.queue) {
    throw invalidOption("partition", partition, "It is another name for `queue`. Give one of the two.");
  }
  const fields: Partial<JobRequest> = {
    ...rest,
    queue: rest.queue ?? partition,
    cores: jobCpu ?? rest.cores,
    memoryBytes: jobMem ?? memory,
    walltimeSeconds: walltime,
    diskBytes: disk,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

function checkOutput(output: unknown, directory: string | undefined): Required<StageOutput> {
  const { path, format = path.endsWith(".json") ? "json" : "text" } = parseOptions(OUTPUT, output);
  const inside = isAbsolute(path) ? directory && relative(directory, path) : path;
  if (inside && !inside.split(sep).includes("..")) return { path, format };
  throw invalidOption(
    "outputs",
    path,
    "Name a file inside the job's `outputDirectory`, and set that to read elsewhere.",
  );
}
