// The program of a run's master job. It starts the run's driver, and sees to the record before and after that.
//
// Usage: node run-master.js RUN_DIRECTORY
import { linkSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { BatchpoolError, messageOf } from "../../../common/errors.js";
import { exitStatusFor } from "../../../common/exit-status.js";
import { notify } from "../../../common/notify.js";
import { setEarlierRecordAside } from "../../../monitor/record/record-files.js";
import { RunRecord } from "../../../monitor/record/run-record.js";
import { recordDirectory } from "../../../protocol/connection-file.js";
import { LINE_FILES, readStoredLine } from "../stored/stored-line.js";
import { DriverProcess } from "./driver-process.js";
import { readMasterJobFile } from "./master-job-file.js";
import { OUTPUT_FILES } from "./output-files.js";
import { endRecord, isCancelRequested, writeQueuedRecord } from "./queued-record.js";

const [directory = ""] = process.argv.slice(2);
const recordPath = recordDirectory(directory);

try {
  process.exitCode = await runInJob();
} catch (error) {
  process.exitCode = exitStatusFor(error);
  await endRecord(recordPath, { reason: "failed", message: messageOf(error) });
}

/** Gives the job's exit status. */
async function runInJob(): Promise<number> {
  const record = await RunRecord.open(recordPath);
  const line = await readStoredLine(recordPath);
  if (!record || !line) {
    throw new BatchpoolError(
      "NOT_FOUND",
      `There is no run in ${directory}. It is deleted, or this node cannot see it.`,
    );
  }
  if (await isCancelRequested(recordPath)) await endRecord(recordPath, { reason: "cancelled" });
  if (record.header.end || (await isCancelRequested(recordPath))) {
    notify("The run was over before this job started.");
    return 0;
  }
  if (!record.header.isQueued) beginNewRecord(record, line.size ?? 0);

  const restartCheckpoint = readMasterJobFile(directory)?.mayRestart ? join(directory, "restart.ckpt") : undefined;
  const order = { directory, command: record.header.command, isInMasterJob: true, restartCheckpoint };
  const driver = new DriverProcess(order, { isDetached: false });
  process.on("SIGTERM", () => driver.kill("SIGTERM"));
  notify(`The run's output is in ${join(recordPath, OUTPUT_FILES.stdout)} and ${OUTPUT_FILES.stderr}.`);

  const { exitCode, description, error } = await driver.exited;
  // A driver that was killed leaves the run lost, for the job's next start or for `batchpool rerun`.
  if (exitCode === undefined) {
    notify(`The run's driver has ended (${description}).`);
    return 1;
  }
  const message = error?.message ?? `Its driver has ended (${description}). \`batchpool logs\` shows why.`;
  await endRecord(recordPath, exitCode === 0 ? { reason: "closed" } : { reason: "failed", message });
  if (restartCheckpoint) rmSync(restartCheckpoint, { force: true });
  return exitCode;
}

/** For a job that starts again. The new record is made apart, so that the run never lacks its line. */
function beginNewRecord(earlier: RunRecord, size: number): void {
  const draft = mkdtempSync(join(directory, ".draft-"));
  for (const name of Object.values(LINE_FILES)) linkSync(join(recordPath, name), join(draft, name));
  writeQueuedRecord(draft, earlier.header, size);
  setEarlierRecordAside(recordPath);
  renameSync(draft, recordPath);
}
