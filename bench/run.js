// Usage: npm run bench -- [SUBJECT...] [--peers]. Each file here is a subject; docs/benchmarks.md describes them.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { fileURLToPath } from "node:url";

const USUAL = ["workloads", "durations", "scaling", "records", "commands", "pipeline"];

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const subjects = readdirSync(here(".")).flatMap((name) =>
  name === "run.js" ? [] : (/^(.*)\.js$/.exec(name)?.[1] ?? []),
);
const flags = process.argv.slice(2).filter((word) => word.startsWith("--"));
const named = process.argv.slice(2).filter((word) => !word.startsWith("--"));
const unknown = named.find((name) => !subjects.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". There are: ${subjects.join(", ")}.`);
  process.exit(2);
}

console.log(`${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const subject of named.length > 0 ? named : USUAL) {
  console.log(`\n${subject}`);
  if (spawnSync(process.execPath, [here(`${subject}.js`), ...flags], { stdio: "inherit" }).status !== 0)
    process.exitCode = 1;
}
