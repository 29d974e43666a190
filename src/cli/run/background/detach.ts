// `--detach`: starts a stored line in the background, and stays for as long as its start may still go wrong.
import { join } from "node:path";
import { BatchpoolError } from "../../../common/errors.js";
import { notify } from "../../../common/notify.js";
import { settlesWithin } from "../../../common/timer.js";
import { logTail } from "../../../host/log-tail.js";
import { RunRecord } from "../../../monitor/record/run-record.js";
import { recordDirectory } from "../../../protocol/connection-file.js";
import { DriverProcess, type DriverExit } from "./driver-process.js";
import { OUTPUT_FILES } from "./output-files.js";

const LOOK_EVERY_MS = 50;
const TELL_AFTER_MS = 5000;
/** How long to wait for the batch system to take or refuse the first job. */
const SUBMISSION_MS = 10_000;
/** How long after that the queue may take to show that the job can never start. */
const VERDICT_MS = 4000;

/** Resolves once the run has a record, and rejects if the run as a whole has failed by then. */
export async function detach(directory: string): Promise<void> {
  const driver = new DriverProcess({ directory, command: process.argv.slice(1) }, { isDetached: true });
  const stderrPath = join(recordDirectory(directory), OUTPUT_FILES.stderr);
  const timer = setTimeout(notify, TELL_AFTER_MS, `Waiting for the run to start. See ${stderrPath}.`);
  const hasStarted = await waitForStart(directory, driver.exited).finally(() => clearTimeout(timer));
  if (hasStarted) return driver.release();

  const { error, description } = await driver.exited;
  if (error) throw error;
  // A short run may be over already. How its commands did is for `batchpool wait` to say.
  const record = await RunRecord.open(recordDirectory(directory));
  if (record?.header.end && record.header.end.reason !== "exited") return;
  const message = `The run ended while starting (${description}). Its stderr ends:\n${await logTail(stderrPath)}`;
  throw new BatchpoolError("JOB_FAILED", message);
}

/** False if the driver has exited. */
async function waitForStart(directory: string, exited: Promise<DriverExit>): Promise<boolean> {
  let record: RunRecord | undefined;
  while (!(record = await RunRecord.open(recordDirectory(directory)))) {
    if (await settlesWithin(LOOK_EVERY_MS, exited)) return false;
  }
  // A shared scheduler's jobs are not this run's.
  if (record.header.tasksIn) return true;

  const reader = record.eventReader();
  let deadline = performance.now() + SUBMISSION_MS;
  while (performance.now() < deadline) {
    if (await settlesWithin(LOOK_EVERY_MS, exited)) return false;
    for await (const events of reader.read()) {
      for (const event of events) {
        if (event.type === "worker" || (event.type === "job" && event.event === "started")) return true;
        if (event.type === "job") deadline = Math.min(deadline, performance.now() + VERDICT_MS);
      }
    }
  }
  return true;
}
