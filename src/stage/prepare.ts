// Validates a whole stage, and only then gives it a directory.
import { randomBytes } from "node:crypto";
import { mkdir, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { SystemDescription } from "../batch/description.js";
import { toSystemSettings } from "../batch/options/convert.js";
import { BUILT_IN_SYSTEMS, createAdapter, describeSystem, loadSystem } from "../batch/registry.js";
import { renderScript } from "../batch/script.js";
import type { BatchSystem, JobRequest } from "../batch/system.js";
import { describeCustomSystem } from "../batch/systems/custom/description.js";
import { LOCAL_SYSTEM } from "../batch/systems/local/adapter.js";
import { describeLocalSystem } from "../batch/systems/local/description.js";
import { newTagPrefix } from "../batch/tags.js";
import { invalidOption } from "../common/errors.js";
import { absolutePath } from "../common/paths.js";
import { storageFailed } from "../host/files.js";
import { groupBy } from "../common/group.js";
import {
  jobFiles,
  journalDirectory,
  manifestPath,
  readManifest,
  spoolDirectory,
  STAGE_VERSION,
  writeManifest,
} from "./manifest.js";
import type { StageManifest, PlannedJob } from "./manifest.js";
import {
  aboutJob,
  checkJobs,
  checkStageName,
  checkStageOptions,
  type CheckedJob,
  type StageSettings,
} from "./options.js";
import type { StageJob, StageOptions } from "./types.js";

/** Batch systems obey some directives wherever they stand, even between quotes. */
const LOOKS_LIKE_DIRECTIVE = /^#(\$|[A-Z]{3})/m;

interface StageSystem {
  description: SystemDescription;
  system: BatchSystem;
}

export interface PreparedStage extends StageSystem {
  directory: string;
  manifest: StageManifest;
}

export async function prepareStage(
  name: string,
  stageJobs: readonly StageJob[],
  options: StageOptions,
): Promise<PreparedStage> {
  checkStageName(name);
  const settings = checkStageOptions(options);
  const jobs = checkJobs(stageJobs);
  const directory = join(absolutePath(settings.directory), `${name}-${randomBytes(4).toString("hex")}`);
  const { description, system } = systemFor(settings, directory);
  const { shebang, jobExtraDirectives, jobDirectivesSkip, jobNamePrefix = `${name}-` } = settings;
  const hasArrays = settings.jobArray === true && system.syntax.arrayIndex !== undefined;
  // A stage that is written for a cluster can be tried on this machine unchanged.
  if (settings.jobArray && !hasArrays && !description.runsOnThisMachine) {
    throw invalidOption("jobArray", true, `The ${system.name} system has no job arrays. Leave it out.`);
  }

  const plans = jobs.map((job) => {
    const request = {
      jobName: queueName(description, jobNamePrefix + job.name),
      ...overlayRequest(description, settings.request, job.request),
    };
    const planned = { ...job, request };
    return { ...planned, script: aboutJob(job.name, () => renderJobScript(system, directory, planned, settings)) };
  });
  await checkWorkingDirectories(jobs);
  // With a wrapper or extra arguments, the script does not tell what is asked for.
  const scriptsTellAll = !settings.submitCommand && !settings.submitArgs?.length;
  if (description.preflight && scriptsTellAll && plans.length > 0) {
    const oneOfEachShape = [...groupBy(plans, requestShapeOf).values()].map(([first]) => first);
    await description.preflight(oneOfEachShape);
  }

  const manifest: StageManifest = {
    version: STAGE_VERSION,
    name,
    system: system.toJSON(),
    tagPrefix: newTagPrefix(),
    arrays: hasArrays ? { shebang, jobExtraDirectives, jobDirectivesSkip } : undefined,
    pollIntervalMs: settings.pollInterval,
    outputTimeoutMs: settings.outputTimeout,
    maxPendingJobs: settings.maxPendingJobs,
    jobTag: settings.jobTag,
    stuckJobs: settings.stuckJobs,
    captureStdout: settings.captureStdout,
    captureStderr: settings.captureStderr,
    jobs: plans.map(({ name, request, outputDirectory, outputs }) => ({ name, request, outputDirectory, outputs })),
  };
  try {
    await writeStage(directory, plans);
  } catch (error) {
    throw storageFailed("write", directory, error);
  }
  writeManifest(directory, manifest);
  return { directory, manifest, description, system };
}

export async function loadStage(path: string): Promise<PreparedStage> {
  if (typeof path !== "string") throw invalidOption("directory", path, "Pass a stage's `directory`.");
  const directory = absolutePath(path);
  const manifest = await readManifest(directory);
  const spec = manifest.system;
  // Working on a stage runs the commands or the module that its manifest names, so the manifest must be the user's own.
  if ((await stat(manifestPath(directory))).uid !== process.getuid?.()) {
    throw invalidOption("directory", path, "This stage is another user's. Read its files, or open a copy of it.");
  }
  const isLocal = spec.name === LOCAL_SYSTEM && spec.module === undefined;
  return { directory, manifest, ...(isLocal ? localSystem(directory) : withDescription(await loadSystem(spec))) };
}

/** A key that is equal for jobs that ask for the same, whatever their names. */
export function requestShapeOf({ request }: PlannedJob): string {
  return JSON.stringify({ ...request, jobName: undefined }, Object.keys(request).sort());
}

/** A name that the system takes: a stage must not fail over a label that it has made up. */
function queueName({ takesAnyJobName }: SystemDescription, name: string): string {
  return takesAnyJobName ? name : name.replaceAll(/[^\w.-]/g, "_").replace(/^(?![a-z])/i, "j");
}

function overlayRequest(
  description: SystemDescription,
  stage: Partial<JobRequest>,
  job: Partial<JobRequest>,
): Partial<JobRequest> {
  return description.overlayRequest?.(stage, job) ?? { ...stage, ...job };
}

function systemFor(settings: StageSettings, directory: string): StageSystem {
  const { system } = settings;
  if (system === LOCAL_SYSTEM) return localSystem(directory);
  const systemSettings = toSystemSettings(settings);
  if (typeof system === "string") {
    const description = describeSystem(system);
    return { description, system: createAdapter(description, systemSettings) };
  }
  const given = Object.keys(systemSettings).map((name) => `\`${name}\``);
  if (given.length === 0) return withDescription(system);
  throw invalidOption("system", system.name, `An adapter has its own settings. Give ${given.join(", ")} to it.`);
}

function localSystem(stage: string): StageSystem {
  const description = describeLocalSystem(spoolDirectory(stage));
  return { description, system: createAdapter(description, {}) };
}

/** For an adapter that is already made, by `createBatchSystem` or by a site. */
function withDescription(system: BatchSystem): StageSystem {
  return { description: BUILT_IN_SYSTEMS.get(system.name) ?? describeCustomSystem(() => system), system };
}

function renderJobScript(
  system: BatchSystem,
  stage: string,
  job: CheckedJob & PlannedJob,
  settings: StageSettings,
): string {
  const { directory, stdout, stderr } = jobFiles(stage, job.name);
  const { name, command, cwd = directory, outputDirectory = directory } = job;
  const hasDirective = LOOKS_LIKE_DIRECTIVE.test(command);
  const data = { name, command, cwd, directory, outputDirectory, hasDirective };
  return renderScript("stage", system, { ...job.request, log: stdout, errorLog: stderr }, settings, data).text;
}

async function checkWorkingDirectories(jobs: CheckedJob[]): Promise<void> {
  for (const [cwd, [job]] of groupBy(jobs, ({ cwd }) => cwd)) {
    if (cwd === undefined) continue;
    const found = await stat(cwd).catch(() => undefined);
    if (!found || found.isDirectory()) continue;
    aboutJob(job.name, () => {
      throw invalidOption("cwd", cwd, "It is a file. Name a directory.");
    });
  }
}

async function writeStage(stage: string, plans: (CheckedJob & { script: string })[]): Promise<void> {
  await mkdir(dirname(stage), { recursive: true });
  await mkdir(stage, { mode: 0o700 }); // commands and logs may hold secrets
  await writeFile(join(stage, ".gitignore"), "*\n");
  await mkdir(journalDirectory(stage));
  await mkdir(join(stage, "jobs"));
  for (const { name, cwd, outputDirectory, script } of plans) {
    const files = jobFiles(stage, name);
    await mkdir(files.directory); // fails for names that this file system takes to be the same
    await writeFile(files.script, script, { mode: 0o755 });
    if (cwd) await mkdir(cwd, { recursive: true });
    if (outputDirectory) await mkdir(outputDirectory, { recursive: true });
  }
}
