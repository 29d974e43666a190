// A job that opens its log itself, where a directive cannot name the file or would fill it only at the job's end.
import { dirname } from "node:path";
import { quoteShell } from "../common/shell.js";
import { valueOf } from "./header.js";
import { spellLogPath } from "./request.js";
import type { JobRequest, LogPath, DirectiveSetting } from "./system.js";

const NOWHERE = "/dev/null";

/** The value for `-o`: the log's directory, for the little that the batch system writes there itself. */
export function besideLog(log: LogPath): string {
  const directory = dirname(spellLogPath(log, "ID"));
  return log !== NOWHERE && /^[\w@+./-]+$/.test(directory) ? `${directory}/` : NOWHERE;
}

/** Whether `-o` is still as `besideLog` gave it. If the user has changed that, the output goes where they said. */
export function hasOwnLog(header: readonly DirectiveSetting[], { log }: JobRequest): boolean {
  return log !== undefined && valueOf(header, "o") === besideLog(log);
}

/** `jobId` is shell text. */
export function openOwnLog(request: JobRequest, header: readonly DirectiveSetting[], jobId: string): string[] {
  const { log, errorLog } = request;
  if (!log || !hasOwnLog(header, request)) return [];
  const spell = (path: LogPath): string => spellLogPath(path, `"${jobId}"`, quoteShell);
  return [`exec >>${spell(log)} ${errorLog ? `2>>${spell(errorLog)}` : "2>&1"} || exit`];
}

export function ownLogPath(header: readonly DirectiveSetting[], id: string, request: JobRequest): string | undefined {
  return hasOwnLog(header, request) ? spellLogPath(request.errorLog ?? request.log!, id) : undefined;
}
