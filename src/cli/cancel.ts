import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { BatchpoolError } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { formatDuration } from "../common/units.js";
import type { RunRecord } from "../monitor/record/run-record.js";
import { openRunToActOn } from "./record/run-to-act-on.js";
import { describeEnding, summariseRun, titleOfRun, type RunSummary } from "./record/summary.js";
import { addRunArgument, type RunLocationFlags } from "./run-argument.js";
import { statusAfterCancellingMasterJob } from "./run/background/master-job-watch.js";

const LOOK_EVERY_MS = 100;
const TELL_AFTER_MS = 5000;
/** Long enough for a cluster to close, which waits for the batch system, for epilogues and for workers. */
const CANCEL_LIMIT_MS = 90_000;

export function addCancelCommand(program: Command): void {
  addRunArgument(program.command("cancel"))
    .description("End a run, with its tasks and its jobs.")
    .action(async (wanted: string | undefined, flags: RunLocationFlags) => {
      const run = await openRunToActOn(wanted, flags);
      const wasOver = run.header.end !== undefined;
      console.log(describeEnding(await cancelRun(run)));
      if (wasOver && wanted === undefined)
        notify("That is the latest run. `batchpool status` shows any that are live.");
      await cancelJobsLeftBehind(run);
    });
}

async function cancelRun(run: RunRecord): Promise<RunSummary> {
  // The request comes first, since it may take ten seconds to learn whether anybody is there to read it.
  if (!run.header.end) await run.requestCancel();
  const since = performance.now();
  const timer = setTimeout(notify, TELL_AFTER_MS, "Waiting for the run's driver to cancel its jobs.");
  try {
    for (;;) {
      const summary = summariseRun(run, await statusAfterCancellingMasterJob(run));
      if (summary.state !== "running") return summary;
      if (performance.now() - since > CANCEL_LIMIT_MS) throw notEnding(summary);
      await sleep(LOOK_EVERY_MS);
    }
  } finally {
    clearTimeout(timer);
  }
}

/** A dead driver's guardian does this too, unless it has died with it. */
async function cancelJobsLeftBehind(run: RunRecord): Promise<void> {
  const { cleanUpAfterDriver, findDriver } = await import("../cluster/cleanup/dead-drivers.js");
  // This is also what keeps the jobs of a later driver in the same directory safe.
  const driver = await findDriver(run.clusterDirectory);
  if (driver === undefined || driver.isAlive) return;
  const { cancelled, problem } = await cleanUpAfterDriver(run.clusterDirectory);
  if (cancelled.length > 0) console.log(`Cancelled the jobs that were left behind: ${cancelled.join(", ")}.`);
  if (problem === undefined) return;
  notify(`Jobs may remain, so run this again. ${problem}`);
  process.exitCode = 1;
}

function notEnding(run: RunSummary): BatchpoolError {
  return new BatchpoolError(
    "TIMEOUT",
    `The run ${titleOfRun(run)} has not ended in ${formatDuration(CANCEL_LIMIT_MS)}. Its driver may be suspended, or ` +
      `busy with work of its own. The request stands. To end it now, run \`kill -9 ${run.pid}\` on ${run.host}: ` +
      "its jobs are then cancelled too.",
  );
}
