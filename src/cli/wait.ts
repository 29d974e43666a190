import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { notify } from "../common/notify.js";
import type { RunRecord } from "../monitor/record/run-record.js";
import { openRunToActOn } from "./record/run-to-act-on.js";
import {
  describeEnding,
  describeMasterJob,
  describeTotals,
  summariseRun,
  titleOfRun,
  type RunSummary,
} from "./record/summary.js";
import { addRunArgument, type RunLocationFlags } from "./run-argument.js";
import { RunWatch, type StatusWithJob } from "./run/background/master-job-watch.js";
import { waitForLastLines } from "./run/background/output-files.js";
import { report } from "./table.js";

const LOOK_EVERY_MS = 250;
const TELL_EVERY_MS = 5 * 60_000;

export function addWaitCommand(program: Command): void {
  addRunArgument(program.command("wait"))
    .description("Wait for a run to end. The exit status is 1 if a task failed, or if the run did not get to its end.")
    .option("--json", "print JSON")
    .action(async (wanted: string | undefined, flags: RunLocationFlags & { json?: boolean }) => {
      const record = await openRunToActOn(wanted, flags);
      const watch = new RunWatch(record);
      const status = await waitForEnd(record, watch).finally(() => watch.close());
      await waitForLastLines(record);
      await record.awaitFinalHeader();
      const run = summariseRun(record, { ...status, header: record.header });
      report(run, flags.json, describeEnding);
      if (run.tasks.failed > 0) notify(`To see why: batchpool tasks ${run.id} --failed`);
      if (!hasSucceeded(run)) process.exitCode = 1;
    });
}

async function waitForEnd(run: RunRecord, watch: RunWatch): Promise<StatusWithJob> {
  let toldAt = -Infinity;
  for (;;) {
    const status = await watch.status();
    if (status.state !== "running") return status;
    if (performance.now() - toldAt >= TELL_EVERY_MS) {
      toldAt = performance.now();
      const summary = summariseRun(run, status);
      const job = summary.masterJob ? ` It waits for its ${describeMasterJob(summary.masterJob)}.` : "";
      notify(`Waiting for the run ${titleOfRun(summary)}, which has ${describeTotals(summary)}.${job}`);
    }
    await sleep(LOOK_EVERY_MS);
  }
}

/** An end has a message only if something went wrong. Tasks that the script itself has cancelled are no failure. */
function hasSucceeded({ tasks, end }: RunSummary): boolean {
  return end !== undefined && end.reason !== "cancelled" && end.message === undefined && tasks.failed === 0;
}
