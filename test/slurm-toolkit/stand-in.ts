import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { scratchDirectory } from "../support/scratch.js";

/** Puts shell scripts in the place of Slurm's commands for one test, for faults and sites that the lab lacks. */
export function standIn(scripts) {
  const directory = scratchDirectory();
  for (const [name, text] of Object.entries(scripts)) {
    writeFileSync(join(directory, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  }
  vi.stubEnv("PATH", `${directory}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
}
