// Validates the requests that callers pass in, and applies their changes to a request.
import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { flag, parseOptions, text, wholeNumber } from "../common/options.js";
import { optionName, readOptions } from "./sbatch-options.js";
import { MAX_COMPONENTS } from "./header.js";
import { fieldOf, isMailType, hintIfRefused, toOptions, type OptionValue, type ScriptRequest } from "./request.js";

type Fields = Omit<ScriptRequest, "other" | "hetComponents">;

/** Fields to set. `null` or `undefined` removes one; `other` changes only the options that it names. */
export type RequestChanges = { [Field in keyof Fields]?: Fields[Field] | null } & {
  other?: Record<string, OptionValue | null | undefined>;
  /** Changes to the second component and those after it. One that the script lacks is added. */
  hetComponents?: RequestChanges[];
};

const line = v.pipe(
  v.string("Use a string."),
  v.regex(/^[^\n\r\0]*$/, "A directive is one line: remove the line break."),
);
const positive = v.nullish(wholeNumber(1));
const zeroOrMore = v.nullish(wholeNumber(0));
const optionalLine = v.nullish(line);
const gpus = v.nullish(v.union([wholeNumber(0), line], 'Use a count, or a string such as "a100:2".'));
const optionValue = v.nullish(v.union([v.literal(true), line], "Use one line of text, true, or null to remove it."));
const mailType = v.pipe(text, v.check(isMailType, "Use a mail type, such as BEGIN, END, FAIL or ALL."));

const ENTRIES = {
  jobName: optionalLine,
  account: optionalLine,
  qos: optionalLine,
  constraint: optionalLine,
  reservation: optionalLine,
  gres: optionalLine,
  array: optionalLine,
  dependency: optionalLine,
  nodelist: optionalLine,
  exclude: optionalLine,
  chdir: optionalLine,
  output: optionalLine,
  error: optionalLine,
  comment: optionalLine,
  nodes: zeroOrMore,
  maxNodes: zeroOrMore,
  ntasks: positive,
  ntasksPerNode: positive,
  cpusPerTask: positive,
  cpusPerGpu: positive,
  memoryBytes: zeroOrMore,
  memoryPerCpuBytes: zeroOrMore,
  memoryPerGpuBytes: zeroOrMore,
  timeSeconds: zeroOrMore,
  gpus,
  gpusPerNode: gpus,
  gpusPerTask: gpus,
  exclusive: optionValue,
  requeue: v.nullish(flag),
  mailUser: optionalLine,
  partitions: v.nullish(v.array(line, 'Use an array of names, such as ["batch"].')),
  mailType: v.nullish(v.array(mailType, 'Use an array, such as ["END", "FAIL"].')),
  other: v.optional(v.record(v.string(), optionValue, "Use an object of long option names and values.")),
  hetComponents: v.optional(
    v.pipe(v.array(v.unknown(), "Use an array of requests."), v.maxLength(MAX_COMPONENTS - 1, "There are too many.")),
  ),
} satisfies Record<keyof ScriptRequest, unknown>;

/** Validates a request or a set of changes, and lists its components. Only a heterogeneous job has several. */
export function componentsOf(changes: RequestChanges): RequestChanges[] {
  parseOptions(ENTRIES, changes);
  const { hetComponents = [], ...first } = changes;
  for (const component of hetComponents) {
    parseOptions(ENTRIES, component);
    if (component.hetComponents) throw invalidOption("hetComponents", component, "List them all in the first request.");
  }
  return [first, ...hetComponents];
}

/** Applies changes to one component. Throws if sbatch would refuse the result. */
export function withChanges(request: ScriptRequest, changes: RequestChanges): ScriptRequest {
  for (const [name, value] of Object.entries(changes.other ?? {})) checkOther(name, value);
  // A new `nodes` replaces a whole range, such as 2-4.
  const range = "nodes" in changes ? { maxNodes: undefined } : {};
  const other = withoutUnset({ ...request.other, ...changes.other });
  const changed = withoutUnset({ ...request, ...range, ...changes, other }) as ScriptRequest;
  for (const [name, value] of toOptions(changed)) {
    const hint = hintIfRefused(name, value);
    if (hint) throw invalidOption(fieldOf(name) ?? `other.${name}`, value, hint);
  }
  return changed;
}

function withoutUnset(fields: object): object {
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value != null);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isSet(value)));
}

/** `other` may hold only options that have no field, under their full long names. */
function checkOther(name: string, value: OptionValue | null | undefined): void {
  const refuse = (fix: string): Error => invalidOption(`other.${name}`, value, fix);
  if (!/^\w[\w.-]*$/.test(name)) throw refuse("Use the option's long name, without the leading dashes.");
  const known = optionName(`--${name}`) ?? name;
  // The field `requeue` is a boolean, so it cannot hold a value such as `--requeue=expedite`.
  const isRequeueMode = known === "requeue" && typeof value === "string";
  if (fieldOf(known) && !isRequeueMode) throw refuse(`Use the field \`${fieldOf(known)}\`.`);
  if (known !== name) throw refuse(`Write it as \`${known}\`.`);
  if (value == null) return;
  const [problem] = readOptions([value === true ? `--${name}` : `--${name}=${value}`]).problems;
  // An unknown option may be one that a site's plugin adds.
  if (problem && problem.kind !== "unknown") throw refuse(problem.message);
}
