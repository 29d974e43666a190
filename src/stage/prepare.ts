// Validates a whole stage, and only then gives it a directory.
import { randomBytes } from "node:crypto";
import { mkdir, stat, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { LocalSystem } from "../batch/systems/local/system.js";
import { renderScript } from "../batch/script.js";
import type { BatchSystem } from "../batch/system.js";
import { createBatchSystem, loadSystem } from "../batch/registry.js";
import { newTagPrefix } from "../batch/tags.js";
import { invalidOption } from "../common/errors.js";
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
  checkOptions,
  checkStageName,
  overlayRequest,
  type CheckedJob,
  type Settings,
} from "./options.js";
import type { StageJob, StageOptions } from "./types.js";

/** Batch systems obey some directives wherever they stand, even in a here-document. */
const LOOKS_LIKE_DIRECTIVE = /^#(\$|[A-Z]{3})/m;

export interface PreparedStage {
  directory: string;
  manifest: StageManifest;
  system: BatchSystem;
}

export async function prepareStage(
  name: string,
  stageJobs: readonly StageJob[],
  options: StageOptions,
): Promise<PreparedStage> {
  checkStageName(name);
  const settings = checkOptions(options);
  const jobs = checkJobs(stageJobs);
  const directory = resolve(settings.directory ?? ".batchpool/stages", `${name}-${randomBytes(4).toString("hex")}`);
  const system = systemFor(settings, directory);
  const { shebang, jobExtraDirectives, jobDirectivesSkip, jobNamePrefix = `${name}-` } = settings;
  const hasArrays = settings.jobArray && system.syntax.arrayIndex !== undefined;
  if (settings.jobArray && !hasArrays && system.name !== "local") {
    throw invalidOption("jobArray", true, `The ${system.name} system has no job arrays. Leave it out.`);
  }

  const plans = jobs.map((job) => {
    const request = {
      jobName: queueName(system, jobNamePrefix + job.name),
      ...overlayRequest(settings.request, job.request),
    };
    const planned = { ...job, request };
    return { ...planned, script: aboutJob(job.name, () => renderJobScript(system, directory, planned, settings)) };
  });
  await checkWorkingDirectories(jobs);
  // With a wrapper or extra arguments, the script does not tell what is asked for.
  if (system.name === "slurm" && !settings.submitCommand && !settings.submitArgs?.length && plans.length > 0) {
    const { preflight } = await import("../slurm-toolkit/preflight.js");
    await preflight([...groupBy(plans, shapeOf).values()].map(([first]) => first));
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
    captureStdout: settings.captureStdout,
    captureStderr: settings.captureStderr,
    jobs: plans.map(({ name, request, outputDirectory, outputs }) => ({ name, request, outputDirectory, outputs })),
  };
  await writeStage(directory, plans).catch((error: unknown) =>
    Promise.reject(storageFailed("write", directory, error)),
  );
  writeManifest(directory, manifest);
  return { directory, manifest, system };
}

export async function loadStage(path: string): Promise<PreparedStage> {
  if (typeof path !== "string") throw invalidOption("directory", path, "Pass a stage's `directory`.");
  const directory = resolve(path);
  const manifest = await readManifest(directory);
  const spec = manifest.system;
  // Working on a stage runs the commands or the module that it names.
  if ((await stat(manifestPath(directory))).uid !== process.getuid?.()) {
    throw invalidOption("directory", path, "This stage is another user's. Read its files, or open a copy of it.");
  }
  const isLocal = spec.name === "local" && spec.module === undefined;
  const system = isLocal ? new LocalSystem(spoolDirectory(directory)) : await loadSystem(spec);
  return { directory, manifest, system };
}

/** The same for jobs that ask for the same, whatever their names. */
export function shapeOf({ request }: PlannedJob): string {
  return JSON.stringify({ ...request, jobName: undefined }, Object.keys(request).sort());
}

/** Only Slurm takes any text as a job's name, and a stage must not fail elsewhere over a label. */
function queueName(system: BatchSystem, name: string): string {
  return system.name === "slurm" ? name : name.replaceAll(/[^\w.-]/g, "_").replace(/^(?![a-z])/i, "j");
}

function systemFor({ system, submitCommand, submitArgs, cancelCommand }: Settings, directory: string): BatchSystem {
  if (system === "local") return new LocalSystem(spoolDirectory(directory));
  if (typeof system === "string") return createBatchSystem(system, { submitCommand, submitArgs, cancelCommand });
  if (!submitCommand && !submitArgs && !cancelCommand) return system;
  throw invalidOption("system", system.name, "Give `submitCommand`, `submitArgs` and `cancelCommand` to the adapter.");
}

function renderJobScript(system: BatchSystem, stage: string, job: CheckedJob & PlannedJob, settings: Settings): string {
  const { directory, stdout, stderr } = jobFiles(stage, job.name);
  const { name, command, cwd = directory, outputDirectory = directory } = job;
  const isPlain = !LOOKS_LIKE_DIRECTIVE.test(command) && !command.includes("BATCHPOOL_END");
  const data = { name, command, cwd, directory, outputDirectory, endMark: isPlain ? "BATCHPOOL_END" : undefined };
  return renderScript("stage", system, { ...job.request, log: stdout, errorLog: stderr }, settings, data).text;
}

async function checkWorkingDirectories(jobs: CheckedJob[]): Promise<void> {
  for (const [cwd, [job]] of groupBy(jobs, ({ cwd }) => cwd)) {
    if (cwd === undefined) continue;
    const found = await stat(cwd).catch(() => undefined);
    if (found ? found.isDirectory() : job.mayCreateCwd) continue;
    aboutJob(job.name, () => {
      throw invalidOption("cwd", cwd, "There is no such directory. Create it first.");
    });
  }
}

async function writeStage(stage: string, plans: (PlannedJob & { script: string })[]): Promise<void> {
  await mkdir(dirname(stage), { recursive: true });
  await mkdir(stage, { mode: 0o700 }); // commands and logs may hold secrets
  await writeFile(join(stage, ".gitignore"), "*\n");
  await mkdir(journalDirectory(stage));
  await mkdir(join(stage, "jobs"));
  for (const { name, outputDirectory, script } of plans) {
    const files = jobFiles(stage, name);
    await mkdir(files.directory); // fails for names that this file system takes to be the same
    await writeFile(files.script, script, { mode: 0o755 });
    if (outputDirectory) await mkdir(outputDirectory, { recursive: true });
  }
}
