// For code that runs beside users' tasks. A task may replace these on `fs`, and in a CommonJS bundle an import follows that.
import * as fs from "node:fs";

export const { closeSync, fstatSync, openSync, readSync, rmSync, writeSync } = fs;
export const { open } = fs.promises;
