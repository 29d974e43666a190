// Cleans up after a cluster that could not, or at the end of a master job.
// Usage: node guardian.js CLEANUP_ORDER_AS_JSON | --master SYSTEM_AS_JSON
import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadSystem } from "../../batch/registry.js";
import type { SystemSpec } from "../../batch/system.js";
import { cancelTagged } from "../../batch/tags.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { masterTagPrefix } from "../../master/identity.js";
import { connectionFilePath, removeSecrets } from "../../protocol/connection-file.js";
import { removeDriverRecord } from "./driver-record.js";
import type { CleanupOrder } from "./guardian.js";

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

const [firstArgument = "", secondArgument = ""] = process.argv.slice(2);
if (firstArgument === "--master") {
  const system = JSON.parse(secondArgument) as SystemSpec;
  await cancelJobs({ tagPrefix: masterTagPrefix(), system }, MASTER_LIMIT_MS);
} else {
  await cleanUpCluster(JSON.parse(firstArgument) as CleanupOrder);
}

async function cleanUpCluster(order: CleanupOrder): Promise<void> {
  const { directory, successorMs } = order;
  if (directory) {
    if (successorMs && (await waitForSuccessor(directory, successorMs))) return;
    try {
      removeSecrets(directory);
    } catch (error) {
      log(order, `Could not delete the keys and the stored values: ${messageOf(error)}`);
    }
  }
  await cancelJobs(order, CLUSTER_LIMIT_MS);
}

/** Whether another process has taken the cluster over, which shows as a change to the connection file. */
async function waitForSuccessor(directory: string, waitMs: number): Promise<boolean> {
  const modifiedAt = (): number | undefined =>
    statSync(connectionFilePath(directory), { throwIfNoEntry: false })?.mtimeMs;
  // This process started when the driver died. A quick successor may have written the file before the first look.
  const driverDiedAt = Date.now() - process.uptime() * 1000;
  const before = modifiedAt();
  await sleep(waitMs);
  const after = modifiedAt();
  return after !== before || (after !== undefined && after >= driverDiedAt);
}

/** Cancels the jobs with the order's tags. If a submission was under way, it goes on looking for that job for a while. */
async function cancelJobs(order: CleanupOrder, limitMs: number): Promise<void> {
  const { directory, tagPrefix, isSubmitting } = order;
  if (!order.system) return;
  const system = await loadSystem(order.system);
  const giveUpAt = Date.now() + limitMs;
  let firstAnswerAt: number | undefined;
  let failuresInARow = 0;
  while (Date.now() < giveUpAt) {
    try {
      await cancelTagged(system, { tagPrefixes: [tagPrefix] });
      failuresInARow = 0;
      firstAnswerAt ??= Date.now();
      const mayJobYetAppear = isSubmitting && Date.now() - firstAnswerAt < SUBMISSION_MS;
      if (!mayJobYetAppear) {
        if (directory) removeDriverRecord(directory);
        return;
      }
    } catch (error) {
      failuresInARow++;
      if (failuresInARow === 1) {
        log(order, `Could not cancel the jobs tagged ${tagPrefix}*, and will retry: ${messageOf(error)}`);
      }
    }
    await sleep(Math.min(Math.max(SHORTEST_PAUSE_MS, failuresInARow * PAUSE_PER_FAILURE_MS), LONGEST_PAUSE_MS));
  }
}

function log({ directory }: CleanupOrder, message: string): void {
  notify(message);
  try {
    if (directory) appendFileSync(join(directory, "guardian.log"), `${new Date().toISOString()} ${message}\n`);
  } catch {
    // There is nowhere left to say it, and the jobs still have to go.
  }
}
