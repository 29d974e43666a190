// A lost run's commands outlive its driver for a while. They must be over before a rerun starts the same ones.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanUpAfterDriver } from "../../../cluster/cleanup/dead-drivers.js";
import { BatchpoolError } from "../../../common/errors.js";
import { notify } from "../../../common/notify.js";
import { touchedAt } from "../../../host/heartbeat.js";
import { RECORD_FILES } from "../../../monitor/record/format.js";
import type { RunRecord, RunStatus } from "../../../monitor/record/run-record.js";
import { awaitedMasterJob, withdrawMasterJob } from "../background/master-job-watch.js";

/** How long commands are given to end, from their driver's last sign of life or from their job's cancellation. */
const ENDING_MS = 5000;
/** A shared scheduler stops a client's tasks once the client has been silent for its `heartbeatTimeout`. */
const SCHEDULER_LIMIT_MS = 120_000;
const LOOK_EVERY_MS = 1000;

export async function endWhatIsLeftOf(run: RunRecord, status: RunStatus): Promise<void> {
  // A queue can fail to list a job that it has.
  const masterJob = awaitedMasterJob(run, status);
  if (masterJob) await withdrawMasterJob(run, masterJob);
  if (status.header.isQueued) return;

  // The driver's guardian does this too, unless its whole host has failed.
  const { cancelled, problem } = await cleanUpAfterDriver(run.clusterDirectory);
  if (problem) {
    const message = `The run ${run.id} was lost, and its jobs may still run its commands. Try again. ${problem}`;
    throw new BatchpoolError("COMMAND_FAILED", message);
  }
  if (cancelled.length > 0) notify(`Cancelled the jobs that the lost run had left: ${cancelled.join(", ")}.`);
  const hadTasks = await hasTasksInSharedScheduler(run);
  if (hadTasks) await waitForSharedScheduler(run);

  const wasStoppedJustNow = cancelled.length > 0 || hadTasks;
  const lastAliveAt = wasStoppedJustNow ? Date.now() : (touchedAt(join(run.directory, RECORD_FILES.progress)) ?? 0);
  const waitMs = Math.min(ENDING_MS, lastAliveAt + ENDING_MS - Date.now());
  if (waitMs <= 0) return;
  notify("Waiting a few seconds for the lost run's last commands to end.");
  await sleep(waitMs);
}

async function waitForSharedScheduler(run: RunRecord): Promise<void> {
  const deadline = performance.now() + SCHEDULER_LIMIT_MS;
  notify("Waiting for the shared scheduler to stop the lost run's commands.");
  do {
    if (performance.now() > deadline) {
      const message = `The shared scheduler still runs commands of the lost run ${run.id}. Try again later.`;
      throw new BatchpoolError("TIMEOUT", message);
    }
    await sleep(LOOK_EVERY_MS);
  } while (await hasTasksInSharedScheduler(run));
}

async function hasTasksInSharedScheduler(run: RunRecord): Promise<boolean> {
  const scheduler = run.header.tasksIn && (await run.recordOfTasks());
  if (!scheduler || (await scheduler.status()).state !== "running") return false;
  for await (const tasks of run.tasks("running")) {
    if (tasks.some(({ state }) => state === "running")) return true;
  }
  return false;
}
