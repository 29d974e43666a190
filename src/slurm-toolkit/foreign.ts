// sbatch also obeys #BSUB or #PBS lines, wherever they stand, and lets them override #SBATCH.
import { scanWords } from "./words.js";
import type { Line, ScriptWarning } from "./header.js";

const MAX_COMMAND_LINES = 100;

type Pair = [option: string, value: string];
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
    ...{ N: "job-name", q: "partition", A: "account", o: "output", e: "error", M: "mail-user", J: "array", t: "array" },
    l: (list) => {
      const parts = list.split(",").map((part) => translate(PBS_RESOURCES, /^(\w+)=(.+)$/.exec(part)));
      return parts.every((pairs) => pairs !== undefined) ? parts.flat() : undefined;
    },
  },
};

function translate(table: Record<string, Translation>, match: RegExpExecArray | null): Pair[] | undefined {
  const [, key = "", value = ""] = match ?? [];
  const translation = Object.hasOwn(table, key) ? table[key] : undefined;
  return typeof translation === "string" ? [[translation, value]] : translation?.(value);
}

/** The options that those lines set, in their common forms. Every line gets a warning. */
export function foreignOptions(lines: Line[], warnings: ScriptWarning[]): { pair: Pair; line: number }[] {
  let commands = 0;
  const inReach = lines.filter(({ text }) => (commands += text.startsWith("#") ? 0 : 1) <= MAX_COMMAND_LINES);
  for (const [marker, dialect] of Object.entries(DIALECTS)) {
    const found = inReach.filter(({ text }) => text.startsWith(marker));
    if (found.length === 0) continue;
    return found.flatMap(({ text, number: line }) => {
      const words = scanWords(text.slice(marker.length)).words.map((word) => word.text);
      const pairs = words.length <= 2 ? translate(dialect, /^-(\w)(.+)$/.exec(words.join(""))) : undefined;
      const gap = pairs ? "" : ", but it is not part of this request";
      const message = `sbatch obeys this ${marker} line, over any #SBATCH${gap}. Use #SBATCH, or --ignore-pbs.`;
      warnings.push({ line, message });
      return (pairs ?? []).map((pair) => ({ pair, line }));
    });
  }
  return [];
}
