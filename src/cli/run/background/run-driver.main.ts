// Runs a stored line, with files for its stdout and stderr. driver-process.ts starts it, and sends it its order.
import { BatchpoolError } from "../../../common/errors.js";
import { exitStatusFor } from "../../../common/exit-status.js";
import { recordDirectory } from "../../../protocol/connection-file.js";
import { executeRun } from "../execute.js";
import type { RunFlags } from "../flags.js";
import { placeFor } from "../place.js";
import { usesCache } from "../settings.js";
import { readStoredItems, readStoredLine } from "../stored/stored-line.js";
import type { DriverFailure, DriverOrder, ToDriver } from "./driver-process.js";
import { shareOutputFiles } from "./output-files.js";

let isReleased = false;

// Some sites send this to all of a session's processes at logout.
process.on("SIGHUP", () => {});
// A log that cannot be written is no reason to stop.
process.stderr.on("error", () => {});

process.on("message", (message: ToDriver) => {
  if (message.type === "release") isReleased = true;
  else void drive(message.order);
});

// Whoever interrupts `batchpool run --detach` before it has printed an id wants no run. The guardian cancels the jobs.
process.on("disconnect", () => {
  if (!isReleased) process.exit(1);
});

async function drive({ directory, command, isInMasterJob, restartCheckpoint }: DriverOrder): Promise<void> {
  process.channel?.unref();
  // The record's header takes the command line from here.
  process.argv = [process.execPath, ...command];
  const record = recordDirectory(directory);
  shareOutputFiles(record);
  if (isInMasterJob) process.on("SIGTERM", dieWithoutEndingRun);
  try {
    const line = await readStoredLine(record);
    if (!line) throw new BatchpoolError("NOT_FOUND", `The run's command line has been deleted from ${record}.`);
    const { template, size } = line;
    const flags = restartCheckpoint ? resumable(line.flags, restartCheckpoint) : line.flags;
    await executeRun({ template, size, items: readStoredItems(record) }, flags, await placeFor(flags, directory));
  } catch (error) {
    process.exitCode = exitStatusFor(error);
    const { code, message } = error as BatchpoolError;
    if (process.connected) process.send?.({ code, message } satisfies DriverFailure, () => undefined);
  }
}

/** A checkpoint repeats the output of what has succeeded, so the stdout of a job that starts again is whole. */
function resumable(flags: RunFlags, checkpoint: string): RunFlags {
  return flags.checkpoint || usesCache(flags) ? flags : { ...flags, checkpoint, reuse: true };
}

/**
 * A master job gets SIGTERM at its walltime and when it is preempted. The run would take that to be a cancellation, which
 * nothing starts again. The job's last step cancels the workers' jobs.
 */
function dieWithoutEndingRun(): void {
  process.removeAllListeners("SIGTERM");
  process.kill(process.pid, "SIGTERM");
}
