// Starts a line as a new run: here, in the background, or in a master job. Each way stores the line, for `rerun`.
import { existsSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Checkpoint } from "../../../client/checkpoint/checkpoint.js";
import { countOf } from "../../../common/figures.js";
import { notify } from "../../../common/notify.js";
import { absolutePath, DEFAULT_DIRECTORY, expandHome, workingDirectory } from "../../../common/paths.js";
import { quoteShell } from "../../../common/shell.js";
import { RECORD_FILES } from "../../../monitor/record/format.js";
import { recordDirectory } from "../../../protocol/connection-file.js";
import { CommandKeys } from "../checkpoint-keys.js";
import { commandsOfLine } from "../commands.js";
import { executeRun } from "../execute.js";
import type { RunFlags } from "../flags.js";
import type { RunItem, RunLine } from "../forms/run-line.js";
import { placeFor } from "../place.js";
import type { RunPlace } from "../run-place.js";
import { checkRunFlags } from "../settings.js";
import { ItemsStoredAhead, storeWholeLine } from "../stored/item-store.js";
import type { StoredLine } from "../stored/stored-line.js";
import { detach } from "./detach.js";
import { checkMasterFlags, type BackgroundFlags } from "./flags.js";
import { warningAboutLogout } from "./logout.js";
import { MasterSubmission } from "./submit-master.js";

/** Where a run comes from, if it carries on another. */
export type RunOrigin = Pick<StoredLine, "rerunOf" | "lacksItemsOf">;

/** A rerun leaves this directory, and its user does not. */
const usersDirectory = workingDirectory();

export async function startRun(line: RunLine, allFlags: RunFlags & BackgroundFlags, origin?: RunOrigin): Promise<void> {
  const { detach, master, ...flags } = allFlags;
  const stored = { template: line.template, flags, cwd: workingDirectory(), size: line.size, ...origin };
  try {
    // A rerun may have such flags from its run, and has checked its own.
    if (!origin) checkMasterFlags(allFlags);
    checkRunFlags(flags, line.size);
    const place = await placeFor(flags);
    if (flags.dryRun) await executeRun(line, flags, place);
    // A run with no items is not worth a job.
    else if (master && line.size !== 0) await runInMasterJob(line, stored, place);
    else if (master || detach) await runDetached(line, stored, place);
    else await runHere(line, stored, place);
  } finally {
    line.close?.();
  }
}

async function runHere(line: RunLine, stored: StoredLine, place: RunPlace): Promise<void> {
  const items = new ItemsStoredAhead(place.directory, stored, line.items);
  try {
    await executeRun({ ...line, items }, stored.flags, place);
  } finally {
    // A run that failed before it took an item is worth a rerun too, with other flags.
    if (hasRecord(place.directory)) items.start();
    await items.close();
  }
}

async function runDetached(line: RunLine, stored: StoredLine, { directory }: RunPlace): Promise<void> {
  await withStoredLine(directory, line, stored, async (size) => {
    await detach(directory);
    announce(directory, `The run has started in the background, with ${countOf(size, "command")}.`);
    const warning = await warningAboutLogout();
    if (warning) notify(warning);
  });
}

async function runInMasterJob(line: RunLine, stored: StoredLine, { runtime, directory }: RunPlace): Promise<void> {
  const submission = new MasterSubmission(runtime, stored.flags);
  checkCheckpoint(stored);
  // On a node that lacks the batch system's commands, a driver left to choose would run the commands itself.
  const system = stored.flags.config === undefined ? runtime?.definition.batchSystem?.name : undefined;
  const flags = { system, ...stored.flags };
  await withStoredLine(directory, line, { ...stored, flags }, async (size) => {
    const { id } = await submission.submit(size);
    announce(directory, `The master job ${id} is queued, to run ${countOf(size, "command")}.`);
  });
}

/** The driver would refuse it only once its job has started. */
function checkCheckpoint({ template, flags: { checkpoint, reuse = false } }: StoredLine): void {
  if (!checkpoint) return;
  const request = { path: expandHome(checkpoint), reuse, reuseHint: "add --reuse" };
  const { fingerprint } = new CommandKeys(request, template);
  Checkpoint.open(request, fingerprint, (error) => notify(error.message)).close();
}

/** Stores the whole line, and calls `start` with the number of its items. A run that gets no record leaves no files. */
async function withStoredLine(
  directory: string,
  line: RunLine,
  stored: StoredLine,
  start: (size: number) => Promise<void>,
): Promise<void> {
  try {
    await start(await storeWholeLine(directory, stored, checkedItems(line, stored.flags)));
  } catch (error) {
    if (existsSync(directory) && !hasRecord(directory)) rmSync(directory, { recursive: true, force: true });
    throw error;
  }
}

/** Throws for an item that does not fit the command, while there is still a terminal to say so in. */
async function* checkedItems(line: RunLine, flags: RunFlags): AsyncGenerator<RunItem> {
  for await (const { item } of commandsOfLine(line, flags, { whenReady: () => undefined })) yield item;
}

function hasRecord(directory: string): boolean {
  return existsSync(join(recordDirectory(directory), RECORD_FILES.header));
}

function announce(directory: string, news: string): void {
  console.log(basename(directory));
  const isFoundById = dirname(directory) === absolutePath(DEFAULT_DIRECTORY, usersDirectory);
  const run = quoteShell(isFoundById ? basename(directory) : directory);
  const commands = [`logs ${run} --follow`, `wait ${run}`, `cancel ${run}`];
  notify(`${news} From any login node:${commands.map((command) => `\n  batchpool ${command}`).join("")}`);
}
