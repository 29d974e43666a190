// sbatch also obeys #BSUB or #PBS lines, wherever they stand, and lets them override #SBATCH.
import { scanWords } from "./words.js";
import type { ScriptLine, ScriptWarning } from "./header.js";

/** sbatch stops looking after this many lines that do not start with `#`. */
const MAX_COMMAND_LINES = 100;

type Pair = [option: string, value: string];
/** The name of sbatch's option, or a function that gives undefined for a value that it cannot translate. */
type Translation = string | ((value: string) => Pair[] | undefined);

const PBS_RESOURCES: Record<string, Translation> = {
  walltime: "time",
  mem: "mem",
  nodes: (value) => {
    const [, nodes, perNode] = /^(\d+)(?::ppn=(\d+))?$/.exec(value) ?? [];
    if (!nodes) return undefined;
    const tasks: Pair[] = perNode ? [["ntasks", String(Number(nodes) * Number(perNode))]] : [];
    return [["nodes", nodes], ...tasks];
  },
};

const DIALECTS: Record<string, Record<string, Translation>> = {
  "#BSUB": { J: "job-name", q: "partition", W: "time", n: "ntasks", o: "output", e: "error" },
  "#PBS": {
    N: "job-name",
    q: "partition",
    A: "account",
    o: "output",
    e: "error",
    M: "mail-user",
    J: "array",
    t: "array",
    l: (list) => {
      const parts = list.split(",").map((part) => translate(PBS_RESOURCES, /^(\w+)=(.+)$/.exec(part)));
      return parts.every((pairs) => pairs !== undefined) ? parts.flat() : undefined;
    },
  },
};

/** `match` holds a key of the table, and then a value. */
function translate(table: Record<string, Translation>, match: RegExpExecArray | null): Pair[] | undefined {
  const [, key = "", value = ""] = match ?? [];
  const translation = Object.hasOwn(table, key) ? table[key] : undefined;
  return typeof translation === "string" ? [[translation, value]] : translation?.(value);
}

export interface ForeignOption {
  name: string;
  value: string;
  line: number;
}

/**
 * The options that a script's #BSUB lines set or, if it has none, its #PBS lines. Only the common forms are translated.
 * Adds a warning for every such line.
 */
export function foreignOptions(lines: ScriptLine[], warnings: ScriptWarning[]): ForeignOption[] {
  const searched = linesThatSbatchSearches(lines);
  for (const [marker, dialect] of Object.entries(DIALECTS)) {
    const found = searched.filter(({ text }) => text.startsWith(marker));
    if (found.length === 0) continue;
    return found.flatMap(({ text, number: line }) => {
      const words = scanWords(text.slice(marker.length)).words.map((word) => word.text);
      const pairs = words.length <= 2 ? translate(dialect, /^-(\w)(.+)$/.exec(words.join(""))) : undefined;
      const caveat = pairs ? "" : ", but it is not part of this request";
      const message = `sbatch obeys this ${marker} line, over any #SBATCH${caveat}. Use #SBATCH, or --ignore-pbs.`;
      warnings.push({ line, message });
      return (pairs ?? []).map(([name, value]) => ({ name, value, line }));
    });
  }
  return [];
}

function linesThatSbatchSearches(lines: ScriptLine[]): ScriptLine[] {
  const commands = lines.filter(({ text }) => !text.startsWith("#"));
  const firstUnread = commands[MAX_COMMAND_LINES];
  return firstUnread ? lines.slice(0, lines.indexOf(firstUnread)) : lines;
}
