import { statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

const EXECUTABLE = 0o111;

/** The file that a command of this name, which has no slash, would start. */
export function findProgram(name: string, searchPath: string | undefined, cwd: string): string | undefined {
  const candidates = (searchPath ?? "").split(delimiter).map((directory) => resolve(cwd, directory, name));
  return candidates.find(isExecutableFile);
}

function isExecutableFile(path: string): boolean {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats !== undefined && stats.isFile() && (stats.mode & EXECUTABLE) !== 0;
  } catch {
    // The system passes over a directory that is closed to us too.
    return false;
  }
}
