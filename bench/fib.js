// fib(8) by tasks that submit tasks, on two cores: the median of five rounds (or --rounds=N), each in new processes.
// With --peers, Ray takes turns with us. That needs root and micromamba.
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { countFlag, median, round } from "./support/measure.js";

const FIGURES = { first: "on a new cluster", again: "a second time", whole: "with start-up" };
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const hasPeer = process.argv.some((word) => word.startsWith("--peers"));

async function measure(program, argument) {
  const { stdout } = await execa(program, [argument], { lines: true, stderr: "inherit" });
  return JSON.parse(stdout.find((line) => line.startsWith("{")));
}

const rounds = [];
while (rounds.length < countFlag("rounds", 5)) {
  const ours = await measure(process.execPath, here("fib/driver.js"));
  rounds.push({ ours, ray: hasPeer ? await measure(here("peers/run"), "ray-fib") : undefined });
}

function row(key) {
  const medianOf = (figure) => round(median(rounds.map(figure)));
  const own = { "batchpool, s": medianOf(({ ours }) => ours[key]) };
  if (!hasPeer) return own;
  return {
    ...own,
    "Ray, s": medianOf(({ ray }) => ray[key]),
    "Ray / batchpool": medianOf(({ ours, ray }) => ray[key] / ours[key]),
  };
}
console.table(Object.fromEntries(Object.entries(FIGURES).map(([key, title]) => [title, row(key)])));
