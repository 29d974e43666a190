import { isAbsolute, relative, sep } from "node:path";
import * as v from "valibot";
import { toJobRequest } from "../batch/options/convert.js";
import { rowsFor, schemasOf } from "../batch/options/row.js";
import { ALL_OPTIONS, DEFAULT_SYSTEM, SYSTEM_NAMES } from "../batch/registry.js";
import type { BatchSystem, JobRequest } from "../batch/system.js";
import { LOCAL_SYSTEM } from "../batch/systems/local/adapter.js";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { duration, flag, parseOptions, text, type ParsedOptions } from "../common/options.js";
import { absolutePath, asUserSpells, userPath } from "../common/paths.js";
import type { StageJob, StageOptions, StageOutput, StageRequest } from "./types.js";

const MAX_NAME_BYTES = 200;
const SYSTEMS = [...SYSTEM_NAMES, LOCAL_SYSTEM] as const;

const isAdapter = (value: unknown): boolean => typeof (value as Partial<BatchSystem> | null)?.submit === "function";
const name = v.pipe(
  text,
  v.check(
    (name) => !/[/\\\p{Cc}]|^\.\.?$/u.test(name) && name.isWellFormed() && Buffer.byteLength(name) <= MAX_NAME_BYTES,
    `It names a directory: use up to ${MAX_NAME_BYTES} bytes, without slashes or control characters, and not . or ..`,
  ),
);
/** `checkStageRequest` checks it afterwards, so that an error names the field and not the request. */
const request = v.optional(
  v.custom<StageRequest>(() => true),
  {},
);

/** Every system's options are here. The script's renderer refuses those that the stage's system cannot honour. */
export const STAGE_REQUEST_SCHEMAS = schemasOf(rowsFor(ALL_OPTIONS, "stageRequest"));

/** The options that stages share with clusters, and then their own. */
export const STAGE_SCHEMAS = {
  ...schemasOf(rowsFor(ALL_OPTIONS, "stage")),
  system: v.optional(
    v.union(
      [v.picklist(SYSTEMS), v.custom<BatchSystem>(isAdapter)],
      `Use a BatchSystem, or one of: ${SYSTEMS.join(", ")}.`,
    ),
    DEFAULT_SYSTEM,
  ),
  request,
  directory: v.optional(userPath, ".batchpool/stages"),
  jobNamePrefix: v.optional(v.string("Use a string.")),
  captureStdout: v.optional(flag, true),
  captureStderr: v.optional(flag, true),
  outputTimeout: v.optional(duration("outputTimeout"), "10s"),
};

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
  request,
  cwd: v.optional(userPath),
  outputDirectory: v.optional(userPath),
  outputs: v.optional(v.array(v.unknown(), "Use an array of { path, format }."), []),
} satisfies Record<keyof StageJob, unknown>;

const OUTPUT = { path: userPath, format: v.optional(v.picklist(["json", "text"], 'Use "json" or "text".')) };

export type StageSettings = Omit<ParsedOptions<typeof STAGE_SCHEMAS>, "request"> & { request: Partial<JobRequest> };

export interface CheckedJob {
  name: string;
  command: string;
  request: Partial<JobRequest>;
  cwd?: string;
  outputDirectory?: string;
  outputs: Required<StageOutput>[];
}

export function checkStageName(stageName: string): void {
  parseOptions({ name }, { name: stageName });
}

export function checkStageOptions(options: StageOptions): StageSettings {
  const settings = parseOptions(STAGE_SCHEMAS, options);
  if (settings.shebang !== undefined && !/[/ ]bash(\s|$)/.test(settings.shebang)) {
    throw invalidOption("shebang", settings.shebang, 'Stages need bash, as in "#!/bin/bash -l".');
  }
  return { ...settings, request: checkStageRequest(settings.request) };
}

export function checkJobs(jobs: readonly StageJob[]): CheckedJob[] {
  if (!Array.isArray(jobs)) throw invalidOption("jobs", jobs, "Pass an array of { name, command }.");
  const names = new Set<string>();
  return Array.from(jobs, (job: StageJob, index) =>
    aboutJob(typeof job?.name === "string" ? job.name : index, () => {
      const { request, outputs, ...checked } = parseOptions(JOB, job);
      if (names.has(checked.name)) {
        throw invalidOption("name", checked.name, "It is a duplicate. Names must be unique.");
      }
      names.add(checked.name);
      const cwd = checked.cwd ?? checked.outputDirectory;
      const outputDirectory = cwd && absolutePath(checked.outputDirectory ?? cwd);
      return {
        ...checked,
        request: checkStageRequest(request),
        cwd: cwd && absolutePath(cwd),
        outputDirectory,
        outputs: outputs.map((output) => checkOutput(output, outputDirectory)),
      };
    }),
  );
}

/** Runs `check`, and says in any error that it throws which job that is about. */
export function aboutJob<Result>(job: string | number, check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof BatchpoolError)) throw error;
    const { code, message, option, value } = error;
    throw new BatchpoolError(code, `Job ${JSON.stringify(job)}: ${message}`, { details: { job, option, value } });
  }
}

function checkStageRequest(request: unknown): Partial<JobRequest> {
  return toJobRequest(parseOptions(STAGE_REQUEST_SCHEMAS, request));
}

function checkOutput(output: unknown, directory: string | undefined): Required<StageOutput> {
  const { path, format = path.endsWith(".json") ? "json" : "text" } = parseOptions(OUTPUT, output);
  const inside = isAbsolute(path) ? directory && relative(asUserSpells(directory), asUserSpells(path)) : path;
  if (inside && !inside.split(sep).includes("..")) return { path, format };
  throw invalidOption(
    "outputs",
    path,
    "Name a file inside the job's `outputDirectory`, and set that to read elsewhere.",
  );
}
