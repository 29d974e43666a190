// Tells the programs that the kernel starts from the scripts with no `#!` line, which `spawn` gives to /bin/sh.
// A launcher would run such a script itself, in bash's dialect and after BASH_ENV. It would also print bash's warnings
// under its own name, so the script would be taken for one that could not start, and be run again.
import { constants } from "node:fs";
import { closeSync, openSync, readSync } from "../../common/original-fs.js";
import { findProgram } from "../../host/find-program.js";

const SIGNATURES = ["#!", "\x7fELF"];

const head = Buffer.alloc(4);

/** `file` is an absolute path, or a name to look up. Gives false if it cannot be found or read. */
export function isStartedByKernel(file: string, searchPath: string, cwd: string | undefined): boolean {
  const path = file.startsWith("/") ? file : findProgram(file, searchPath, cwd ?? "");
  if (path === undefined) return false;
  const text = readHead(path);
  return SIGNATURES.some((signature) => text.startsWith(signature));
}

function readHead(path: string): string {
  let descriptor: number | undefined;
  try {
    // Opening a named pipe would block.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const length = readSync(descriptor, head, 0, head.length, 0);
    return head.toString("latin1", 0, length);
  } catch {
    // `spawn` will start the program, or say why it cannot.
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
