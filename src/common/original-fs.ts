// Node's own file functions, saved at start-up for code that runs in the same process as users' tasks. A task may
// replace them on `fs`, and in a CommonJS bundle an ordinary import would then call the replacement.
import * as fs from "node:fs";

export const { closeSync, fstatSync, openSync, readFileSync, readSync, rmSync, writeSync } = fs;
export const { open } = fs.promises;
