// One real job, through a real cluster, whose guardian cancels it however this process ends.
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../../client/client.js";
import type { ClusterDefinition } from "../../cluster/definition.js";
import { describeJobs } from "../../cluster/describe.js";
import { ClusterRuntime } from "../../cluster/runtime.js";
import { BatchpoolError, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { workingDirectory } from "../../common/paths.js";
import { after } from "../../common/timer.js";
import { formatDuration, GiB } from "../../common/units.js";
import { logTail } from "../../host/log-tail.js";
import { readConnectionFile } from "../../protocol/connection-file.js";
import type { JobView } from "../../protocol/views.js";
import { checkCleanUp } from "./clean-up.js";
import { diagnoseLog, diagnoseRefusal, diagnoseSuccess, hasPrologue, PROLOGUE_RAN_CODE } from "./diagnose.js";
import { failed, passed, type DoctorContext, type Finding } from "./finding.js";
import { trialNetwork } from "./network.js";
import { reportFromNode } from "./node-report.js";

const SMALL_WALLTIME_SECONDS = 600;
const TELL_EVERY_MS = 15_000;
/** A shared file system can take this long to show a new log. */
const LOG_DELAY_MS = 5000;
const LOG_LOOK_EVERY_MS = 250;
const LOG_LINES = 1000;

export interface TrialOptions {
  timeoutMs: number;
  isFullSize: boolean;
}

/** Either the findings are known, or a job has brought no worker and its log has to say why. */
type TrialOutcome = { findings: Finding[] } | { workerlessJob: JobView };

export async function* runTrial(site: DoctorContext, { timeoutMs, isFullSize }: TrialOptions): AsyncGenerator<Finding> {
  const runtime = new ClusterRuntime(defineTrial(site, isFullSize), { title: "Doctor" });
  const ids: string[] = [];
  runtime.events.on("jobSubmitted", ({ id }) => ids.push(id));
  const outcome = await watchJob(site, runtime, timeoutMs).finally(() => runtime.close());

  if ("findings" in outcome) {
    yield* outcome.findings;
  } else {
    const job = outcome.workerlessJob;
    yield passed("job", `Job ${job.id} was accepted.`);
    yield* diagnoseLog(site.definition.settings, { job, log: await readLog(job), cwd: workingDirectory() });
  }
  const { batchSystem, tagPrefix } = runtime.definition;
  if (batchSystem && ids.length > 0) yield await checkCleanUp(batchSystem, tagPrefix, ids);
}

function defineTrial(site: DoctorContext, isFullSize: boolean): ClusterDefinition {
  const { kind } = site;
  const { settings } = site.definition;
  // A worker that cannot join should soon give up, and say why.
  const options: Record<string, unknown> = { ...site.options, deathTimeout: "8s" };
  if (kind.hasQueue && !isFullSize) Object.assign(options, smallJobOptions(site));
  if (hasPrologue(settings)) {
    options.jobScriptPrologue = [...(settings.jobScriptPrologue ?? []), `echo "${PROLOGUE_RAN_CODE}" >&2`];
  }
  const definition = kind.define(options);
  return kind.isLoopbackOnly ? definition : { ...definition, chooseNetwork: () => trialNetwork(settings) };
}

/** The same queue, account and script, for less. A GPU stays, since some queues take no job without one. */
function smallJobOptions({ options, definition }: DoctorContext): object {
  const { memory, jobMem, gpus, nodes, walltime: walltimeSeconds } = definition.settings;
  const memoryBytes = jobMem ?? memory;
  // To Slurm, 0 is all of a node's memory.
  const isMemoryLarge = memoryBytes !== undefined && (memoryBytes === 0 || memoryBytes >= GiB);
  return {
    cores: 1,
    processes: 1,
    jobCpu: undefined,
    memory: isMemoryLarge ? "1GB" : (options.jobMem ?? options.memory),
    jobMem: undefined,
    nodes: nodes && 1,
    gpus: gpus && 1,
    walltime: walltimeSeconds ? `${Math.min(walltimeSeconds, SMALL_WALLTIME_SECONDS)}s` : undefined,
  };
}

/** Ends with the first of three events: the task has run or failed, the job has ended, or the time is up. */
async function watchJob(site: DoctorContext, runtime: ClusterRuntime, timeoutMs: number): Promise<TrialOutcome> {
  const reminders = setInterval(() => notify(`Waiting for the job. ${describeJobs(runtime.jobs)}`), TELL_EVERY_MS);
  let stopTimer: (() => void) | undefined;
  try {
    return await new Promise<TrialOutcome>((resolve, reject) => {
      stopTimer = after(timeoutMs, () => resolve(outcomeAtTimeout(runtime, timeoutMs)));
      runtime.events.on("jobEnded", (job) => resolve({ workerlessJob: job }));
      runTask(site, runtime).then((findings) => resolve({ findings }), reject);
    });
  } finally {
    clearInterval(reminders);
    stopTimer?.();
  }
}

async function runTask(site: DoctorContext, runtime: ClusterRuntime): Promise<Finding[]> {
  const startedAt = Date.now();
  try {
    await runtime.defaultPool.scale({ jobs: 1 });
    await runtime.waitForWorkers(1);
  } catch (error) {
    return [diagnoseFailedStart(error)];
  }
  const { jobId, host, resources } = runtime.workers[0]!;
  const job = passed("job", `Job ${jobId} brought a worker on ${host} in ${formatDuration(Date.now() - startedAt)}.`);
  const { directory } = runtime.definition;
  const { hosts, port } = readConnectionFile(runtime.connectionFile);
  try {
    const question = { directory, hosts, port, libraryUrl: import.meta.resolve("systeminformation") };
    const report = await new Client(runtime, { progress: false }).submit(reportFromNode, question);
    return [job, ...diagnoseSuccess(site, directory, report, resources)];
  } catch (error) {
    const message = `The worker joined, but cannot run a task: ${messageOf(error)}`;
    return [job, failed("node", message, "nodeOptions", "must be flags that the nodes' node accepts.")];
  }
}

/** Throws an error that no check explains. */
function diagnoseFailedStart(error: unknown): Finding {
  if (!(error instanceof BatchpoolError)) throw error;
  const { code, message } = error;
  if (code === "STORAGE_FAILED") return failed("directory", message, "directory", "must be writable.");
  if (code === "CONNECTION_FAILED") return failed("network", message, "port", "must be free on this host.");
  if (code === "SUBMIT_FAILED" || code === "JOB_FAILED") return diagnoseRefusal(error);
  throw error;
}

function outcomeAtTimeout({ jobs, workers }: ClusterRuntime, timeoutMs: number): TrialOutcome {
  const [job] = jobs;
  if (job?.phase === "running" && workers.length === 0) return { workerlessJob: job };
  const state = job ? describeJobs(jobs) : "The site has not accepted it: you may have as many jobs as it allows.";
  const message = `The job did not run within ${formatDuration(timeoutMs)}. ${state}`;
  return { findings: [failed("job", message, "queue", "can name a queue that is less busy. Or raise --timeout.")] };
}

/** `undefined` if the log does not appear. A job whose log cannot be foretold counts as having an empty one. */
async function readLog({ logPath }: JobView): Promise<string | undefined> {
  if (logPath === undefined) return "";
  const giveUpAt = performance.now() + LOG_DELAY_MS;
  for (;;) {
    const log = await logTail(logPath, LOG_LINES);
    if (log || performance.now() > giveUpAt) return log;
    await sleep(LOG_LOOK_EVERY_MS);
  }
}
