// Runs generated programs against a built batchpool, and judges each fragment of each case.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { deserialize } from "node:v8";
import { execa } from "execa";
import { caseFor, isCommonJsSeed, programFor } from "./program.js";

const ROOT = join(import.meta.dirname, "../../..");
/** The share of fragments that may be refused or warned of. The doubtful ones are about 3%. */
const MOST_EXCUSED = 0.08;

/**
 * Gives `{ seed, kind, verdict, detail }` for each fragment. The verdict is `same`, `excused` (a doubtful fragment was
 * refused or warned of), `needless` (another was), or `silent`.
 */
export async function compare(seeds, options = {}) {
  const batches = [seeds.filter(isCommonJsSeed), seeds.filter((seed) => !isCommonJsSeed(seed))];
  const runs = batches.filter((batch) => batch.length > 0).map((batch) => runCases(batch.map(caseFor), options));
  return (await Promise.all(runs)).flat().sort((a, b) => a.seed - b.seed);
}

/** What is wrong, in words. Empty if all is well. */
export function failuresIn(results) {
  const wrong = results.filter(({ verdict }) => verdict === "silent" || verdict === "needless");
  const failures = wrong.map(({ seed, kind, verdict, detail }) => `seed ${seed}, ${kind}, ${verdict}: ${detail}`);
  const excused = results.filter(({ verdict }) => verdict === "excused").length;
  if (excused > Math.max(3, MOST_EXCUSED * results.length)) {
    failures.push(`${excused} of ${results.length} fragments were refused or warned of.`);
  }
  return failures;
}

async function runCases(cases, { batchpool = ROOT, nodeArguments = [] }) {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "batchpool-differential-")));
  try {
    const { script, files } = programFor(cases);
    for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
    mkdirSync(join(directory, "node_modules"));
    symlinkSync(batchpool, join(directory, "node_modules/batchpool"));
    symlinkSync(join(ROOT, "node_modules/tsx"), join(directory, "node_modules/tsx"));
    const { stderr } = await execa(process.execPath, [...nodeArguments, script], { cwd: directory, timeout: 120_000 });
    const warnings = stderr.split("\n").filter((line) => line.startsWith("batchpool:"));
    const outcomes = deserialize(readFileSync(join(directory, "outcomes.bin")));
    const results = cases.flatMap((each) => judgeCase(each, outcomes, warnings));
    const isTraced = (warning) =>
      cases.some(({ fragments }) => fragments.some(({ suffix }) => warning.includes(suffix)));
    const untraced = warnings.filter((warning) => !isTraced(warning));
    return [
      ...results,
      ...untraced.map((detail) => ({ seed: cases[0].seed, kind: "batch", verdict: "needless", detail })),
    ];
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

function judgeCase({ seed, fragments, isDirect }, allOutcomes, warnings) {
  const outcomes = allOutcomes.filter((outcome) => outcome.seed === seed);
  if (outcomes.length === 0) throw new Error(`The case of seed ${seed} was never submitted.`);
  const refusal = outcomes.find(({ first }) => first.refused)?.first.refused;
  if (refusal) {
    const culprit = fragments.find(({ suffix }) => refusal.includes(suffix)) ?? fragments[0];
    return { seed, kind: culprit.kind, verdict: culprit.isDoubtful ? "excused" : "needless", detail: refusal };
  }
  return fragments.map(({ kind, suffix, isDoubtful }, index) => {
    const warning = warnings.find((line) => line.includes(suffix));
    if (warning) return { seed, kind, verdict: isDoubtful ? "excused" : "needless", detail: warning };
    const partOf = (outcome) => (isDirect || !outcome.value ? outcome : outcome.value[index]);
    const triples = outcomes.map(({ local, first, second }) => [local, first, second].map(partOf));
    const differing = triples.find(([local, ...remote]) => remote.some((each) => !isDeepStrictEqual(each, local)));
    if (!differing) return { seed, kind, verdict: "same" };
    const [local, first, second] = differing.map((value) => JSON.stringify(value));
    return { seed, kind, verdict: "silent", detail: `${local} here, but ${first} and then ${second} on the worker` };
  });
}
