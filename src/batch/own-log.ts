// On some systems a directive cannot name the log's file, or the system fills the file only when the job has ended.
// There the job script opens its log itself, and `-o` gets only the little that the system writes.
import { dirname } from "node:path";
import { quoteShell } from "../common/shell.js";
import { valueOf } from "./header.js";
import { spellLogPath } from "./request.js";
import type { JobRequest, LogPath, DirectiveSetting } from "./system.js";

const NOWHERE = "/dev/null";

/** The value for `-o`: the log's directory, if a directive can name it. */
export function besideLog(log: LogPath): string {
  const directory = dirname(spellLogPath(log, "ID"));
  return log !== NOWHERE && /^[\w@+./-]+$/.test(directory) ? `${directory}/` : NOWHERE;
}

/** Whether `-o` is still as `besideLog` gave it. If the user has changed that, the output goes where they said. */
function hasOwnLog(header: readonly DirectiveSetting[], { log }: JobRequest): boolean {
  return log !== undefined && valueOf(header, "o") === besideLog(log);
}

/** The shell line that sends the job's output to its log. `jobId` is shell text. */
export function openOwnLog(request: JobRequest, header: readonly DirectiveSetting[], jobId: string): string[] {
  const { log, errorLog } = request;
  if (!log || !hasOwnLog(header, request)) return [];
  const spell = (path: LogPath): string => spellLogPath(path, `"${jobId}"`, quoteShell);
  return [`exec >>${spell(log)} ${errorLog ? `2>>${spell(errorLog)}` : "2>&1"} || exit`];
}

/** Where a job that opens its log itself writes its errors. */
export function ownLogPath(header: readonly DirectiveSetting[], id: string, request: JobRequest): string | undefined {
  const log = request.errorLog ?? request.log;
  return log && hasOwnLog(header, request) ? spellLogPath(log, id) : undefined;
}
