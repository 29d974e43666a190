// Checks the requests, and the changes to them, that callers hand us.
import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { flag, parseOptions, text, wholeNumber } from "../common/options.js";
import { optionName, readOptions } from "./sbatch-options.js";
import { MAX_COMPONENTS } from "./header.js";
import { fieldOf, isMailType, refusal, toOptions, type OptionValue, type ScriptRequest } from "./request.js";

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
const count = v.nullish(wholeNumber(1));
const amount = v.nullish(wholeNumber(0));
const words = v.nullish(line);
const gpus = v.nullish(v.union([wholeNumber(0), line], 'Use a count, or a string such as "a100:2".'));
const optionValue = v.nullish(v.union([v.literal(true), line], "Use one line of text, true, or null to remove it."));
const mailType = v.pipe(text, v.check(isMailType, "Use a mail type, such as BEGIN, END, FAIL or ALL."));

const ENTRIES = {
  ...{ jobName: words, account: words, qos: words, constraint: words, reservation: words, gres: words, array: words },
  ...{ dependency: words, nodelist: words, exclude: words, chdir: words, output: words, error: words, comment: words },
  ...{ nodes: amount, maxNodes: amount, ntasks: count, ntasksPerNode: count, cpusPerTask: count, cpusPerGpu: count },
  ...{ memoryBytes: amount, memoryPerCpuBytes: amount, memoryPerGpuBytes: amount, timeSeconds: amount },
  ...{ gpus, gpusPerNode: gpus, gpusPerTask: gpus, exclusive: optionValue, requeue: v.nullish(flag), mailUser: words },
  partitions: v.nullish(v.array(line, 'Use an array of names, such as ["batch"].')),
  mailType: v.nullish(v.array(mailType, 'Use an array, such as ["END", "FAIL"].')),
  other: v.optional(v.record(v.string(), optionValue, "Use an object of long option names and values.")),
  hetComponents: v.optional(
    v.pipe(v.array(v.unknown(), "Use an array of requests."), v.maxLength(MAX_COMPONENTS - 1, "There are too many.")),
  ),
} satisfies Record<keyof ScriptRequest, unknown>;

/** Checks a request or a set of changes, and gives its components. */
export function componentsOf(changes: RequestChanges): RequestChanges[] {
  parseOptions(ENTRIES, changes);
  const { hetComponents = [], ...first } = changes;
  for (const component of hetComponents) {
    parseOptions(ENTRIES, component);
    if (component.hetComponents) throw invalidOption("hetComponents", component, "List them all in the first request.");
  }
  return [first, ...hetComponents];
}

/** One component with changes made, refused if sbatch could not read it. */
export function withChanges(request: ScriptRequest, changes: RequestChanges): ScriptRequest {
  for (const [name, value] of Object.entries(changes.other ?? {})) checkOther(name, value);
  const range = "nodes" in changes ? { maxNodes: undefined } : {};
  const other = present({ ...request.other, ...changes.other });
  const changed = present({ ...request, ...range, ...changes, other }) as ScriptRequest;
  for (const [name, value] of toOptions(changed)) {
    const hint = refusal(name, value);
    if (hint) throw invalidOption(fieldOf(name) ?? `other.${name}`, value, hint);
  }
  return changed;
}

function present(fields: object): object {
  const isSet = (value: unknown): boolean => value != null && !(Array.isArray(value) && value.length === 0);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isSet(value)));
}

function checkOther(name: string, value: OptionValue | null | undefined): void {
  const refuse = (fix: string): Error => invalidOption(`other.${name}`, value, fix);
  if (!/^\w[\w.-]*$/.test(name)) throw refuse("Use the option's long name, without the leading dashes.");
  const known = optionName(`--${name}`) ?? name;
  const isRequeueMode = known === "requeue" && typeof value === "string";
  if (fieldOf(known) && !isRequeueMode) throw refuse(`Use the field \`${fieldOf(known)}\`.`);
  if (known !== name) throw refuse(`Write it as \`${known}\`.`);
  if (value == null) return;
  const [problem] = readOptions([value === true ? `--${name}` : `--${name}=${value}`]).problems;
  if (problem && problem.kind !== "unknown") throw refuse(problem.message);
}
