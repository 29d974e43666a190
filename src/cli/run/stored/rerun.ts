// `batchpool rerun`: starts a new run, with the items of an earlier one whose commands are not known to have succeeded.
import { dirname } from "node:path";
import { BatchpoolError, messageOf } from "../../../common/errors.js";
import { countOf, formatCount } from "../../../common/figures.js";
import { notify } from "../../../common/notify.js";
import { workingDirectory } from "../../../common/paths.js";
import { listRuns } from "../../../monitor/record/find-runs.js";
import { recordsIn, type RunRecord } from "../../../monitor/record/run-record.js";
import { openNamedRun, type RunLocationFlags } from "../../run-argument.js";
import { checkMasterFlags, type BackgroundFlags } from "../background/flags.js";
import { statusWithMasterJob } from "../background/master-job-watch.js";
import { startRun } from "../background/start-run.js";
import { itemsOfRerun } from "./left-out.js";
import { endWhatIsLeftOf } from "./lost-run.js";
import { flagsOfRerun } from "./rerun-flags.js";
import { readStoredLine, type StoredLine } from "./stored-line.js";
import { findUnfinished, type UnfinishedItems } from "./unfinished.js";

export async function rerun(wanted: string | undefined, given: RunLocationFlags & BackgroundFlags): Promise<void> {
  checkMasterFlags(given);
  const named = await openNamedRun(wanted, given);
  // A master job that has started again has carried on its earlier records itself.
  const run = (await recordsIn(named.clusterDirectory)).at(-1) ?? named;
  const line = await readStoredLine(run.directory);
  if (!line) throw hasNoLine(run);
  const status = await statusWithMasterJob(run);
  if (status.state === "running") throw stillRuns(run, `The run ${run.id}`);
  await checkEarlierReruns(run);
  if (status.state === "lost" && !given.dryRun) await endWhatIsLeftOf(run, status);

  const unfinished = await findUnfinished(run, await run.progress());
  const { stored, size } = unfinished;
  const lacksItemsOf = stored === line.size ? line.lacksItemsOf : run.id;
  if (lacksItemsOf) notify(describeMissingItems(run, line, stored));
  if (size === 0) {
    notify(`There is nothing to run again: the run ${run.id} has ${countOf(stored, "command")}, and none is left.`);
  } else {
    const flags = { ...flagsOfRerun(line.flags, given), directory: dirname(run.clusterDirectory) };
    const place = line.cwd === workingDirectory() ? "" : `, in ${line.cwd}`;
    enterDirectory(run, line.cwd);
    const items = await itemsOfRerun(unfinished, line.template, flags);
    notify(
      `${given.dryRun ? "Would run" : "Running"} ${formatCount(size)} of the ${countOf(stored, "command")} of the run ${run.id}${place}.`,
    );
    tellOfSuccesses(run, unfinished);
    await startRun({ template: line.template, size, items }, flags, { rerunOf: run.id, lacksItemsOf });
  }
  // Whatever comes next in a script must not take the whole list to be done.
  const isInBackground = size > 0 && (given.detach ?? given.master);
  if (lacksItemsOf && !isInBackground) process.exitCode ||= 1;
}

/** Two reruns of one run would both take the same items. */
async function checkEarlierReruns(run: RunRecord): Promise<void> {
  const others = (await listRuns(dirname(run.clusterDirectory))).filter((other) => other.isLatest);
  // Runs are listed oldest first, so a rerun of a rerun is found too.
  const chain = [run];
  for (const other of others.filter(({ header }) => header.startedAt >= run.header.startedAt)) {
    const { rerunOf } = (await readStoredLine(other.directory)) ?? {};
    if (!chain.some(({ id }) => id === rerunOf)) continue;
    chain.push(other);
    const { state } = await statusWithMasterJob(other);
    if (state === "running") throw stillRuns(other, `The run ${other.id}, which carries on ${run.id},`);
  }
  const latest = chain.at(-1)!;
  if (latest === run) return;
  notify(
    `The run ${latest.id} has carried this one on. \`batchpool rerun ${latest.id}\` takes only what that has left.`,
  );
}

function tellOfSuccesses(run: RunRecord, { stored, size, unnamedSuccesses }: UnfinishedItems): void {
  if (unnamedSuccesses > 0) {
    const count = countOf(unnamedSuccesses, "command");
    notify(`The run's record is incomplete. It counts ${count} as done without saying which, so they run again too.`);
  }
  if (size < stored && run.header.end?.reason !== "closed") {
    notify(
      "The run was cut short, and may not have printed the output of every command that succeeded. " +
        `\`batchpool logs ${run.id} --task INDEX\` has that.`,
    );
  }
}

function describeMissingItems(run: RunRecord, { size, lacksItemsOf }: StoredLine, stored: number): string {
  const nextStep = "Give the others to a new `batchpool run`.";
  if (stored === size) return `The list of the run ${lacksItemsOf} was incomplete, and so is this one. ${nextStep}`;
  const extent = size === undefined ? "its input may have had more" : `there were ${formatCount(size)}`;
  const problem = `only its first ${countOf(stored, "item")} could be stored, and ${extent}`;
  return `The list of the run ${run.id} is incomplete: ${problem}. ${nextStep}`;
}

function enterDirectory(run: RunRecord, cwd: string): void {
  try {
    process.chdir(cwd);
  } catch (cause) {
    const message =
      `The run ${run.id} was started in ${cwd}, which cannot be entered: ${messageOf(cause)}. ` +
      "Use a host that has that directory, or make a link of that name if it has moved.";
    throw new BatchpoolError("NOT_FOUND", message, { cause });
  }
  // Jobs get the directory as this variable spells it.
  process.env.PWD = cwd;
}

function hasNoLine({ id }: RunRecord): BatchpoolError {
  const message =
    `The run ${id} has no stored commands: it is a script's, or else its disk was full. Start it again as you did ` +
    "before. With a `checkpoint` or the `cache`, a script repeats only what has not succeeded.";
  return new BatchpoolError("INVALID_OPTION", message);
}

function stillRuns({ id }: RunRecord, subject: string): BatchpoolError {
  const message = `${subject} is still running. First \`batchpool wait ${id}\`, or \`batchpool cancel ${id}\`.`;
  return new BatchpoolError("INVALID_OPTION", message);
}
