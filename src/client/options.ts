// The options of tasks. To add one, give it a documented member in `TaskOptions` and an entry in `TASK_OPTION_TABLE`:
// the compiler insists on both. An option that the scheduler or a worker needs is also a field of `TaskSettings`.
// One that a map may compute for each item is also named in `PER_ITEM_NAMES`.
import { fileURLToPath } from "node:url";
import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { counters, duration, flag, size, text, wholeNumber } from "../common/options.js";
import { userPath } from "../common/paths.js";
import type { CommandOptions } from "../protocol/command.js";
import type { TaskSettings } from "../protocol/messages.js";
import type { Need } from "../protocol/resources.js";
import { combineSignals } from "./signal.js";

/** Which task has sent a message. */
export interface MessageSender {
  /** The index of its item. Undefined for a task of `submit` or `exec`. */
  index: number | undefined;
  name: string;
}

export interface TaskOptions {
  /** The task's label in errors, progress and the dashboard. Default: the name of its function or program. */
  name?: string;
  /** Default: an equal share of the worker's cores. With `ranks`, it is for each of them, and by default 1. */
  cores?: number;
  /** For `exec`: starts the program as so many MPI ranks. `memory` and `gpus` are for all of them together. */
  ranks?: number;
  /** For `exec`: spreads the ranks over so many nodes of one job. Default: as few as hold them. */
  nodes?: number;
  /** A reservation such as `"4GB"`, not a limit. */
  memory?: string;
  gpus?: number;
  /** Amounts of the workers' named counters. */
  resources?: Record<string, number>;
  /** How many more times to run a task that throws or times out. */
  retries?: number;
  /** Stops a task that has run this long, such as `"10m"`. */
  timeout?: string;
  /** How long a task is expected to take, so that it is not started too near the end of a job. */
  duration?: string;
  /** Higher goes first, among one client's tasks. Default: 0. */
  priority?: number;
  signal?: AbortSignal;
  /** Shows what tasks print on this process's stdout and stderr, as well as in their job's log. */
  forwardOutput?: boolean;
  /** Instances in arguments and results keep their class, as captured ones do. */
  keepClasses?: boolean;
  /** The time between aborting a task's `signal` (SIGTERM for a command) and killing it, such as `"30s"`. */
  grace?: string;
  /** Each task gets a new process. */
  freshRunner?: boolean;
  /**
   * Is called for each `send` of a task, in order and before its result. If it returns a promise, that task's next
   * message and its result wait. If it throws or rejects, the task is stopped and fails with that error.
   */
  // A method, so that a handler may declare the type of the messages that it expects.
  onMessage?(this: void, message: unknown, sender: MessageSender): unknown;
  /** With `false`, long work shows no progress on stderr. */
  progress?: boolean;
  /** Futures, or other promises, that must succeed first. Their values are not passed. */
  after?: PromiseLike<unknown> | readonly PromiseLike<unknown>[];
  /** The files and directories that the task reads. It waits for the earlier tasks that make them. */
  inputs?: string | URL | readonly (string | URL)[];
  /** The files and directories that the task writes. It is skipped while they are up to date. */
  outputs?: string | URL | readonly (string | URL)[];
  /** A file that gets the task's stdout and stderr as they are written. */
  log?: string | URL;
  /** Remembers the result, so that an equal task is not run again. `outputs` implies it, and `false` forces a run. */
  cache?: boolean;
  /** Starts no task, and prints each that would run, and why. Their futures reject with `DRY_RUN`. */
  dryRun?: boolean;
}

export interface MapOptions<Args extends readonly unknown[] = readonly unknown[]> extends TaskOptions {
  /** What follows the item in each call. It travels once to each worker. */
  args?: Args;
  /**
   * A file to which results are added as they arrive, so that a rerun computes only what is missing.
   * With `reuse`, its results are accepted even though the function or its arguments have changed.
   */
  checkpoint?: string | URL | { path: string | URL; reuse?: boolean };
}

export interface StreamOptions<Args extends readonly unknown[] = readonly unknown[]> extends MapOptions<Args> {
  /** With `false`, results come as they finish. Default: in the order of the items. */
  ordered?: boolean;
  /** The most items taken but not yet consumed. Default: enough to keep the workers busy. */
  lookahead?: number;
}

export const PER_ITEM_NAMES = [
  "name",
  "cores",
  "memory",
  "gpus",
  "duration",
  "timeout",
  "priority",
  "inputs",
  "outputs",
  "log",
] as const;
export type PerItemName = (typeof PER_ITEM_NAMES)[number];

/** A function is called in the driver. Where it gives `undefined`, the client's own option applies. */
type PerItemOptions<Item> = {
  [Name in keyof Pick<TaskOptions, PerItemName>]?:
    TaskOptions[Name] | ((item: Item, index: number) => TaskOptions[Name]);
};

/** `MapOptions`, some of which may be functions of the item. */
export interface PerItemMapOptions<Item, Args extends readonly unknown[] = readonly unknown[]>
  extends Omit<MapOptions<Args>, PerItemName>, PerItemOptions<Item> {}

/** `StreamOptions`, some of which may be functions of the item. */
export interface PerItemStreamOptions<Item, Args extends readonly unknown[] = readonly unknown[]>
  extends Omit<StreamOptions<Args>, PerItemName>, PerItemOptions<Item> {}

export interface ExecOptions extends TaskOptions, CommandOptions {}

/** What one option contributes to a task's settings. */
type SettingsPart = Partial<Omit<TaskSettings, "need">> & { need?: Partial<Need> };

interface TaskOption<Given, Parsed> {
  schema: v.OptionalSchema<v.GenericSchema<Given, Parsed>, undefined>;
  /** Absent for an option that only the client reads. */
  toSettings?(value: Parsed): SettingsPart;
}

function option<Given, Parsed>(
  schema: v.GenericSchema<Given, Parsed>,
  toSettings?: (value: Parsed) => SettingsPart,
): TaskOption<Given, Parsed> {
  return { schema: v.optional(schema), toSettings };
}

const timeLimit = v.pipe(duration("timeout"), v.minValue(0.001, "It must be above zero."));

const MAX_NAME_LENGTH = 1000;

const taskName = v.pipe(
  text,
  v.maxLength(MAX_NAME_LENGTH, `Use at most ${MAX_NAME_LENGTH} characters.`),
  v.excludes("\0", "It cannot hold a NUL character, because commands get it in an environment variable."),
);

export type MessageHandler = NonNullable<TaskOptions["onMessage"]>;

const messageHandler = v.custom<MessageHandler>(isFunction, "Use a function: (message, { index, name }) => { ... }.");

function isFunction(value: unknown): boolean {
  return typeof value === "function";
}

const path = v.pipe(
  v.union([userPath, v.instance(URL)], "Use a path."),
  v.transform((value) => (value instanceof URL ? fileURLToPath(value) : value)),
);

/** One element may be given by itself. The list is a copy, so later changes to the user's do not count. */
function listOf<Given, Parsed>(
  element: v.GenericSchema<Given, Parsed>,
): v.GenericSchema<Given | readonly Given[], Parsed[]> {
  return v.pipe(
    v.custom<Given | readonly Given[]>(() => true),
    v.transform((given) => (Array.isArray(given) ? (given as Given[]) : [given as Given])),
    v.array(element),
  );
}

const promise = v.custom<PromiseLike<unknown>>(
  (value) => isFunction((value as Partial<PromiseLike<unknown>> | null | undefined)?.then),
  "Use futures or other promises, without awaiting them.",
);

const copiesOfLists = new WeakMap<object, PromiseLike<unknown>[]>();

/** Tasks that are given the same array get the same copy while it is unchanged, and so share one wait for it. */
const promises: v.GenericSchema<Required<TaskOptions>["after"], PromiseLike<unknown>[]> = v.lazy((given) => {
  if (!Array.isArray(given)) return listOf(promise);
  const known = copiesOfLists.get(given);
  const isUnchanged = known?.length === given.length && known.every((element, at) => element === given[at]);
  if (isUnchanged)
    return v.pipe(
      v.custom<PromiseLike<unknown>[]>(() => true),
      v.transform(() => known),
    );
  const remember = (copy: PromiseLike<unknown>[]): PromiseLike<unknown>[] => {
    copiesOfLists.set(given, copy);
    return copy;
  };
  return v.pipe(listOf(promise), v.transform(remember));
});

export const TASK_OPTION_TABLE = {
  name: option(taskName),
  cores: option(wholeNumber(1), (cores) => ({ need: { cores } })),
  // `nodes` alone means one rank on each. `ranks` comes after it, and so replaces that.
  nodes: option(wholeNumber(1), (nodes) => ({ need: { nodes, ranks: nodes } })),
  ranks: option(wholeNumber(1), (ranks) => ({ need: { ranks } })),
  memory: option(size("memory"), (memoryBytes) => ({ need: { memoryBytes } })),
  gpus: option(wholeNumber(0), (gpus) => ({ need: { gpus } })),
  resources: option(counters, (resources) => ({ need: { resources } })),
  retries: option(wholeNumber(0), (retries) => ({ retries })),
  timeout: option(timeLimit, (timeoutMs) => ({ timeoutMs })),
  duration: option(duration("duration"), (durationMs) => ({ durationMs })),
  priority: option(v.custom<number>(Number.isFinite, "Use a number: higher goes first.")),
  signal: option(v.instance(AbortSignal, "Use the `signal` of an AbortController.")),
  forwardOutput: option(flag, (forwardOutput) => ({ forwardOutput })),
  keepClasses: option(flag, (keepClasses) => ({ keepClasses })),
  grace: option(duration("grace"), (graceMs) => ({ graceMs })),
  freshRunner: option(flag, (freshRunner) => ({ freshRunner })),
  onMessage: option(messageHandler, () => ({ wantsMessages: true })),
  progress: option(flag),
  after: option(promises),
  inputs: option(listOf(path)),
  outputs: option(listOf(path)),
  log: option(path),
  cache: option(flag),
  dryRun: option(flag),
} satisfies { [Name in keyof TaskOptions]-?: TaskOption<Required<TaskOptions>[Name], unknown> };

type Table = typeof TASK_OPTION_TABLE;
const DECLARATIONS = Object.entries(TASK_OPTION_TABLE) as [keyof Table, TaskOption<unknown, unknown>][];

/** What the scheduler and the workers are told of a task's options. */
export function taskSettingsOf(options: ParsedTaskOptions): TaskSettings {
  let settings: TaskSettings = { need: { memoryBytes: 0, gpus: 0, resources: {} }, retries: 0, forwardOutput: false };
  for (const [name, declaration] of DECLARATIONS) {
    const value = options[name];
    if (value === undefined || !declaration.toSettings) continue;
    const part = declaration.toSettings(value);
    settings = { ...settings, ...part, need: { ...settings.need, ...part.need } };
  }
  return isStep(options) ? { ...settings, isHeld: true } : settings;
}

/** Gives the options back, if a function can have them. */
export function checkedForFunction<Options extends ParsedTaskOptions>(options: Options): Options {
  const { ranks, nodes } = options;
  if (ranks === undefined && nodes === undefined) return options;
  const fix = "Only a program can be started as MPI ranks. Give this option to `exec`, and leave it out for functions.";
  throw ranks === undefined ? invalidOption("nodes", nodes, fix) : invalidOption("ranks", ranks, fix);
}

/** Gives the options back, if a command can have them. */
export function checkedForCommand<Options extends ParsedTaskOptions>(options: Options): Options {
  const { ranks = Infinity, nodes = 1 } = options;
  if (ranks >= nodes) return options;
  throw invalidOption("nodes", nodes, `Each node needs a rank, and \`ranks\` is ${ranks}. Lower it, or raise that.`);
}

/** What the keys of a command's result cover of `ranks` and `nodes`. Empty for a command that has neither. */
export function keyOfRanks({ ranks, nodes }: Pick<TaskOptions, "ranks" | "nodes">): number[] {
  return ranks === undefined && nodes === undefined ? [] : [ranks ?? nodes!, nodes ?? 0];
}

/** Whether the tasks are steps of the client's pipeline. */
export function isStep(options: ParsedTaskOptions & { perItem?: ItemOptionFunctions }): boolean {
  const { after, inputs, outputs, log, cache, dryRun, perItem } = options;
  if (after ?? inputs ?? outputs ?? log ?? (cache !== undefined || dryRun)) return true;
  return perItem?.some(([name]) => name === "inputs" || name === "outputs" || name === "log") ?? false;
}

/** A schema for each member of `Options`, and for nothing else. */
type SchemasFor<Options> = Record<keyof Options, v.GenericSchema>;

type TaskSchemas = { [Name in keyof Table]: Table[Name]["schema"] };

export type ItemOptionFunction = (item: unknown, index: number) => unknown;

type PerItemSchemas = {
  [Name in PerItemName]: v.OptionalSchema<
    v.GenericSchema<unknown, v.InferOutput<TaskSchemas[Name]> | ItemOptionFunction>,
    undefined
  >;
};

/** The schemas of the options in `PER_ITEM_NAMES`, with `ifFunction` in place of each for a value that is a function. */
function perItemSchemas(ifFunction: v.GenericSchema): Record<string, v.GenericSchema> {
  const entries = PER_ITEM_NAMES.map((name): [string, v.GenericSchema] => {
    const { schema } = TASK_OPTION_TABLE[name];
    return [name, v.optional(v.lazy((value) => (isFunction(value) ? ifFunction : schema)))];
  });
  return Object.fromEntries(entries);
}

const FUNCTION_FIX =
  "Only a call of `map`, `mapSettled`, `stream` or `streamSettled` takes a function. Pass the value.";

export const TASK_OPTIONS = {
  ...Object.fromEntries(DECLARATIONS.map(([name, { schema }]) => [name, schema])),
  ...perItemSchemas(v.never(FUNCTION_FIX)),
} as TaskSchemas;

const checkpoint = v.pipe(
  v.unknown(),
  v.transform((value) => (typeof value === "string" || value instanceof URL ? { path: value } : value)),
  v.strictObject({ path, reuse: v.optional(flag, false) }, "Use a path, or { path, reuse: true }."),
);

export const MAP_OPTIONS = {
  ...TASK_OPTIONS,
  ...(perItemSchemas(v.unknown()) as PerItemSchemas),
  args: v.optional(v.custom<readonly unknown[]>(Array.isArray, "Use an array of the arguments that follow the item.")),
  checkpoint: v.optional(checkpoint),
} satisfies SchemasFor<MapOptions>;

export const STREAM_OPTIONS = {
  ...MAP_OPTIONS,
  ordered: v.optional(flag),
  lookahead: v.optional(wholeNumber(1)),
} satisfies SchemasFor<StreamOptions>;

const OUTPUT_FIX = 'Use { file: "out.txt" }, "pipe", "ignore" or "inherit".';
const output = v.optional(
  v.union(
    [v.picklist(["pipe", "ignore", "inherit"]), v.strictObject({ file: userPath, append: v.optional(flag) })],
    OUTPUT_FIX,
  ),
);

export const COMMAND_OPTIONS = {
  cwd: v.optional(path),
  env: v.optional(v.record(v.string(), v.optional(v.string("Use a string.")), "Use an object of strings.")),
  input: v.optional(v.union([v.string(), v.instance(Uint8Array)], "Use a string or bytes.")),
  inputFile: v.optional(path),
  reject: v.optional(flag),
  maxBuffer: v.optional(wholeNumber(0)),
  stripFinalNewline: v.optional(flag),
  encoding: v.optional(v.picklist(["utf8", "latin1", "base64"], 'Use "utf8", "latin1" or "base64".')),
  stdout: output,
  stderr: output,
} satisfies SchemasFor<CommandOptions>;

export const EXEC_OPTIONS = { ...TASK_OPTIONS, ...COMMAND_OPTIONS };

type Parsed<Schemas extends v.ObjectEntries> = v.InferOutput<v.ObjectSchema<Schemas, undefined>>;
export type ParsedTaskOptions = Parsed<typeof TASK_OPTIONS>;
export type ParsedMapOptions = WithFunctionsApart<Parsed<typeof MAP_OPTIONS>>;
export type ParsedStreamOptions = WithFunctionsApart<Parsed<typeof STREAM_OPTIONS>>;

export type ItemOptionFunctions = [name: PerItemName, compute: ItemOptionFunction][];

/** An option that was given as a function is in `perItem`, and under its own name has the client's value. */
type WithFunctionsApart<Options> = Omit<Options, PerItemName> & ParsedTaskOptions & { perItem: ItemOptionFunctions };

/** Like `mergeTaskOptions`, for `overrides` among which there may be functions of the item. */
export function mergeMapOptions<Options extends Parsed<typeof MAP_OPTIONS>>(
  base: ParsedTaskOptions,
  overrides: Options,
): WithFunctionsApart<Options> {
  const constants: Record<string, unknown> = { ...overrides };
  const perItem: ItemOptionFunctions = [];
  for (const name of PER_ITEM_NAMES) {
    const value = overrides[name];
    if (typeof value !== "function") continue;
    perItem.push([name, value]);
    constants[name] = undefined;
  }
  return { ...mergeTaskOptions(base, constants), perItem } as WithFunctionsApart<Options>;
}

/** Each option that `overrides` sets replaces that of `base`, except that both signals apply, and both `after`. */
export function mergeTaskOptions<Options extends ParsedTaskOptions>(
  base: ParsedTaskOptions,
  overrides: Options,
): Options {
  const merged: Record<string, unknown> = { ...base };
  for (const [name, value] of Object.entries(overrides)) {
    if (value !== undefined) merged[name] = value;
  }
  if (base.signal && overrides.signal) merged.signal = combineSignals(base.signal, overrides.signal);
  if (base.after && overrides.after) merged.after = [...base.after, ...overrides.after];
  return merged as Options;
}

/** Those of the options of `exec` that say how to run the program. */
export function commandOptionsOf(options: Parsed<typeof EXEC_OPTIONS>): CommandOptions {
  const entries = Object.entries(options).filter(([name, value]) => name in COMMAND_OPTIONS && value !== undefined);
  return Object.fromEntries(entries);
}
