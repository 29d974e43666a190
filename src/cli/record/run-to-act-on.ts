// `wait` and `cancel` act on the latest run by default. That is the wrong one while a script's master job has yet to start.
import { join } from "node:path";
import { BatchpoolError } from "../../common/errors.js";
import { quoteShell } from "../../common/shell.js";
import { listDirectory, listOwnDirectories } from "../../host/files.js";
import { touchedAt } from "../../host/heartbeat.js";
import { isMasterScriptName } from "../../master/script-name.js";
import type { RunRecord } from "../../monitor/record/run-record.js";
import { directoryOfRuns, openNamedRun, type RunLocationFlags } from "../run-argument.js";
import { readMasterJobFile } from "../run/background/master-job-file.js";

/** Like `openNamedRun`, but refuses to take the latest run for the one that a later master job is to start. */
export async function openRunToActOn(wanted: string | undefined, flags: RunLocationFlags): Promise<RunRecord> {
  const run = await openNamedRun(wanted, flags);
  if (wanted !== undefined) return run;
  const laterScript = masterScriptsIn(directoryOfRuns(flags)).find(
    (path) => (touchedAt(path) ?? 0) > run.header.startedAt,
  );
  if (laterScript === undefined) return run;
  throw new BatchpoolError(
    "NOT_FOUND",
    `The master job ${laterScript} is newer than every run here, so its own run has not started. Try again when ` +
      `\`batchpool status\` shows that run; until then, only the batch system knows the job. If you mean the ` +
      `latest run, name it: ${quoteShell(run.id)}.`,
  );
}

/** Leaves out those of `batchpool run --master`, whose run exists before its job does. */
function masterScriptsIn(directory: string): string[] {
  return listOwnDirectories(directory).flatMap((submitter) => {
    const names = listDirectory(submitter).filter(isMasterScriptName);
    const hasOwnRun = names.length > 0 && readMasterJobFile(submitter) !== undefined;
    return hasOwnRun ? [] : names.map((name) => join(submitter, name));
  });
}
