// One real job, through a real cluster, whose guardian cancels it however this process ends.
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { logTail } from "../../host/log-tail.js";
import { cancelTagged } from "../../batch/tags.js";
import { Client } from "../../client/client.js";
import { ClusterRuntime } from "../../cluster/runtime.js";
import { describeJobs } from "../../cluster/describe.js";
import { codeOf, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { after } from "../../common/timer.js";
import { formatDuration, GiB, parseSize, parseWalltime } from "../../common/units.js";
import { readConnectionFile } from "../../protocol/connection-file.js";
import type { JobView } from "../../protocol/views.js";
import { systemOf } from "./commands.js";
import { diagnoseLog, diagnoseRefusal, diagnoseSuccess, hasPrologue, PROLOGUE_RAN } from "./diagnose.js";
import { failed, passed, type Finding, type DoctorContext } from "./finding.js";
import { trialNetwork } from "./network.js";
import { reportFromNode } from "./node-report.js";

const SMALL_WALLTIME_SECONDS = 600;
const TELL_EVERY_MS = 15_000;
/** A shared file system can take a while to show a new log. */
const LOG_PATIENCE_MS = 5000;
const LOG_LINES = 1000;
const CLEAN_UP_MS = 30_000;

export interface TrialOptions {
  timeoutMs: number;
  isFullSize: boolean;
}

type Outcome = { findings: Finding[] } | { broken: JobView };

export async function* runTrial(
  site: DoctorContext,
  hasQueue: boolean,
  options: TrialOptions,
): AsyncGenerator<Finding> {
  const definition = site.kind.define({
    ...site.options,
    ...(hasQueue && !options.isFullSize && smallJob(site)),
    ...(hasPrologue(site) && {
      jobScriptPrologue: [...(site.options.jobScriptPrologue as string[]), `echo "${PROLOGUE_RAN}" >&2`],
    }),
    deathTimeout: "8s",
  });
  const { tagPrefix } = definition;
  const cluster = new ClusterRuntime(
    site.kind.isLoopbackOnly ? definition : { ...definition, chooseNetwork: () => trialNetwork(site) },
    { title: "Doctor" },
  );
  const ids: string[] = [];
  cluster.events.on("jobSubmitted", ({ id }) => ids.push(id));
  const outcome = await watch(site, cluster, options.timeoutMs).finally(() => cluster.close());

  if ("findings" in outcome) yield* outcome.findings;
  else
    yield* [
      passed("job", `Job ${outcome.broken.id} was accepted.`),
      ...diagnoseLog(site, outcome.broken, await readLog(outcome.broken)),
    ];
  if (hasQueue && ids.length > 0) yield await checkCleanUp(site, tagPrefix, ids);
}

/** The same queue, account and script, for less. A GPU stays, since some queues take no job without one. */
function smallJob({ options: { memory, jobMem, gpus, nodes, walltime } }: DoctorContext): object {
  const seconds = walltime === undefined ? 0 : parseWalltime(walltime, "walltime");
  const asked = jobMem ?? memory;
  const bytes = asked === undefined || asked === "0" ? 0 : parseSize(asked, "memory");
  return {
    ...{ cores: 1, processes: 1, jobCpu: undefined, jobMem: undefined, nodes: nodes && 1, gpus: gpus && 1 },
    memory: asked === undefined || (bytes > 0 && bytes < GiB) ? asked : "1GB",
    walltime: seconds > 0 ? `${Math.min(seconds, SMALL_WALLTIME_SECONDS)}s` : undefined,
  };
}

async function watch(site: DoctorContext, cluster: ClusterRuntime, timeoutMs: number): Promise<Outcome> {
  const reminders = setInterval(() => notify(`Waiting for the job. ${describeJobs(cluster.jobs)}`), TELL_EVERY_MS);
  let stopTimer: (() => void) | undefined;
  try {
    return await new Promise<Outcome>((resolve, reject) => {
      stopTimer = after(timeoutMs, () => resolve(timedOut(cluster, timeoutMs)));
      cluster.events.on("jobEnded", (broken) => resolve({ broken }));
      runTask(site, cluster).then((findings) => resolve({ findings }), reject);
    });
  } finally {
    clearInterval(reminders);
    stopTimer?.();
  }
}

async function runTask(site: DoctorContext, cluster: ClusterRuntime): Promise<Finding[]> {
  const startedAt = Date.now();
  try {
    await cluster.defaultPool.scale({ jobs: 1 });
    await cluster.waitForWorkers(1);
  } catch (error) {
    const [code, message] = [codeOf(error), messageOf(error)];
    if (code === "STORAGE_FAILED") return [failed("directory", message, "directory", "must be writable.")];
    if (code === "CONNECTION_FAILED") return [failed("network", message, "port", "must be free on this host.")];
    if (code === "SUBMIT_FAILED" || code === "JOB_FAILED") return [diagnoseRefusal(message)];
    throw error;
  }
  const { jobId, host } = cluster.workers[0]!;
  const job = passed("job", `Job ${jobId} brought a worker on ${host} in ${formatDuration(Date.now() - startedAt)}.`);
  const directory = dirname(cluster.connectionFile);
  const { hosts, port } = readConnectionFile(cluster.connectionFile);
  try {
    const report = await new Client(cluster, { progress: false }).submit(reportFromNode, directory, hosts, port);
    return [job, ...diagnoseSuccess(site, directory, report)];
  } catch (error) {
    const message = `The worker joined, but cannot run a task: ${messageOf(error)}`;
    return [job, failed("node", message, "nodeOptions", "must be flags that the nodes' node accepts.")];
  }
}

function timedOut({ jobs, workers }: ClusterRuntime, timeoutMs: number): Outcome {
  const [job] = jobs;
  if (job && workers.length === 0 && job.phase === "running") return { broken: job };
  const state = job ? describeJobs(jobs) : "The site has not accepted it: you may have as many jobs as it allows.";
  const message = `The job did not run within ${formatDuration(timeoutMs)}. ${state}`;
  return { findings: [failed("job", message, "queue", "can name a queue that is less busy. Or raise --timeout.")] };
}

async function readLog({ logPath }: JobView): Promise<string | undefined> {
  if (logPath === undefined) return "";
  for (const since = performance.now(); ; await sleep(250)) {
    const log = await logTail(logPath, LOG_LINES);
    if (log || performance.now() - since > LOG_PATIENCE_MS) return log;
  }
}

async function checkCleanUp(site: DoctorContext, tagPrefix: string, ids: string[]): Promise<Finding> {
  const system = systemOf(site);
  const selection = { ids, tagPrefixes: [tagPrefix] };
  const advice = "must cancel the jobs whose ids it is given.";
  try {
    for (const since = performance.now(); performance.now() - since < CLEAN_UP_MS; await sleep(1000)) {
      const jobs = await system.query(selection);
      if (jobs.every(({ phase }) => phase === "ended" || phase === "ending"))
        return passed("clean-up", "The job is gone.");
    }
    const left = await cancelTagged(system, selection);
    return failed("clean-up", `Job ${left.join()} stayed, and was cancelled again.`, "cancelCommand", advice);
  } catch (error) {
    const message = `Job ${ids.join()} may remain. \`batchpool stop\` cancels it. ${messageOf(error)}`;
    return failed("clean-up", message, "commandTimeout", "can give a slow batch system longer.");
  }
}
