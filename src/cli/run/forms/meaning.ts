// Decides which braces in a command line are placeholders. Regular expressions, format strings and awk use braces too.
import { existsSync } from "node:fs";
import { show } from "../../../common/errors.js";
import { badInput } from "./limits.js";
import { isPlaceholder, piecesOf, unknownNameIn, type Placeholder } from "./placeholders.js";
import { shellCodeIndex } from "./shell-code.js";
import type { TemplateSpec } from "./template.js";

/** What the items are like. */
export interface ItemShape {
  /** How many values the first item has. */
  width: number;
  /** Whether lines are split into columns. */
  hasColumns: boolean;
  names: string[];
  /** Where the names come from, such as "line 1 of samples.csv". */
  namesPlace: string;
}

export interface Meaning {
  spec: TemplateSpec;
  warnings: string[];
}

type Use = Placeholder & {
  word: string;
  /** It starts a word or the value of `--option=`, where it cannot be the count of a regular expression. */
  isLeading: boolean;
  /** It stands where Perl or TeX has braces of its own, as in `s{/}{_}g` and `\texttt{#}`. */
  mayBeCode: boolean;
};

const LEADING_TEXT = /^(-{0,2}[\w-]+=)?$/;
/** The text ends with an operator of Perl's, and perhaps its pattern. */
const PERL_OPERATOR = /(?<![\w./-])(?:s|m|q[qrw]?|tr|y)(?:\{(?:[^{}]|\{[^{}]*\})*\}\s*)?$/;
/** The text ends with a macro, and perhaps its first arguments. One letter is more likely `printf`'s, as in `\t`. */
const TEX_MACRO = /\\[A-Za-z]{2,}\*?(?:\{[^{}]*\})*$/;
const PLUS_FORM = /(?<!\$)\{(?:\d*(?:\/?\.{2,3}|\+\/|\+\.{1,3})|##)\}/;

/** What is decided about some of the line's braces. */
interface Verdict {
  /** Those that stay text. */
  literals: Use[];
  warnings: string[];
}

export function decideMeaning(words: string[], shape: ItemShape): Meaning {
  refuseUnknownNames(words, shape);
  const uses = words.flatMap((word) => usesIn(word, shape.names));
  const beyond = uses.filter((use) => use.kind === "column" && Math.abs(use.position) > shape.width);
  const inRange = uses.filter((use) => !beyond.includes(use));
  const verdicts = [judgeInRange(inRange, shape), judgeBeyond(beyond, inRange, shape)];
  const literals = new Set(verdicts.flatMap((verdict) => verdict.literals.map(({ written }) => written)));
  const warnings = verdicts.flatMap((verdict) => verdict.warnings);
  return {
    spec: { words, names: shape.names, literals: [...literals] },
    warnings: [
      ...warnings,
      ...codeWarnings(uses),
      ...plusFormWarnings(words),
      ...shellParameterWarnings(words, shape),
      ...wholeLineWarnings(words),
    ],
  };
}

/** Release 0.1 passed `{-1}`, and `{1}` with one list, on as text. A line from then keeps its meaning or is warned of. */
function judgeInRange(uses: Use[], shape: ItemShape): Verdict {
  const newer = uses.filter((use) => !isInFirstRelease(use, shape));
  const [first] = newer;
  if (!first || shape.hasColumns || !newer.every(isBareNumber)) return { literals: [], warnings: [] };
  const hasOlder = newer.length < uses.length;
  const isLeading = newer.some((use) => use.isLeading);
  if (hasOlder && !isLeading) {
    const warning = `${describe(first)} stays text, as in a regular expression. If you mean the item, write {}.`;
    return { literals: newer, warnings: [warning] };
  }
  // `--rate {1}` and nothing else: that is plainly a placeholder.
  if (!hasOlder && isLeading) return { literals: [], warnings: [] };
  const nextStep = hasOlder ? "move it into a script" : "add {} where the item goes";
  return {
    literals: [],
    warnings: [`${describe(first)} is taken as a placeholder. If you mean it as text, ${nextStep}.`],
  };
}

/** A number for which the items have no value is either text, as in `[0-9]{3}`, or a mistake. */
function judgeBeyond(beyond: Use[], inRange: Use[], shape: ItemShape): Verdict {
  const isNewerLine = shape.hasColumns || inRange.some((use) => !isInFirstRelease(use, shape));
  const mistake = beyond.find((use) => !isBareNumber(use) || (use.isLeading && isNewerLine));
  if (mistake) throw badInput(`There is no value for ${describe(mistake)}: ${widthOf(shape)}. ${howToWiden(shape)}`);
  const picksColumns = shape.hasColumns || inRange.some((use) => use.kind === "column");
  const suspect = beyond.find((use) => use.isLeading || picksColumns);
  return { literals: beyond, warnings: suspect ? [`${describe(suspect)} stays text, because ${widthOf(shape)}.`] : [] };
}

function usesIn(word: string, names: string[]): Use[] {
  const uses: Use[] = [];
  let before = "";
  for (const piece of piecesOf(word, names)) {
    if (isPlaceholder(piece)) {
      const mayBeCode = PERL_OPERATOR.test(before) || TEX_MACRO.test(before);
      uses.push({ ...piece, word, isLeading: LEADING_TEXT.test(before), mayBeCode });
    }
    before += isPlaceholder(piece) ? piece.written : piece;
  }
  return uses;
}

/** Release 0.1 had `{}`, and `{1}`, `{2}` and so on only with several lists. */
function isInFirstRelease({ written }: Use, { width }: ItemShape): boolean {
  return written === "{}" || (width > 1 && /^\{\d+\}$/.test(written));
}

function isBareNumber({ written }: Use): boolean {
  return /^\{-?\d+\s*\}$/.test(written);
}

function refuseUnknownNames(words: string[], { names, namesPlace }: ItemShape): void {
  if (names.length === 0) return;
  const unknown = words.map((word) => unknownNameIn(word, names)).find(Boolean);
  if (unknown === undefined) return;
  const nextStep =
    names.length === 1
      ? "Check --colsep, and that the names are on the first line."
      : "Use one of these. If the braces are meant as text, put a space inside them, or move them into a script.";
  throw badInput(
    `${unknown} names no column. In ${namesPlace}, the names are ${names.map(show).join(", ")}. ${nextStep}`,
  );
}

/** Release 0.1 passed `{.}`, `{/}` and `{#}` on as text, which a line of Perl or TeX may rely on. */
function codeWarnings(uses: Use[]): string[] {
  const use = uses.find(({ kind, written, mayBeCode }) => mayBeCode && kind !== "column" && written !== "{}");
  return use ? [`${describe(use)} is taken as a placeholder. If you mean it as text, move it into a script.`] : [];
}

function plusFormWarnings(words: string[]): string[] {
  const form = PLUS_FORM.exec(words.join(" "))?.[0];
  return form ? [`${form} stays text: \`batchpool run\` lacks the forms of GNU parallel's --plus.`] : [];
}

/** With several lists, release 0.1 replaced the `{1}` of `${1}`. That matters unless the shell gets arguments. */
function shellParameterWarnings(words: string[], { width, hasColumns }: ItemShape): string[] {
  if (width === 1 || hasColumns) return [];
  const codeAt = shellCodeIndex(words);
  const shellName = codeAt === undefined ? undefined : words[codeAt + 1];
  if (shellName !== undefined && usesIn(shellName, []).length === 0) return [];
  const positions = [...words.join(" ").matchAll(/\$\{([1-9]\d*)\}/g)].map(([, digits]) => Number(digits));
  const position = positions.find((each) => each <= width);
  if (position === undefined) return [];
  return [`\${${position}} is left to the shell. Pass the values as its arguments: sh -c 'program "\${1}"' sh {1} {2}`];
}

/** GNU parallel gives a line such as `'gzip <{} >{}.gz'` to a shell. A program's path may have a space too. */
function wholeLineWarnings([program = ""]: string[]): string[] {
  if (!/\s/.test(program) || existsSync(program)) return [];
  return [
    `${show(program)} is taken as the name of one program, because no shell reads the command. ` +
      `For a shell, write: sh -c 'program "$1" | other' sh {}`,
  ];
}

function describe({ written, word }: Use): string {
  return written === word ? written : `${written} in ${show(word)}`;
}

function widthOf({ width }: ItemShape): string {
  return `the first item has ${width === 1 ? "only one value" : `only ${width} values`}`;
}

function howToWiden({ hasColumns }: ItemShape): string {
  return hasColumns
    ? "Check the number, and that --colsep is what separates the columns."
    : "Add a list with :::, or split the lines into columns with --colsep.";
}
