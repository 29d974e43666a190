// `wait` and `cancel` act on the latest run by default. That is the wrong one while a script's master job has yet to start.
import { dirname } from "node:path";
import { BatchpoolError } from "../../common/errors.js";
import { quoteShell } from "../../common/shell.js";
import { touchedAt } from "../../host/heartbeat.js";
import { queuedMasterScripts } from "../../master/queued-mark.js";
import type { RunRecord } from "../../monitor/record/run-record.js";
import { directoryOfRuns, openNamedRun, type RunLocationFlags } from "../run-argument.js";

/** Like `openNamedRun`, but refuses to take the latest run for the one that a later master job is to start. */
export async function openRunToActOn(wanted: string | undefined, flags: RunLocationFlags): Promise<RunRecord> {
  if (wanted !== undefined) return openNamedRun(wanted, flags);
  const { listRuns, noRunIn } = await import("../../monitor/record/find-runs.js");
  const directory = directoryOfRuns(flags);
  const latest = (await listRuns(directory)).at(-1);
  const latestStartedAt = latest?.header.startedAt ?? 0;
  // A script is saved before its job can start. Its mark may be newer than the job's run.
  const laterScript = queuedMasterScripts(directory).find((path) => (touchedAt(path) ?? 0) > latestStartedAt);
  if (laterScript !== undefined) throw hasNoRun(laterScript, latest);
  if (latest === undefined) throw noRunIn(directory);
  return latest;
}

function hasNoRun(masterScript: string, latest: RunRecord | undefined): BatchpoolError {
  const problem = `The master job in ${dirname(masterScript)} has started no run here.`;
  const nextStep =
    "If the batch system still lists it, try again when `batchpool status` shows its run. If not, see the job's log.";
  const other = latest ? ` If you mean the run before it, name that: ${quoteShell(latest.id)}.` : "";
  return new BatchpoolError("NOT_FOUND", `${problem} ${nextStep}${other}`);
}
