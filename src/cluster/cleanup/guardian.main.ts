// Cleans up after a cluster that could not, or at the end of a master job. Shells run this program from its text, when
// the package may be gone, so it is built as one file and must read none of the package's.
//
// Usage: node guardian.js --piped                  the order is on descriptor 3
//        node guardian.js --master SYSTEM_AS_JSON
//        node guardian.js ORDER_AS_JSON            as a driver of release 0.1.0 calls it, after an upgrade
import { appendFileSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cancelOwnJobs, describeMissingAdapter, describeRemains } from "../../batch/cancellation.js";
import { loadSystem } from "../../batch/registry.js";
import type { SystemSpec } from "../../batch/system.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { settlesWithin } from "../../common/timer.js";
import { masterTagPrefix } from "../../master/identity.js";
import { connectionFilePath, removeSecrets } from "../../protocol/connection-file.js";
import { driverRecordPaths, listRecordsInMaster, readDriverRecord, removeDriverRecords } from "./driver-record.js";
import { decodeOrder, type CleanupOrder } from "./order.js";

const ORDER_DESCRIPTOR = 3;
/** How long the cancellation goes on alone, before work begins on a disk that may hang. */
const HEAD_START_MS = 1000;
const SHORTEST_PAUSE_MS = 3000;
const LONGEST_PAUSE_MS = 60_000;
/** In an outage, each failure in a row makes the pause between tries this much longer. */
const PAUSE_PER_FAILURE_MS = 300;
/** How long a submit command that was under way may take to queue its job. */
const SUBMISSION_MS = 90_000;
/** How long to keep trying in an outage of the batch system. */
const CLUSTER_LIMIT_MS = 6 * 3_600_000;
/** The same in a master job, which is paid for while it waits. */
const MASTER_LIMIT_MS = 10_000;

/** Without `jobs`, the jobs can be found only by their tags. */
type JobsToCancel = Pick<CleanupOrder, "system" | "tagPrefix" | "jobs" | "isSubmitting">;
type Log = (message: string) => void;

// A master job's log may be on a full disk.
process.stderr.on("error", () => {});

const [firstArgument = "", secondArgument = ""] = process.argv.slice(2);
if (firstArgument === "--master") {
  await cleanUpMaster(JSON.parse(secondArgument) as SystemSpec);
} else if (firstArgument === "--piped") {
  const order = decodeOrder(readFileSync(ORDER_DESCRIPTOR, "utf8"));
  if (order) await cleanUpCluster(order);
} else {
  await cleanUpCluster(JSON.parse(firstArgument) as CleanupOrder);
}

async function cleanUpCluster(order: CleanupOrder): Promise<void> {
  const { directory, tagPrefix, successorMs } = order;
  const log: Log = (message) => appendToLog(directory, message);
  if (successorMs && (await waitForSuccessor(directory, successorMs))) return;
  const deleteSecrets = (): void => {
    try {
      removeSecrets(directory);
    } catch (error) {
      log(`Could not delete the keys and the stored values: ${messageOf(error)}`);
    }
  };
  // Once the connection file has gone, no successor takes over the jobs that are about to be cancelled.
  if (successorMs) deleteSecrets();
  const cancelling = cancelJobs(order, CLUSTER_LIMIT_MS, log);
  await settlesWithin(HEAD_START_MS, cancelling);
  deleteSecrets();
  if (await cancelling) removeDriverRecords(driverRecordPaths(directory, tagPrefix));
}

/** The records of the master job's clusters have the ids. The master's own tag finds any job that they lack. */
async function cleanUpMaster(system: SystemSpec): Promise<void> {
  const cancelRecorded = async (path: string): Promise<void> => {
    const record = readDriverRecord(path);
    if (record && (await cancelJobs(record, MASTER_LIMIT_MS, notify))) removeDriverRecords([path]);
  };
  const report = (error: unknown): void => notify(`Jobs may remain. ${messageOf(error)}`);
  try {
    await Promise.all(listRecordsInMaster().map((path) => cancelRecorded(path).catch(report)));
  } catch (error) {
    report(error);
  }
  await cancelJobs({ tagPrefix: masterTagPrefix(), system }, MASTER_LIMIT_MS, notify);
}

/** Whether another process has taken the cluster over, which shows as a change to the connection file. */
async function waitForSuccessor(directory: string, waitMs: number): Promise<boolean> {
  const modifiedAt = (): number | undefined => {
    try {
      return statSync(connectionFilePath(directory)).mtimeMs;
    } catch {
      return undefined; // Nobody can run a cluster without that file.
    }
  };
  // This process started when the driver died. A quick successor may have written the file before the first look.
  const driverDiedAt = Date.now() - process.uptime() * 1000;
  const before = modifiedAt();
  await sleep(waitMs);
  const after = modifiedAt();
  return after !== undefined && (after !== before || after >= driverDiedAt);
}

/**
 * Cancels the jobs, and gives whether none can remain. If a submission was under way, it goes on looking for that job
 * for a while.
 */
async function cancelJobs(order: JobsToCancel, limitMs: number, log: Log): Promise<boolean> {
  const { tagPrefix, isSubmitting } = order;
  if (!order.system) return true;
  let jobs = order.jobs ?? [];
  const system = await loadSystem(order.system).catch((error: unknown) => {
    log(describeMissingAdapter(tagPrefix, jobs, error));
    throw error;
  });
  const areAllIdsKnown = order.jobs !== undefined && !isSubmitting;
  const giveUpAt = Date.now() + limitMs;
  let firstAnswerAt: number | undefined;
  let failuresInARow = 0;
  while (Date.now() < giveUpAt) {
    const report = await cancelOwnJobs(system, { tagPrefix, jobs, trustsNewIds: true, notify: log });
    const remaining = new Set(report.remaining);
    jobs = jobs.filter(({ id }) => remaining.has(id));
    const remains = describeRemains(system, report);
    if (remains) {
      failuresInARow++;
      const isWorthRetrying = remaining.size > 0 || !areAllIdsKnown;
      const retrying = isWorthRetrying ? ", so this will be tried again" : "";
      if (failuresInARow === 1) log(`Jobs tagged ${tagPrefix}* may remain${retrying}. ${remains}`);
      if (!isWorthRetrying) return true;
    } else {
      failuresInARow = 0;
      firstAnswerAt ??= Date.now();
      const mayJobYetAppear = isSubmitting && Date.now() - firstAnswerAt < SUBMISSION_MS;
      if (!mayJobYetAppear) return true;
    }
    await sleep(Math.min(Math.max(SHORTEST_PAUSE_MS, failuresInARow * PAUSE_PER_FAILURE_MS), LONGEST_PAUSE_MS));
  }
  log(`Gave up on the jobs tagged ${tagPrefix}*.`);
  return false;
}

function appendToLog(directory: string, message: string): void {
  notify(message);
  try {
    appendFileSync(join(directory, "guardian.log"), `${new Date().toISOString()} ${message}\n`);
  } catch {
    // There is nowhere left to say it, and the jobs still have to go.
  }
}
