// Bundles src/ into dist/. Every file that a process loads delays the first result, the more so on a network file system.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
/** The other dependencies are native, are part of our API, or are loaded late or not at all. */
const INLINED = ["msgpackr", "valibot"];
/** Node starts these without its loader of ES modules. */
const COMMON_JS = ["worker", "runner"];

// src/**/NAME.main.ts is a program of its own, and becomes dist/NAME.js.
const programs = readdirSync("src", { recursive: true })
  .filter((path) => path.endsWith(".main.ts"))
  .map((path) => ({ in: `src/${path}`, out: basename(path, ".main.ts") }));

const forNode = {
  outdir: "dist",
  platform: "node",
  target: "node20",
  external: Object.keys(manifest.dependencies).filter((name) => !INLINED.includes(name)),
};
const asModules = { ...forNode, format: "esm", splitting: true, chunkNames: "chunks/[name]-[hash]" };

// The dashboard's page shares src/common's formats, but none of the functions there that need Node.
const withoutNode = {
  name: "without-node",
  setup: (bundler) => bundler.onResolve({ filter: /^node:/ }, () => ({ external: true, sideEffects: false })),
};

const bundles = [
  // Apart from the programs, whose needs would cut the library into dozens of chunks.
  { ...asModules, entryPoints: ["src/index.ts", "src/slurm.ts"] },
  {
    ...asModules,
    entryPoints: programs.filter(({ out }) => !COMMON_JS.includes(out)),
    chunkNames: "programs/[name]-[hash]",
  },
  {
    ...forNode,
    entryPoints: programs.filter(({ out }) => COMMON_JS.includes(out)),
    format: "cjs",
    outExtension: { ".js": ".cjs" },
    define: { "import.meta.url": "__filename" },
  },
  // For src/common/execa.ts.
  {
    stdin: { contents: 'export { execa } from "execa";', resolveDir: "." },
    outfile: manifest.imports["#execa"],
    platform: "node",
    format: "cjs",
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
  return ["dist/ holds code of these packages.\n", ...texts].join(`\n${"-".repeat(80)}\n`);
}
