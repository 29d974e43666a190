// 1,000 files (or --files=N) through two `cp` steps, and then the same with nothing to do, against Snakemake.
// Each figure is of a whole process. Snakemake's first run takes over a minute, so there is one round (or --rounds=N).
import { execa } from "execa";
import { Project } from "./pipeline/project.js";
import { countFlag, median, round } from "./support/measure.js";

/** In each round, a run with nothing to do is repeated so many times. */
const RERUNS = 5;

const files = countFlag("files", 1000);
const rounds = countFlag("rounds", 1);
const hasSnakemake = await findSnakemake();

const firstRuns = [];
const reruns = [];
while (firstRuns.length < rounds) {
  const projects = { ours: new Project(files), theirs: hasSnakemake ? new Project(files) : undefined };
  firstRuns.push(await takeTurns(projects));
  for (let rerun = 0; rerun < RERUNS; rerun++) reruns.push(await takeTurns(projects));
}
console.table({ [`${files.toLocaleString("en")} files`]: row(firstRuns), "nothing to do": row(reruns) });

async function findSnakemake() {
  try {
    console.log(`Snakemake ${(await execa("snakemake", ["--version"])).stdout}`);
    return true;
  } catch (error) {
    if (error.code !== "ENOENT") throw error;
    console.log("Snakemake is not installed, so the comparison is skipped. On Debian: apt-get install snakemake");
    return false;
  }
}

async function takeTurns({ ours, theirs }) {
  return { ours: (await ours.runBatchpool()).seconds, theirs: (await theirs?.runSnakemake())?.seconds };
}

function row(turns) {
  const alone = { "batchpool, s": round(median(turns.map(({ ours }) => ours))) };
  if (!hasSnakemake) return alone;
  return {
    ...alone,
    "Snakemake, s": round(median(turns.map(({ theirs }) => theirs))),
    "times as fast": round(median(turns.map(({ ours, theirs }) => theirs / ours))),
  };
}
