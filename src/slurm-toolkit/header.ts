// Finds the directives of a job script, and where each of their words is written.
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { closest } from "../common/options.js";
import { formatSize, MiB } from "../common/units.js";
import { scanWords, type Word } from "./words.js";
import { plainDashes, plainQuotesAndBlanks } from "./pasted.js";
import { optionName } from "./sbatch-options.js";

/** Slurm's own default limits. */
export const MAX_SCRIPT_BYTES = 4 * MiB;
export const MAX_COMPONENTS = 128;

/** What decoding puts in the place of bytes that are not UTF-8. */
export const REPLACEMENT_CHARACTER = "\uFFFD";
const NOT_UTF8 = "It holds a character that is not UTF-8, as a file saved as Latin-1 does. Save it as UTF-8.";

export interface ScriptWarning {
  /** From 1. */
  line: number;
  message: string;
  /** Set if sbatch would refuse or misread the script because of this. */
  isFatal?: true;
}

/** `start` and `next` are offsets in the script. */
export interface ScriptLine {
  /** From 1. */
  number: number;
  /** Without its line ending. */
  text: string;
  start: number;
  /** Where the next line starts. */
  next: number;
}

/** A word of a directive, whose `start` and `end` are offsets in the script. */
export interface PlacedWord extends Word {
  line: ScriptLine;
}

/** The directives of a job or, in a heterogeneous job, those between two `hetjob` lines. */
export interface HeaderComponent {
  words: PlacedWord[];
  /** Its last directive. */
  lastLine?: ScriptLine;
}

export interface ScriptHeader {
  lines: ScriptLine[];
  components: HeaderComponent[];
  /** The index in `lines` of the first command, or `lines.length` if there is none. */
  bodyIndex: number;
  warnings: ScriptWarning[];
}

type Warn = (message: string, more?: { isFatal: true }) => void;

const MARKER = /^#(?:SBATCH|SLURM)/;
const SEPARATOR = /^\s*(?:hetjob|packjob)(?=\s|$)/i;

/** An `INVALID_SCRIPT` error. It keeps `problem` as a property, so that it can be made again with the file's path. */
export function scriptError(line: number, problem: string, path?: string): BatchpoolError {
  const details = path === undefined ? { line, problem } : { line, problem, path };
  return new BatchpoolError("INVALID_SCRIPT", `${path ?? "Job script"}, line ${line}: ${problem}`, { details });
}

export function notUtf8(line: number, path: string): BatchpoolError {
  return scriptError(line, NOT_UTF8, path);
}

export function scriptTooLarge(bytes: number): BatchpoolError {
  const message = `A job script may have ${formatSize(MAX_SCRIPT_BYTES)}, and this one has ${bytes} bytes.`;
  return new BatchpoolError("TOO_LARGE", `${message} Keep its data in a file of its own.`);
}

export function readHeader(script: string): ScriptHeader {
  if (typeof script !== "string") throw invalidOption("text", script, "Pass the script's text, as a string.");
  if (Buffer.byteLength(script) > MAX_SCRIPT_BYTES) throw scriptTooLarge(Buffer.byteLength(script));
  const lines = splitLines(script);
  const warnings = fileFormatWarnings(script, lines);
  let component: HeaderComponent = { words: [] };
  const components = [component];
  let bodyIndex = lines.length;

  for (const [index, line] of lines.entries()) {
    const warn: Warn = (message, more) => {
      warnings.push({ line: line.number, message, ...more });
    };
    const marker = MARKER.exec(line.text)?.[0];
    const misspelt = marker ? undefined : misspeltMarker(line.text);
    if (misspelt) warn(`sbatch ignores this directive: it starts with ${misspelt}. Write #SBATCH.`);
    if (index > bodyIndex) {
      if (/^\s*#SBATCH/.test(line.text)) {
        warn(`sbatch ignores this directive: it comes after the first command, on line ${bodyIndex + 1}. Move it up.`);
      }
    } else if (marker) {
      if (marker === "#SLURM") warn("#SLURM is obsolete. Write #SBATCH.");
      if (SEPARATOR.test(line.text.slice(marker.length))) {
        if (components.length === MAX_COMPONENTS) {
          throw scriptError(line.number, `A heterogeneous job may have ${MAX_COMPONENTS} components.`);
        }
        component = { words: [] };
        components.push(component);
      }
      for (const word of wordsOf(line, marker.length, warn)) component.words.push(word);
      component.lastLine = line;
    } else if (/^\s+#SBATCH/.test(line.text)) {
      warn("sbatch ignores this directive: it is indented. Start it in the first column.");
    } else if (/^#sbatch\s+-/i.test(line.text)) {
      warn("sbatch ignores this directive: #SBATCH must be in capitals.");
    } else if (/^\s*[^\s#]/.test(line.text)) {
      bodyIndex = index;
    } else if (/^\s*[^\S \t\v\f\r]/.test(line.text)) {
      warn("This line starts with a non-breaking space, which makes it a command to sbatch. Delete that space.");
    }
  }
  return { lines, components, bodyIndex, warnings };
}

/** The first word of a line such as `#SBTACH --time=5` or `SBATCH -t 5`. `# SBATCH` and `##SBATCH` are meant to be off. */
function misspeltMarker(text: string): string | undefined {
  const [, word = "", name = "", option = ""] = /^((?:#[!$]?|[!%@]#?)?(\w{4,8}))\s+(-\S{1,40})/.exec(text) ?? [];
  if (!closest(name, ["SBATCH"]) || optionName(option) === undefined) return undefined;
  // In small letters it may be a command, or one that is commented out, such as `sbatch -t 5 next.sh` or `#patch -p1`.
  const isCommandLike = name !== name.toUpperCase() && !(word.startsWith("#") && option.startsWith("--"));
  return isCommandLike || word.toUpperCase() === "#SBATCH" ? undefined : word;
}

function splitLines(script: string): ScriptLine[] {
  const ending = script.includes("\n") ? "\n" : "\r";
  const lines: ScriptLine[] = [];
  let start = script.startsWith("\uFEFF") ? 1 : 0;
  while (start < script.length) {
    const found = script.indexOf(ending, start);
    const end = found < 0 ? script.length : found;
    const text = script.slice(start, script[end - 1] === "\r" ? end - 1 : end);
    lines.push({ number: lines.length + 1, text, start, next: Math.min(end + 1, script.length) });
    start = end + 1;
  }
  return lines;
}

/** Warns of an encoding, a first line or line endings for which sbatch would refuse the script. */
function fileFormatWarnings(script: string, lines: ScriptLine[]): ScriptWarning[] {
  const binary = lines.find(({ text }) => text.includes("\0"));
  if (binary) {
    throw scriptError(binary.number, "It holds a NUL byte, as a file saved as UTF-16 does. Save it as UTF-8.");
  }
  const warnings: ScriptWarning[] = [];
  if (script.startsWith("\uFEFF")) {
    warnings.push({
      line: 1,
      message: "sbatch refuses the byte-order mark (BOM). Save the file as UTF-8 without one.",
    });
  }
  if (!lines[0]?.text.startsWith("#!")) {
    warnings.push({ line: 1, message: "sbatch refuses a script that does not start with #!, as in #!/bin/bash." });
  }
  const endsInCr = lines.find(({ start, text }) => script[start + text.length] === "\r");
  if (endsInCr) {
    const kind = script.includes("\n") ? "Windows line endings (CRLF)" : "old Mac line endings (CR)";
    warnings.push({ line: endsInCr.number, message: `sbatch cannot read ${kind}. Save the file with LF endings.` });
  }
  return warnings.map((warning) => ({ ...warning, isFatal: true }));
}

/** The words of a directive, from the column `from` on, with pasted quotes and dashes repaired. */
function wordsOf(line: ScriptLine, from: number, warn: Warn): PlacedWord[] {
  const pasted = new Set<string>();
  const report = (found: string): void => {
    pasted.add(found);
  };
  const { words, openQuote, emptyAt } = scanWords(plainQuotesAndBlanks(line.text.slice(from), report));
  if (openQuote) throw scriptError(line.number, `The quote ${openQuote} is never closed.`);
  if (emptyAt !== undefined) warn("sbatch ignores an empty word, and the rest of its line.");
  const separator = words.findIndex(({ start, end }) => SEPARATOR.test(line.text.slice(from + start, from + end)));
  if (separator > 0 || (separator === 0 && words.length > 1)) {
    warn("sbatch ignores what follows `hetjob` on a line. Give it a directive of its own.");
  }
  const offset = line.start + from;
  const placed: PlacedWord[] = [];
  for (const word of separator < 0 ? words : words.slice(0, separator)) {
    if (line.text[from + word.start] === ":") throw scriptError(line.number, "A word cannot start with `:`.");
    const text = plainDashes(word, placed.at(-1)?.text ?? "", report);
    placed.push({ text, start: offset + word.start, end: offset + word.end, line });
  }
  if (placed.some(({ text }) => text.includes(REPLACEMENT_CHARACTER))) warn(NOT_UTF8);
  for (const found of pasted) {
    warn(`sbatch misreads ${found}, as pasted from a word processor or web page. Retype it.`, { isFatal: true });
  }
  return placed;
}
