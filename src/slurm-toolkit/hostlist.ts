import { BatchpoolError, invalidOption, show } from "../common/errors.js";

const MAX_HOSTS = 1_000_000;
/** The longest name that DNS allows. */
const MAX_NAME_LENGTH = 255;

interface NumberRange {
  first: number;
  count: number;
  /** Digits to pad to. */
  width: number;
}

/** A piece of a name: plain text, or the ranges that stand between a pair of brackets. */
type Segment = string | NumberRange[];

/** The names in a list such as `gpu-[01-03,7],login`. More than a million are refused before any is made. */
export function expandHostlist(hostlist: string): string[] {
  const patterns = readPatterns(hostlist);
  const total = patterns.reduce((sum, segments) => sum + countNames(segments), 0);
  if (total > MAX_HOSTS) {
    throw new BatchpoolError("TOO_LARGE", `${show(hostlist)} names ${total} hosts, and the limit is ${MAX_HOSTS}.`);
  }
  return patterns.flatMap(namesOf);
}

function countNames(segments: Segment[]): number {
  let product = 1;
  for (const segment of segments) {
    if (typeof segment !== "string") product *= segment.reduce((sum, { count }) => sum + count, 0);
  }
  return product;
}

/** Every combination of the texts of the segments. */
function namesOf(segments: Segment[]): string[] {
  return segments.map(textsOf).reduce((heads, tails) => heads.flatMap((head) => tails.map((tail) => head + tail)));
}

/** The segments of each entry of the list. */
function readPatterns(hostlist: string): Segment[][] {
  const malformed = (fix = 'Write it as Slurm does, such as "node[01-04,7],login".'): Error =>
    invalidOption("hostlist", hostlist, fix);
  if (typeof hostlist !== "string") throw malformed();
  const patterns: Segment[][] = [[]];
  let nameLength = 0;
  for (const [token, inBrackets, text] of hostlist.matchAll(/\[([^[\]]*)\]|([^[\],\s]+)|./gs)) {
    if (token === "[" || token === "]") throw malformed();
    const segment = text ?? inBrackets?.split(",").map((range) => readRange(range, malformed));
    if (segment === undefined) {
      // A comma or a blank starts the next entry.
      patterns.push([]);
      nameLength = 0;
      continue;
    }
    patterns.at(-1)?.push(segment);
    nameLength += text?.length ?? 1;
    if (nameLength > MAX_NAME_LENGTH) throw malformed(`A name may have ${MAX_NAME_LENGTH} characters.`);
  }
  return patterns.filter((segments) => segments.length > 0);
}

function readRange(text: string, malformed: () => Error): NumberRange {
  const [, first = "", last = first] = /^(\d{1,15})(?:-(\d{1,15}))?$/.exec(text) ?? [];
  if (first === "" || Number(last) < Number(first)) throw malformed();
  return { first: Number(first), count: Number(last) - Number(first) + 1, width: first.length };
}

function textsOf(segment: Segment): string[] {
  if (typeof segment === "string") return [segment];
  return segment.flatMap(({ first, count, width }) =>
    Array.from({ length: count }, (_, index) => String(first + index).padStart(width, "0")),
  );
}
