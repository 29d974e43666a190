// An empty file beside a master job's script says that the batch system has taken the job. A refused one leaves only its script.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { listDirectory, listOwnDirectories } from "../host/files.js";

const SUFFIX = ".queued";

/** Never throws, since the caller must still learn the job's id. */
export function markAsQueued(scriptPath: string): void {
  try {
    writeFileSync(scriptPath + SUFFIX, "");
  } catch (error) {
    notify(`The master job is queued, but \`batchpool wait\` will not know of it until it starts. ${messageOf(error)}`);
  }
}

/** The scripts of all master jobs that have ever been queued. `directory` is the clusters' option. */
export function queuedMasterScripts(directory: string): string[] {
  return listOwnDirectories(directory).flatMap((submitter) => {
    const marks = listDirectory(submitter).filter((name) => name.endsWith(`.sh${SUFFIX}`));
    return marks.map((name) => join(submitter, name.slice(0, -SUFFIX.length)));
  });
}
