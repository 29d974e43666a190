// The typed form of a job script's header, and its translation from and to sbatch's options.
import { GiB, KiB, MiB, readSlurmTime } from "../common/units.js";

/** What a job script asks for, as plain JSON. Whatever the script does not say is absent. */
export interface ScriptRequest {
  jobName?: string;
  account?: string;
  partitions?: string[];
  qos?: string;
  constraint?: string;
  reservation?: string;
  /** The least number of nodes. `maxNodes` is there only for a range, as in `-N 2-4`. */
  nodes?: number;
  maxNodes?: number;
  ntasks?: number;
  ntasksPerNode?: number;
  cpusPerTask?: number;
  cpusPerGpu?: number;
  /** For each node. 0 asks for all of it. Like sbatch, we round sizes up to whole MiB. */
  memoryBytes?: number;
  memoryPerCpuBytes?: number;
  memoryPerGpuBytes?: number;
  /** 0 asks for no limit. Like sbatch, we round up to whole minutes. */
  timeSeconds?: number;
  /** As written, such as `"gpu:a100:2"`. */
  gres?: string;
  /** A count, or types with counts, such as `"a100:2"`. */
  gpus?: number | string;
  gpusPerNode?: number | string;
  gpusPerTask?: number | string;
  /** As written, such as `"0-99%10"`. */
  array?: string;
  dependency?: string;
  nodelist?: string;
  exclude?: string;
  /** `true`, or whom the nodes may be shared with, such as `"user"`. */
  exclusive?: true | string;
  requeue?: boolean;
  chdir?: string;
  /** File name patterns, in which `%j` stands for the job's id. */
  output?: string;
  error?: string;
  comment?: string;
  mailUser?: string;
  mailType?: string[];
  /** Every other option, by its long name: its value, or `true` if it has none. */
  other?: Record<string, OptionValue>;
  /** For a heterogeneous job, the components after this first one, with what they inherit. */
  hetComponents?: ScriptRequest[];
}

/** `true` for an option that is given without a value. */
export type OptionValue = string | true;
/** Options by their long names. */
export type OptionValues = Map<string, OptionValue>;

/** How a field's value is read from an option's text, and written back. */
interface ValueFormat {
  /** Gives undefined for a value that sbatch refuses. */
  read(text: string): unknown;
  write(value: never): OptionValue;
  /** A sentence that says what sbatch accepts. */
  hint: string;
}

const matching = (pattern: RegExp, hint: string): ValueFormat => ({
  read: (text) => (pattern.test(text) ? text : undefined),
  write: String,
  hint,
});
const TEXT = matching(/^/, "Use a string.");
const ARRAY = matching(/^\[?\d[\d,:-]*\]?(%\d+)?\]?$/, "Use indexes, such as 0-99, 1,3,5 or 0-99:2%10.");
const LIST: ValueFormat = {
  read: (text) => text.split(",").filter(Boolean),
  write: (list: string[]) => list.join(),
  hint: "",
};
const COUNT: ValueFormat = { read: readCount, write: String, hint: "Use a whole number, 1 or more." };
const GPUS: ValueFormat = { ...TEXT, read: (text) => (/^\d{1,9}$/.test(text) ? Number(text) : text) };
const SWITCH: ValueFormat = { ...TEXT, read: (text) => text || true, write: (value: OptionValue) => value };
const MEMORY: ValueFormat = {
  read: readMemory,
  write: (bytes: number) => (bytes > 0 && bytes % GiB === 0 ? `${bytes / GiB}G` : `${Math.ceil(bytes / MiB)}M`),
  hint: "Use a whole number with K, M, G or T, such as 1500M.",
};
const TIME: ValueFormat = { read: readTimeLimit, write: writeTime, hint: "Use minutes, HH:MM:SS or D-HH:MM:SS." };
const MAIL: ValueFormat = {
  ...LIST,
  read: readMailTypes,
  hint: "Use NONE, ALL, or some of BEGIN,END,FAIL,REQUEUE,TIME_LIMIT.",
};

/** The fields that stand for one option each: its long name, and the format of its value. */
const FIELDS = {
  jobName: ["job-name", TEXT],
  account: ["account", TEXT],
  partitions: ["partition", LIST],
  qos: ["qos", TEXT],
  constraint: ["constraint", TEXT],
  reservation: ["reservation", TEXT],
  ntasks: ["ntasks", COUNT],
  ntasksPerNode: ["ntasks-per-node", COUNT],
  cpusPerTask: ["cpus-per-task", COUNT],
  cpusPerGpu: ["cpus-per-gpu", COUNT],
  memoryBytes: ["mem", MEMORY],
  memoryPerCpuBytes: ["mem-per-cpu", MEMORY],
  memoryPerGpuBytes: ["mem-per-gpu", MEMORY],
  timeSeconds: ["time", TIME],
  gres: ["gres", TEXT],
  gpus: ["gpus", GPUS],
  gpusPerNode: ["gpus-per-node", GPUS],
  gpusPerTask: ["gpus-per-task", GPUS],
  array: ["array", ARRAY],
  dependency: ["dependency", TEXT],
  nodelist: ["nodelist", TEXT],
  exclude: ["exclude", TEXT],
  exclusive: ["exclusive", SWITCH],
  chdir: ["chdir", TEXT],
  output: ["output", TEXT],
  error: ["error", TEXT],
  comment: ["comment", TEXT],
  mailUser: ["mail-user", TEXT],
  mailType: ["mail-type", MAIL],
} satisfies Partial<Record<keyof ScriptRequest, [string, ValueFormat]>>;

const BY_OPTION = new Map(Object.entries(FIELDS).map(([field, [option, format]]) => [option, { field, format }]));

/** Options that go in `other`, but whose values are checked all the same. */
const OTHER_FORMATS = new Map([
  ["time-min", TIME],
  ["tmp", MEMORY],
]);

/** The field that holds an option, unless it goes in `other`. */
export function fieldOf(option: string): string | undefined {
  if (option === "nodes") return option;
  return option === "requeue" || option === "no-requeue" ? "requeue" : BY_OPTION.get(option)?.field;
}

/** If sbatch would refuse this value, a sentence that says what it accepts. */
export function hintIfRefused(option: string, value: OptionValue): string | undefined {
  const text = value === true ? "" : value;
  if (option === "nodes") return readNodes(text) ? undefined : "Use a number of nodes, or a range such as 2-4.";
  const format = BY_OPTION.get(option)?.format ?? OTHER_FORMATS.get(option);
  return format && format.read(text) === undefined ? format.hint : undefined;
}

export function toRequest(options: OptionValues): ScriptRequest {
  const request: Record<string, unknown> = {};
  const other: [string, OptionValue][] = [];
  for (const [option, value] of options) {
    const text = value === true ? "" : value;
    const known = BY_OPTION.get(option);
    if (known) request[known.field] = known.format.read(text);
    else if (option === "nodes") Object.assign(request, readNodes(text));
    else if (fieldOf(option) === "requeue" && value === true) request.requeue = option === "requeue";
    else other.push([option, value]);
  }
  return other.length > 0 ? { ...request, other: Object.fromEntries(other) } : request;
}

/** The options of one component, each in one fixed spelling. */
export function toOptions(request: ScriptRequest): OptionValues {
  const options: OptionValues = new Map();
  const { nodes, maxNodes, requeue, other = {} } = request;
  if (maxNodes !== undefined) options.set("nodes", `${nodes ?? 1}-${maxNodes}`);
  else if (nodes !== undefined) options.set("nodes", String(nodes));
  for (const [option, { field, format }] of BY_OPTION) {
    const value = request[field as keyof ScriptRequest];
    if (value !== undefined) options.set(option, format.write(value as never));
  }
  if (requeue !== undefined) options.set(requeue ? "requeue" : "no-requeue", true);
  for (const [option, value] of Object.entries(other)) options.set(option, value);
  return options;
}

function readCount(text: string): number | undefined {
  return /^\+?\d+$/.test(text) && Number(text) > 0 && Number(text) < 2 ** 31 ? Number(text) : undefined;
}

function readNodes(text: string): Pick<ScriptRequest, "nodes" | "maxNodes"> | undefined {
  const match = /^(\d{1,9})(k?)(?:-(\d{1,9})(k?))?$/i.exec(text);
  if (!match) return undefined;
  const [, least, leastKilo, most, mostKilo] = match;
  const nodes = Number(least) * (leastKilo ? KiB : 1);
  if (most === undefined) return { nodes };
  const maxNodes = Number(most) * (mostKilo ? KiB : 1);
  return maxNodes >= nodes ? { nodes, maxNodes } : undefined;
}

function readMemory(text: string): number | undefined {
  const match = /^\+?(\d+)(?:([kmgt])b?)?$/i.exec(text);
  if (!match) return undefined;
  const [, amount, unit = "m"] = match;
  const mebibytesPerUnit = KiB ** ("kmgt".indexOf(unit.toLowerCase()) - 1);
  const bytes = Math.ceil(Number(amount) * mebibytesPerUnit) * MiB;
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

/** Seconds, rounded up to whole minutes as sbatch does. 0 means no limit. */
export function readTimeLimit(text: string): number | undefined {
  if (/^(-1|infinite|unlimited)$/i.test(text)) return 0;
  // sbatch reads "2-" as two days.
  const exact = readSlurmTime(text.replace(/-$/, "-0"));
  if (exact === undefined) return undefined;
  const seconds = Math.ceil(exact / 60) * 60;
  return Number.isSafeInteger(seconds) ? seconds : undefined;
}

function writeTime(seconds: number): string {
  if (seconds === 0) return "UNLIMITED";
  const minutes = Math.ceil(seconds / 60);
  const days = Math.floor(minutes / 1440);
  const clock = [Math.floor(minutes / 60) % 24, minutes % 60, 0].map((part) => String(part).padStart(2, "0"));
  return `${days > 0 ? `${days}-` : ""}${clock.join(":")}`;
}

const MAIL_TYPE = /^(NONE|ALL|BEGIN|END|FAIL|REQUEUE|INVALID_DEPEND|STAGE_OUT|ARRAY_TASKS|TIME_LIMIT(_[589]0)?)$/;

export const isMailType = (word: string): boolean => MAIL_TYPE.test(word.toUpperCase());

export function readMailTypes(text: string): string[] | undefined {
  const types = new Set(text.toUpperCase().split(",").filter(isMailType));
  if (types.has("NONE")) return ["NONE"];
  return types.size > 0 ? [...types] : undefined;
}
