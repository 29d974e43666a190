// Builds dist/ from src/.
//
// The library and its programs load their dependencies from node_modules, so that users' audits and overrides apply to
// the code that runs. Only our own files are joined: importing them one by one takes more than twice as long.
// The worker and the runner are one file each, dependencies included, because thousands of them may start at once from a
// network file system. The guardian is one file too, because it must work after node_modules has gone.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { build } from "esbuild";

/** These are CommonJS, which Node starts faster. A runner requires the last when a task first uses its client. */
const BUNDLED_PROGRAMS = ["worker", "runner", "task-client"];
/** The first is native, and the second is large and seldom loaded. */
const NEVER_BUNDLED = ["zeromq", "systeminformation"];

// src/**/NAME.main.ts is a program of its own, and becomes dist/NAME.js.
const programs = readdirSync("src", { recursive: true })
  .filter((path) => path.endsWith(".main.ts"))
  .map((path) => ({ in: `src/${path}`, out: basename(path, ".main.ts") }));

const forNode = { outdir: "dist", platform: "node", target: "node20.15" };
const asModules = {
  ...forNode,
  packages: "external",
  format: "esm",
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
};

// The dashboard's page shares src/common's formats, but none of the functions there that need Node.
const withoutNode = {
  name: "without-node",
  setup: (bundler) => bundler.onResolve({ filter: /^node:/ }, () => ({ external: true, sideEffects: false })),
};

// src/common/package.ts looks for the package as it loads. Marked like this, it is left out where nothing uses it.
const withoutUnusedPackage = {
  name: "without-unused-package",
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/common\/package\.js$/ }, () => ({
      path: resolve("src/common/package.ts"),
      sideEffects: false,
    })),
};

const bundles = [
  // Apart from the programs, whose needs would cut the library into dozens of chunks.
  { ...asModules, entryPoints: ["src/index.ts", "src/slurm.ts"] },
  // One small file, because runners load it.
  { ...asModules, entryPoints: ["src/task.ts"], splitting: false },
  {
    ...asModules,
    entryPoints: programs.filter(({ out }) => !BUNDLED_PROGRAMS.includes(out) && out !== "guardian"),
    chunkNames: "programs/[name]-[hash]",
  },
  {
    ...forNode,
    entryPoints: programs.filter(({ out }) => out === "guardian"),
    format: "esm",
    plugins: [withoutUnusedPackage],
  },
  {
    ...forNode,
    entryPoints: programs.filter(({ out }) => BUNDLED_PROGRAMS.includes(out)),
    external: NEVER_BUNDLED,
    format: "cjs",
    outExtension: { ".js": ".cjs" },
    define: { "import.meta.url": "__filename" },
  },
  {
    entryPoints: ["src/monitor/page/page.ts", "src/monitor/page/page.css"],
    outdir: "dist/dashboard",
    minify: true,
    format: "iife",
    target: "es2022",
    plugins: [withoutNode],
  },
];

rmSync("dist", { recursive: true, force: true });
const results = await Promise.all(
  bundles.map((options) => build({ ...options, bundle: true, metafile: true, logLevel: "warning" })),
);
writeFileSync("dist/LICENSES.txt", licencesOf(results.flatMap(({ metafile }) => Object.keys(metafile.inputs))));

/** Of the packages that these files belong to. */
function licencesOf(files) {
  const packages = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const texts = [...packages].sort().map((directory) => {
    const { name, version } = JSON.parse(readFileSync(join(directory, "package.json"), "utf8"));
    const licence = readdirSync(directory).find((file) => /^licen[cs]e/i.test(file));
    return `${name} ${version}\n\n${readFileSync(join(directory, licence), "utf8").trim()}\n`;
  });
  return ["worker.cjs, runner.cjs, task-client.cjs and guardian.js hold code of these packages.\n", ...texts].join(
    `\n${"-".repeat(80)}\n`,
  );
}
