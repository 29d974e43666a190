// The record of a run whose master job has no driver running: before it starts one, and after that one has gone.
import { join } from "node:path";
import { readIfPresent, replaceFile } from "../../../host/files.js";
import { thisProcess } from "../../../host/process-identity.js";
import { RECORD_FILES, RECORD_VERSION } from "../../../monitor/record/format.js";
import type { RunEnd, RunHeader, RunProgress } from "../../../monitor/record/format.js";
import { writeRunHeader } from "../../../monitor/record/record-files.js";
import { RunRecord } from "../../../monitor/record/run-record.js";
import { NO_TASKS } from "../../../protocol/task-totals.js";
import { OWNER_ONLY } from "../stored/stored-line.js";

/** `directory` is the record's, here and below. The driver replaces both files. */
export function writeQueuedRecord(
  directory: string,
  { name, title, command }: Pick<RunHeader, "name" | "title" | "command">,
  size: number,
): void {
  const startedAt = Date.now();
  writeProgress(directory, { at: startedAt, tasks: { ...NO_TASKS, waiting: size }, workers: 0, runners: 0 });
  const driver = thisProcess();
  writeRunHeader(directory, { version: RECORD_VERSION, name, title, command, driver, startedAt, isQueued: true });
}

/** Ends a record in its driver's place, unless it has an end. Unfinished tasks count as cancelled, as at any end. */
export async function endRecord(directory: string, end: Omit<RunEnd, "at">): Promise<void> {
  const record = await RunRecord.open(directory);
  if (!record || record.header.end) return;
  const at = Date.now();
  const { tasks } = await record.progress();
  const cancelled = tasks.cancelled + tasks.running + tasks.waiting;
  writeProgress(directory, { at, tasks: { ...tasks, cancelled, running: 0, waiting: 0 }, workers: 0, runners: 0 });
  writeRunHeader(directory, { ...record.header, isQueued: undefined, end: { at, ...end } });
}

export async function isCancelRequested(directory: string): Promise<boolean> {
  return Boolean(await readIfPresent(join(directory, RECORD_FILES.cancel)));
}

function writeProgress(directory: string, progress: RunProgress): void {
  replaceFile(join(directory, RECORD_FILES.progress), `${JSON.stringify(progress)}\n`, OWNER_ONLY);
}
