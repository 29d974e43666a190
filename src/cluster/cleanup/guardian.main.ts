// Cleans up after a cluster that could not, or at the end of a master job.
// Usage: node guardian.js REMAINS_AS_JSON | --master SYSTEM_AS_JSON
import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { SystemSpec } from "../../batch/system.js";
import { loadSystem } from "../../batch/registry.js";
import { cancelTagged } from "../../batch/tags.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { connectionFilePath, removeSecrets } from "../../protocol/connection-file.js";
import { removeDriverRecord } from "./driver-record.js";
import type { CleanupOrder } from "./guardian.js";
import { masterTagPrefix } from "../../master/identity.js";

const SWEEP_EVERY_MS = 3000;
/** How long a submit command that was under way may take to queue its job. */
const SUBMISSION_MS = 90_000;
/** How long to outwait an outage of the batch system. A master job that waits is paid for. */
const PATIENCE_MS = process.argv[2] === "--master" ? 10_000 : 6 * 3_600_000;

const { directory, tagPrefix, system, isSubmitting, successorMs } = readArguments(process.argv.slice(2));

if (!(await isSucceeded())) {
  try {
    if (directory) removeSecrets(directory);
  } catch (error) {
    report(`Could not delete the keys and the stored values: ${messageOf(error)}`);
  }
  if (system) await cancelJobs(system);
}

function readArguments([first, second]: string[]): CleanupOrder {
  if (first !== "--master") return JSON.parse(first!) as CleanupOrder;
  return { tagPrefix: masterTagPrefix(), system: JSON.parse(second!) as SystemSpec };
}

async function isSucceeded(): Promise<boolean> {
  if (!directory || !successorMs) return false;
  const writtenAt = (): number | undefined =>
    statSync(connectionFilePath(directory), { throwIfNoEntry: false })?.mtimeMs;
  const diedAt = Date.now() - process.uptime() * 1000;
  const before = writtenAt();
  await sleep(successorMs);
  const after = writtenAt();
  return after !== before || (after ?? 0) >= diedAt;
}

async function cancelJobs(spec: SystemSpec): Promise<void> {
  const batchSystem = await loadSystem(spec);
  const startedAt = Date.now();
  let sweepUntil = isSubmitting ? undefined : startedAt;
  for (let failures = 0; Date.now() - startedAt < PATIENCE_MS;) {
    try {
      await cancelTagged(batchSystem, { tagPrefixes: [tagPrefix] });
      failures = 0;
      if (Date.now() >= (sweepUntil ??= Date.now() + SUBMISSION_MS))
        return directory ? removeDriverRecord(directory) : undefined;
    } catch (error) {
      if (++failures === 1)
        report(`Could not cancel the jobs tagged ${tagPrefix}*, and will retry: ${messageOf(error)}`);
    }
    await sleep(SWEEP_EVERY_MS * Math.max(1, Math.min(failures / 10, 20)));
  }
}

function report(message: string): void {
  notify(message);
  try {
    if (directory) appendFileSync(join(directory, "guardian.log"), `${new Date().toISOString()} ${message}\n`);
  } catch {
    // There is nowhere left to say it, and the jobs still have to go.
  }
}
