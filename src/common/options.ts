import * as v from "valibot";
import { BatchpoolError, invalidOption } from "./errors.js";
import { parseDuration, parseSize, parseWalltime } from "./units.js";

/** Checks users' options against valibot schemas, whose messages are sentences that give the fix. */
export function parseOptions<Entries extends v.ObjectEntries>(
  entries: Entries,
  options: unknown,
): v.InferOutput<v.ObjectSchema<Entries, undefined>> {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw invalidOption("options", options, "Pass an object.");
  }
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(entries, name)) throw unknownOption(name, value, Object.keys(entries));
  }
  const schema = v.object(entries, "It is required.");
  const result = v.safeParse(schema, options, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  throw invalidOption(v.getDotPath(issue) ?? "options", issue.input, issue.message);
}

function unknownOption(name: string, value: unknown, known: string[]): BatchpoolError {
  const likely = closest(name, known);
  const fix = likely ? `Did you mean \`${likely}\`?` : `The options are: ${known.join(", ")}.`;
  return invalidOption(name, value, `There is no such option. ${fix}`);
}

/** The candidate that differs from `word` only in case, separators, or a slip of the hand. */
export function closest(word: string, candidates: readonly string[]): string | undefined {
  const fold = (text: string): string => text.toLowerCase().replaceAll(/[-_]/g, "");
  const folded = fold(word);
  for (let edits = 0; edits <= Math.min(2, folded.length / 3); edits++) {
    const found = candidates.find((candidate) => isWithinEdits(folded, fold(candidate), edits));
    if (found) return found;
  }
  return undefined;
}

function isWithinEdits(a: string, b: string, edits: number): boolean {
  if (a === b) return true;
  if (a[0] === b[0]) return isWithinEdits(a.slice(1), b.slice(1), edits);
  const rest = (x: string, y: string): boolean => isWithinEdits(x, y, edits - 1);
  return edits > 0 && (rest(a.slice(1), b) || rest(a, b.slice(1)) || rest(a.slice(1), b.slice(1)));
}

export function wholeNumber(minimum: number): v.GenericSchema<number> {
  const isValid = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= minimum;
  return v.custom<number>(isValid, `Use a whole number, ${minimum} or more.`);
}

export const text: v.GenericSchema<string> = v.pipe(v.string("Use a string."), v.nonEmpty("It cannot be empty."));
export const texts: v.GenericSchema<string[]> = v.array(v.string("Use a string."), "Use an array of strings.");
export const flag: v.GenericSchema<boolean> = v.boolean("Use true or false.");

/** Named counters, such as `{ licence: 2 }`. */
export const counters: v.GenericSchema<Record<string, number>> = v.record(
  text,
  wholeNumber(0),
  "Use an object of counts, such as { licence: 2 }.",
);

function withUnit(parse: (value: unknown, option: string) => number, option: string): v.GenericSchema<string, number> {
  return v.pipe(
    v.custom<string>(() => true),
    v.transform((value) => parse(value, option)),
  );
}

/** Gives bytes. */
export const size = (option: string): v.GenericSchema<string, number> => withUnit(parseSize, option);
/** Also takes `"0"`, which to Slurm is all of a node's memory. */
export const sizeOrAll = (option: string): v.GenericSchema<string, number> =>
  withUnit((value) => (value === "0" ? 0 : parseSize(value, option)), option);
/** Gives milliseconds. */
export const duration = (option: string): v.GenericSchema<string, number> => withUnit(parseDuration, option);
/** Gives seconds. */
export const walltime = (option: string): v.GenericSchema<string, number> => withUnit(parseWalltime, option);
