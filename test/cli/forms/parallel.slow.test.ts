// Compares `batchpool run` with the real GNU parallel, which must be installed. The lines stay clear of the
// differences that docs/run-items.md lists.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../support/scratch.js";
import { readLine } from "./support.js";

const SEED = Number(process.env.FORMS_SEED ?? 1);
const RUNS = Number(process.env.FORMS_RUNS ?? 30);
const PARTS = ["", ".", "/", "//", "/."];

/** Parallel prints its commands, quoted, and one shell turns them back into words. */
function commandsOfParallel(directory, args, input = "") {
  const env = { PATH: process.env.PATH, HOME: directory, PARALLEL_SHELL: "/bin/sh" };
  const script = execFileSync("parallel", ["--will-cite", "--dry-run", "-kq", ...args], { input, env });
  const printWords = String.raw`words() { printf '%s\0' words "$@"; printf '\1'; }`;
  const output = execFileSync("sh", { input: `${printWords}\n${script}`, encoding: "utf8" });
  const commands = output.split("\0\x01").slice(0, -1);
  return commands.map((command) => command.split("\0"));
}

const signs = fc.constantFrom(..."///...ab é*$'\\-&", "{}", "{1}", "$&", ".gz");
const anyValue = fc.array(signs, { maxLength: 7 }).map((pieces) => pieces.join(""));
const lineValue = anyValue.map((value) => value.trim() || "x");

/** A list whose rows have `width` cells. */
const lists = (width) =>
  fc.record({
    place: fc.constantFrom("words", "file", "stdin"),
    isLinked: fc.boolean(),
    rows: fc.array(fc.array(lineValue, { minLength: width, maxLength: width }), { minLength: 1, maxLength: 4 }),
  });

const separators = fc.constantFrom(
  { colsep: undefined, text: "\t" },
  { colsep: undefined, text: "\t" },
  { colsep: ",", text: " , " },
  { colsep: "\\t", text: "\t" },
  { colsep: "\\|", text: "|" },
  { colsep: "[;:]+", text: ";:" },
);

const inputs = fc.tuple(separators, fc.boolean()).chain(([separator, hasHeader]) => {
  const widths = fc.integer({ min: 1, max: separator.colsep || hasHeader ? 3 : 1 });
  const sources = fc.array(widths.chain(lists), { minLength: 1, maxLength: 4 });
  return sources.map((each) => ({ separator, hasHeader, sources: each }));
});

function templates({ hasHeader, sources }) {
  const width = sources.reduce((sum, { rows }) => sum + rows[0].length, 0);
  const positions = fc.integer({ min: 1, max: width });
  const spellings = fc.constantFrom("", "", "-", hasHeader ? "name" : "");
  const columns = fc.tuple(spellings, positions, fc.constantFrom(...PARTS)).map((each) => `{${each.join("")}}`);
  const wholeItem = fc.constantFrom(...PARTS.map((part) => `{${part}}`));
  const text = fc.constantFrom("x", "--a=", ".bam", " ", "/", "{", "}", "{a,b}", "{print $1}", "{..}", "{+/}");
  const pieces = fc.oneof(columns, text, fc.constant("{#}"), ...(width === 1 ? [wholeItem] : []));
  const longWords = fc.array(pieces, { minLength: 1, maxLength: 4 }).map((each) => each.join(""));
  const withPlaceholders = fc
    .array(fc.oneof(wholeItem, columns, longWords), { minLength: 4, maxLength: 10 })
    .filter((words) => !words.some((word) => /\{\/*\}/.test(word) && width > 1 && !/^\{\/*\}$/.test(word)))
    .map((words) => ["{#}", ...words]);
  return fc.oneof({ arbitrary: withPlaceholders, weight: 6 }, { arbitrary: fc.constant(["-n", "{a,b}"]), weight: 1 });
}

function argumentsFor({ separator, hasHeader, sources }, directory) {
  const words: string[] = [];
  let input: string | undefined;
  let column = 0;
  for (const [index, { place, isLinked, rows }] of sources.entries()) {
    const header = hasHeader ? [rows[0].map(() => `name${++column}`).join(separator.text.trim() || "\t")] : [];
    const lines = [...header, ...rows.map((cells) => cells.join(separator.text))];
    const plus = isLinked ? "+" : "";
    if (place === "words") {
      words.push(`:::${plus}`, ...lines);
    } else if (place === "stdin" && input === undefined) {
      input = lines.join("\n");
      words.push(`::::${plus}`, "-");
    } else {
      const path = join(directory, `list${index}`);
      writeFileSync(path, `${lines.join("\n")}\n`);
      // One separator may have several files.
      const isRepeated = words.findLast((word) => /^:{3,4}\+?$/.test(word)) === `::::${plus}`;
      words.push(...(isRepeated ? [] : [`::::${plus}`]), path);
    }
  }
  return { words, input, flags: { colsep: separator.colsep, header: hasHeader ? ":" : undefined } };
}

test("any lists and placeholders give the commands that parallel gives", async () => {
  const directory = scratchDirectory();
  const lines = inputs.chain((input) => fc.tuple(fc.constant(input), templates(input)));
  const property = fc.asyncProperty(lines, async ([lists, template]) => {
    const { words, input, flags } = argumentsFor(lists, directory);
    const line = ["words", ...template, ...words];
    const options = Object.entries(flags).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
    const { commands } = await readLine(line, flags, input);
    expect(commands).not.toEqual([]);
    expect(commands).toEqual(commandsOfParallel(directory, [...options, ...line], input));
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
});

test("the parts of any path are those that parallel takes", async () => {
  const paths = [
    "",
    "/",
    "//",
    "a/",
    "a//b",
    ".profile",
    "a.b/c",
    ...fc.sample(anyValue, { seed: SEED, numRuns: 200 }),
  ];
  const line = ["words", ...PARTS.map((part) => `<{${part}}>`), "{/}", ":::", ...paths];
  expect((await readLine(line)).commands).toEqual(commandsOfParallel(scratchDirectory(), line));
});
