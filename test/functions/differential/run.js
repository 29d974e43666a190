// node test/functions/differential/run.js [--first 0 --count 1000]   many seeds
//   --seed 7           one seed, printing its program
//   --batchpool DIR    another built batchpool than this one
//   --tsx              under tsx
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { compare, failuresIn } from "./compare.js";
import { caseFor } from "./program.js";

const SEEDS_AT_A_TIME = 80;
const MOST_SHOWN = 20;

const text = { type: "string" };
const { values } = parseArgs({
  options: { first: text, count: text, seed: text, batchpool: text, tsx: { type: "boolean" } },
});
const first = wholeNumber(values.seed ?? values.first ?? "0");
const count = values.seed === undefined ? wholeNumber(values.count ?? "1000") : 1;
const options = {
  batchpool: values.batchpool && resolve(values.batchpool),
  nodeArguments: values.tsx ? ["--import=tsx"] : [],
};

if (values.seed !== undefined) {
  const { files, imports, code } = caseFor(first);
  for (const [name, source] of Object.entries(files)) console.log(`// ${name}\n${source}\n`);
  console.log(`// the driver\n${imports}\n${code}\n`);
}

const results = [];
for (let done = 0; done < count; done += SEEDS_AT_A_TIME) {
  const seeds = Array.from({ length: Math.min(SEEDS_AT_A_TIME, count - done) }, (_, index) => first + done + index);
  results.push(...(await compare(seeds, options)));
}

const table = {};
for (const { seed, kind, verdict } of results) {
  table[kind] ??= { same: 0, excused: 0, needless: 0, silent: 0, "first silent seeds": [] };
  table[kind][verdict]++;
  if (verdict === "silent" && table[kind].silent <= 3) table[kind]["first silent seeds"].push(seed);
}
console.table(table);
const failures = failuresIn(results);
for (const failure of failures.slice(0, MOST_SHOWN)) console.log(failure);
process.exitCode = failures.length > 0 ? 1 : 0;

function wholeNumber(word) {
  if (!/^\d+$/.test(word)) throw new Error(`"${word}" is not a whole number.`);
  return Number(word);
}
