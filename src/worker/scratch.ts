import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { invalidOption } from "../common/errors.js";
import { storageFailed } from "../host/files.js";

/** A private directory on this node, deleted when the worker exits. */
export function makeScratch(localDirectory = tmpdir()): string {
  if (localDirectory === "") {
    const fix = "It names a variable that is not set on this node. Give that a default, as in ${NAME:-/tmp}.";
    throw invalidOption("localDirectory", "", fix);
  }
  try {
    mkdirSync(localDirectory, { recursive: true });
    const directory = mkdtempSync(join(resolve(localDirectory), "batchpool-scratch-"));
    process.on("exit", () => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
    return directory;
  } catch (cause) {
    throw storageFailed("write", `in ${localDirectory}`, cause, { advice: "Choose another `localDirectory`." });
  }
}
