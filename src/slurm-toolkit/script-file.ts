import { isUtf8 } from "node:buffer";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { BatchpoolError, codeOf, invalidOption } from "../common/errors.js";
import { expandHome } from "../common/paths.js";
import { replaceFile, storageFailed } from "../host/files.js";
import type { RequestChanges } from "./changes.js";
import { MAX_SCRIPT_BYTES, scriptError, scriptTooLarge } from "./header.js";
import { parseJobScript, type ParsedJobScript } from "./parse.js";
import { updateJobScript } from "./update.js";

export interface JobScriptFile extends ParsedJobScript {
  path: string;
}

const SCRIPT_NAME = /^[^.]+$|\.(sh|bash|sbatch|batch|slurm|sl|job|sub|submit|script|run|cmd)$/i;

/** `parseJobScript` for a file, or for the one job script in a directory. */
export async function readJobScript(fileOrDirectory: string): Promise<JobScriptFile> {
  const { path, bytes } = await loadScript(fileOrDirectory);
  return { path, ...inFile(path, () => parseJobScript(bytes.toString())) };
}

/** `updateJobScript` for a file, or for the one job script in a directory. Gives the script as it now reads. */
export async function updateJobScriptFile(fileOrDirectory: string, changes: RequestChanges): Promise<JobScriptFile> {
  const { path, bytes } = await loadScript(fileOrDirectory);
  // Decoding and encoding as Latin-1 keeps any bytes as they are, such as those of a comment in an older encoding.
  const encoding = isUtf8(bytes) ? "utf8" : "latin1";
  if (encoding === "latin1" && /\P{ASCII}/u.test(JSON.stringify(changes))) {
    throw invalidOption("changes", changes, `${path} is not UTF-8. Save it as UTF-8 first, or keep to ASCII.`);
  }
  const text = inFile(path, () => updateJobScript(bytes.toString(encoding), changes));
  const updated = Buffer.from(text, encoding);
  if (!updated.equals(bytes)) {
    // A symbolic link stays one: the file that it points to is replaced.
    const target = await realpath(path);
    const { mode } = await stat(path);
    replaceFile(target, updated, mode);
  }
  return { path, ...parseJobScript(updated.toString()) };
}

/** Reads a file, or the one job script in a directory. */
export async function loadScript(fileOrDirectory: string): Promise<{ path: string; bytes: Buffer }> {
  const path = await locate(fileOrDirectory);
  const bytes = await readFile(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  return { path, bytes };
}

/** Calls `read`. If that finds a fault in a line of the script, the error gets the path of the file. */
export function inFile<Result>(path: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof BatchpoolError) || error.code !== "INVALID_SCRIPT") throw error;
    throw scriptError(error.line as number, error.problem as string, path);
  }
}

export function unreadable(path: string, error: unknown): BatchpoolError {
  if (codeOf(error) !== "ENOENT") return storageFailed("read", path, error);
  return new BatchpoolError("NOT_FOUND", `There is no file or directory ${path}.`, { cause: error });
}

/** The files of a directory that hold #SBATCH directives. */
export async function jobScriptsIn(directory: string): Promise<string[]> {
  const names = await readdir(directory);
  const scripts = [];
  for (const name of names.filter((name) => SCRIPT_NAME.test(name)).sort()) {
    const path = join(directory, name);
    // `stat` fails for a dangling link.
    const file = await stat(path).catch(() => undefined);
    if (!file?.isFile() || file.size > MAX_SCRIPT_BYTES) continue;
    const text = await readFile(path, "utf8").catch((error: unknown) => {
      // In a shared directory, a colleague's private file is passed over.
      if (codeOf(error) === "EACCES") return "";
      throw unreadable(path, error);
    });
    if (/^#SBATCH/m.test(text)) scripts.push(path);
  }
  return scripts;
}

/** `path` itself if it is a file, or else the one job script in that directory. */
async function locate(given: string): Promise<string> {
  if (typeof given !== "string") throw invalidOption("path", given, "Pass the path of a job script or its directory.");
  const path = expandHome(given);
  const file = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (file.size > MAX_SCRIPT_BYTES && !file.isDirectory()) throw scriptTooLarge(file.size);
  if (!file.isDirectory()) return path;
  const [script, ...others] = await jobScriptsIn(path);
  if (!script) throw new BatchpoolError("NOT_FOUND", `No file in ${path} has #SBATCH lines. Name the script itself.`);
  if (others.length === 0) return script;
  throw invalidOption("path", path, `It holds several job scripts. Name one: ${[script, ...others].join(", ")}.`);
}
