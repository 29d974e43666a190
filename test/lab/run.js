// Runs each NAME.SYSTEM.test.ts inside a fresh lab of its own, so that one file's faults cannot reach another.
// Only the site lab is shared, by one file after another, since it takes all CPUs and is slow to boot.
// Usage: node test/lab/run.js SYSTEM... [part of a file name]... [-- vitest arguments]
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { execa } from "execa";

const SYSTEMS = ["slurm", "sge", "htcondor", "site", "stand-in"];
const LABS_AT_ONCE = Number(process.env.LABS_AT_ONCE ?? 6); // the tests mostly wait

const [words, vitestArguments] = splitAt(process.argv.slice(2), "--");
const systems = words.filter((word) => SYSTEMS.includes(word));
const filters = words.filter((word) => !SYSTEMS.includes(word));
const files = readdirSync("test", { recursive: true })
  .map((path) => ({ path: `test/${path}`, system: systems.find((name) => path.endsWith(`.${name}.test.ts`)) }))
  .filter(({ path, system }) => system && (filters.length === 0 || filters.some((part) => path.includes(part))));
if (files.length === 0) throw new Error(`No test file matches: ${words.join(" ")}`);
const ofSite = files.filter(({ system }) => system === "site").map(({ path }) => path);
const runs = files.filter(({ system }) => system !== "site").map(({ path, system }) => ({ paths: [path], system }));
if (ofSite.length > 0) runs.push({ paths: ofSite, system: "site" });

const VITEST = ["node_modules/vitest/vitest.mjs", "run", "--project=lab", "--configLoader=runner", "--no-cache"];
const failed = [];
let copyForLabUser;
await Promise.all(
  Array.from({ length: LABS_AT_ONCE }, async () => {
    for (let run; (run = runs.shift());) await runFiles(run);
  }),
);
if (failed.length > 0) {
  console.error(`Failed: ${failed.join(" ")}`);
  process.exitCode = 1;
}

async function runFiles({ paths, system }) {
  const args = [...VITEST, "--no-file-parallelism", ...paths, ...vitestArguments];
  const path = paths.join(" ");
  const startedAt = Date.now();
  const show = (output) => console.log(`=== ${path}, ${Math.round((Date.now() - startedAt) / 1000)} s\n${output}`);
  try {
    const { all } = await (system === "stand-in" ? execa("node", args, { all: true }) : runInLab(system, args));
    show(all);
  } catch (error) {
    show(error.message);
    failed.push(path);
  }
}

async function runInLab(system, args) {
  const directory = mkdtempSync(`/tmp/${system}-lab-`);
  const env = { [`${system.toUpperCase()}_LAB_DIR`]: directory };
  const lab = execa({ env, all: true, stdin: "ignore" });
  const script = `${import.meta.dirname}/${system}-lab`;
  try {
    // A boot can fail before any test has begun. Only the boot is tried again, and never quietly.
    await lab(script, ["up"]).catch(async (error) => {
      const logs = await lab("sh", ["-c", 'tail -n 20 "$0"/log/* "$0"/*.log; true', directory]);
      console.log(`=== The ${system} lab did not boot, and is started again.\n${error.message}\n${logs.all}`);
      await lab(script, ["down"]);
      await lab(script, ["up"]);
    });
    if (system === "site") return await lab("node", args); // see site.ts
    // A home without a profile, so that a job's login shell does not run this machine's.
    if (system !== "htcondor") return await lab(script, ["run", "env", `HOME=${directory}`, "node", ...args]);
    const copy = await (copyForLabUser ??= copyCheckout());
    const path = `PATH=${copy}/bin:/usr/bin:/bin`;
    return await lab("env", ["-C", copy, path, "TMPDIR=/tmp", script, "run", "node", ...args]);
  } finally {
    await lab(script, ["down"]);
  }
}

/** HTCondor refuses root, and its lab's user may be unable to reach the checkout, or this node. */
async function copyCheckout() {
  const copy = mkdtempSync("/tmp/batchpool-checkout-");
  process.on("exit", () => rmSync(copy, { recursive: true }));
  const parts = readdirSync(".").filter((name) => !name.startsWith("."));
  await execa("cp", ["--recursive", "--dereference", "--reflink=auto", ...parts, copy]);
  await execa("install", ["-D", process.execPath, `${copy}/bin/node`]);
  await execa("chown", ["--recursive", "64000:64000", copy]);
  return copy;
}

function splitAt(list, separator) {
  const at = list.indexOf(separator);
  return at < 0 ? [list, []] : [list.slice(0, at), list.slice(at + 1)];
}
