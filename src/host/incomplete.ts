import { lstatSync, renameSync } from "node:fs";
import { codeOf, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { type FileLook, type FileViewer, type Sighting } from "./file-viewer.js";
import { storageFailed } from "./files.js";

export const INCOMPLETE_NAME = /\.incomplete(\.\d+)?$/;

/**
 * Renames an output to `NAME.incomplete` if an unfinished attempt has written to it, and tells whether it did.
 * `before` is the output from before the task's first attempt. What had that name gets a number, so nothing is deleted.
 */
export function setAsideIfWritten(look: FileLook | undefined, before: Sighting | undefined): boolean {
  // The change time would not do: `chmod` alters it, and so does copying the project.
  if (look === undefined || (look.size === before?.size && look.modifiedAt === before.modifiedAt)) return false;
  const name = `${look.path}.incomplete`;
  try {
    if (exists(name)) renameSync(name, firstFreeName(name));
    renameSync(look.path, name);
    return true;
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return false;
    const advice = `${look.path} is unfinished, so move or delete it yourself.`;
    throw storageFailed("write", name, cause, { advice });
  }
}

/** For a task that has its error already, which a failure to rename must not replace. */
export function setAsideOrWarn({ path, before }: { path: string; before?: Sighting }, viewer: FileViewer): boolean {
  try {
    return setAsideIfWritten(viewer.look(path), before);
  } catch (error) {
    notify(messageOf(error));
    return false;
  }
}

function firstFreeName(name: string): string {
  let number = 1;
  while (exists(`${name}.${number}`)) number++;
  return `${name}.${number}`;
}

/** Also true of a link that leads nowhere. */
function exists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}
