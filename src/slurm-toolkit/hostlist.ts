import { BatchpoolError, invalidOption, show } from "../common/errors.js";

const MAX_HOSTS = 1_000_000;
/** The longest name that DNS allows. */
const MAX_NAME_LENGTH = 255;

interface Range {
  first: number;
  count: number;
  /** Digits to pad to. */
  width: number;
}

/** Text, or what stands between brackets. */
type Part = string | Range[];

/** The names in a list such as `gpu-[01-03,7],login`. More than a million are refused before any is made. */
export function expandHostlist(hostlist: string): string[] {
  const patterns = readPatterns(hostlist);
  const sizeOf = (part: Part): number => (typeof part === "string" ? 1 : part.reduce((n, { count }) => n + count, 0));
  const total = patterns.reduce((sum, parts) => sum + parts.reduce((size, part) => size * sizeOf(part), 1), 0);
  if (total > MAX_HOSTS) {
    throw new BatchpoolError("TOO_LARGE", `${show(hostlist)} names ${total} hosts, and the limit is ${MAX_HOSTS}.`);
  }
  return patterns.flatMap((parts) =>
    parts.map(spellings).reduce((heads, tails) => heads.flatMap((head) => tails.map((tail) => head + tail))),
  );
}

function readPatterns(hostlist: string): Part[][] {
  const malformed = (fix = 'Write it as Slurm does, such as "node[01-04,7],login".'): Error =>
    invalidOption("hostlist", hostlist, fix);
  if (typeof hostlist !== "string") throw malformed();
  const patterns: Part[][] = [[]];
  let nameLength = 0;
  for (const [token, inBrackets, text] of hostlist.matchAll(/\[([^[\]]*)\]|([^[\],\s]+)|./gs)) {
    if (token === "[" || token === "]") throw malformed();
    const part = text ?? inBrackets?.split(",").map((range) => readRange(range, malformed));
    if (part === undefined) patterns.push([]);
    else patterns.at(-1)?.push(part);
    nameLength = part === undefined ? 0 : nameLength + (text?.length ?? 1);
    if (nameLength > MAX_NAME_LENGTH) throw malformed(`A name may have ${MAX_NAME_LENGTH} characters.`);
  }
  return patterns.filter((parts) => parts.length > 0);
}

function readRange(text: string, malformed: () => Error): Range {
  const [, first = "", last = first] = /^(\d{1,15})(?:-(\d{1,15}))?$/.exec(text) ?? [];
  if (first === "" || Number(last) < Number(first)) throw malformed();
  return { first: Number(first), count: Number(last) - Number(first) + 1, width: first.length };
}

function spellings(part: Part): string[] {
  if (typeof part === "string") return [part];
  return part.flatMap(({ first, count, width }) =>
    Array.from({ length: count }, (_, index) => String(first + index).padStart(width, "0")),
  );
}
