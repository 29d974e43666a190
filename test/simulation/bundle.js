// As one file, the simulation runs several times as fast as under a test runner, and can be given a bug.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";

const ROOT = join(import.meta.dirname, "../..");

/** Gives the exports of sweep.ts. `bug` is planted in the bundle alone: the source is only read. */
export async function loadSimulation(bug) {
  const directory = mkdtempSync(join(tmpdir(), "batchpool-simulation-"));
  try {
    const outfile = join(directory, "simulation.cjs");
    await build({
      entryPoints: [join(import.meta.dirname, "sweep.ts")],
      outfile,
      bundle: true,
      platform: "node",
      sourcemap: "inline",
      logLevel: "silent",
      plugins: bug ? [planting(bug)] : [],
    });
    // A test runner would take a second to transform what is imported.
    return createRequire(import.meta.url)(outfile);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

function planting({ file, right, wrong }) {
  const path = join(ROOT, file);
  const parts = readFileSync(path, "utf8").split(right);
  if (parts.length !== 2) throw new Error(`Cannot plant the bug: ${file} must contain this exactly once: ${right}`);
  return {
    name: "planted bug",
    setup: (build) =>
      build.onLoad({ filter: /\.ts$/ }, (loaded) =>
        loaded.path === path ? { contents: parts.join(wrong), loader: "ts" } : undefined,
      ),
  };
}
