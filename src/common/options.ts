import * as v from "valibot";
import { BatchpoolError, invalidOption } from "./errors.js";
import { parseDuration, parseSize, parseWalltime } from "./units.js";

/** What `parseOptions` gives for these schemas. */
export type ParsedOptions<Entries extends v.ObjectEntries> = v.InferOutput<v.ObjectSchema<Entries, undefined>>;

/** Checks users' options against valibot schemas. A schema's message must be a sentence that gives the fix. */
export function parseOptions<Entries extends v.ObjectEntries>(
  entries: Entries,
  options: unknown,
): ParsedOptions<Entries> {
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

/** The options whose value is not `undefined`. */
export function definedOptions<Options extends object>(options: Options): Partial<Options> {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<Options>;
}

function unknownOption(name: string, value: unknown, known: string[]): BatchpoolError {
  const likely = closest(name, known);
  const fix = likely ? `Did you mean \`${likely}\`?` : `The options are: ${known.join(", ")}.`;
  return invalidOption(name, value, `There is no such option. ${fix}`);
}

/** The candidate that differs from `word` only in case, separators, or a typing error or two. */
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
  if (edits === 0) return false;
  // The first character is deleted, inserted or replaced.
  return (
    isWithinEdits(a.slice(1), b, edits - 1) ||
    isWithinEdits(a, b.slice(1), edits - 1) ||
    isWithinEdits(a.slice(1), b.slice(1), edits - 1)
  );
}

export function wholeNumber(minimum: number): v.GenericSchema<number> {
  const isValid = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= minimum;
  return v.custom<number>(isValid, `Use a whole number, ${minimum} or more.`);
}

export const text: v.GenericSchema<string> = v.pipe(v.string("Use a string."), v.nonEmpty("It cannot be empty."));
export const texts: v.GenericSchema<readonly string[], string[]> = v.array(
  v.string("Use a string."),
  "Use an array of strings.",
);
export const flag: v.GenericSchema<boolean> = v.boolean("Use true or false.");

/** A list of words, or one string with spaces between them. Gives the list. */
export const words: v.GenericSchema<string | readonly string[], string[]> = v.pipe(
  v.union([text, texts], "Use a string, or an array of strings."),
  v.transform((value) => (typeof value === "string" ? value.trim().split(/\s+/) : value)),
);

/** Named counters, such as `{ licence: 2 }`. */
export const counters: v.GenericSchema<Record<string, number>> = v.record(
  text,
  wholeNumber(0),
  "Use an object of counts, such as { licence: 2 }.",
);

/** `parse` throws its own error, and so needs the option's name. */
function withUnit(parse: (value: unknown, option: string) => number, option: string): v.GenericSchema<string, number> {
  return v.pipe(
    v.custom<string>(() => true),
    v.transform((value) => parse(value, option)),
  );
}

/** Gives bytes. */
export const size = (option: string): v.GenericSchema<string, number> => withUnit(parseSize, option);
/** Also takes `"0"`, which asks for all of a node's memory where the batch system can give that. */
export const sizeOrAll = (option: string): v.GenericSchema<string, number> =>
  withUnit((value) => (value === "0" ? 0 : parseSize(value, option)), option);
/** Gives milliseconds. */
export const duration = (option: string): v.GenericSchema<string, number> => withUnit(parseDuration, option);
/** Gives milliseconds. */
export const positiveDuration = (option: string): v.GenericSchema<string, number> =>
  v.pipe(
    duration(option),
    v.check((ms) => ms > 0, "Use a duration above zero."),
  );
/** Gives seconds. */
export const walltime = (option: string): v.GenericSchema<string, number> => withUnit(parseWalltime, option);

type Ports = number | string | readonly [number, number];

/** Gives the first and the last port. */
export const portRange: v.GenericSchema<Ports, [number, number]> = v.pipe(
  v.custom<Ports>(() => true),
  v.transform(readPorts),
);

function readPorts(value: Ports): [number, number] {
  const isPort = (port: unknown): port is number => Number.isInteger(port) && Number(port) > 0 && Number(port) < 65536;
  const parts: unknown[] = typeof value === "string" ? value.split(/[-:]/).map(Number) : [value].flat();
  const [first, last = first] = parts;
  if (parts.length <= 2 && isPort(first) && isPort(last) && first <= last) return [first, last];
  throw invalidOption("port", value, "Use a port from 1 to 65535, or a range such as [9000, 9100].");
}
