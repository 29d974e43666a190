// Turns sacct's rows into the figures of jobs. A value that cannot be read is listed in `unknown`, and never throws.
import { BatchpoolError } from "../common/errors.js";
import { KiB } from "../common/units.js";
import { readState } from "./job-states.js";
import { expandHostlist } from "./hostlist.js";

/** A figure is `null` if Slurm has none for the job, or none yet. */
export interface JobStats {
  id: string;
  name: string;
  /** Slurm's long name for it, such as `COMPLETED`, or `unknown`. */
  state: string;
  /** As Slurm printed it, such as `CANCELLED by 1000`. */
  rawState: string;
  isFinished: boolean;
  /** `null` until the script exits, and if a signal ended it. */
  exitCode: number | null;
  signal: number | null;
  elapsedSeconds: number | null;
  /** From submission to the start, or to the end of a job that never started, or to now. */
  queuedSeconds: number | null;
  timeLimitSeconds: number | null;
  /** The most that one task of any step used. */
  maxRssBytes: number | null;
  /** The memory that the whole job was given. */
  memoryBytes: number | null;
  cpus: number | null;
  cpuSeconds: number | null;
  /** The shares of the CPU time and of the memory that were used, from 0 to 1. */
  cpuEfficiency: number | null;
  memoryEfficiency: number | null;
  nodes: string[];
  partition: string;
  /** Steps that did not complete. They may explain why the job failed, and a job can succeed despite them. */
  failedSteps: { id: string; state: string; exitCode: number | null; signal: number | null }[];
  /** The text of each value that could not be read, by sacct's name for the field. */
  unknown: Record<string, string>;
  /** The elements of an array, or the components of a heterogeneous job, which these figures sum up. */
  parts?: JobStats[];
}

// The job's name may hold the separator `|`, so it comes last.
const COLUMNS = [
  "JobID",
  "State",
  "ExitCode",
  "ElapsedRaw",
  "Submit",
  "Start",
  "End",
  "Timelimit",
  "MaxRSS",
  "TRESUsageInTot",
  "AllocTRES",
  "AllocCPUS",
  "TotalCPU",
  "NodeList",
  "Partition",
  "JobName",
] as const;
export const STATS_FORMAT = COLUMNS.join();

type Column = (typeof COLUMNS)[number];
const INDEX_OF = Object.fromEntries(COLUMNS.map((column, index) => [column, index])) as Record<Column, number>;
type SacctRow = string[];

const NO_VALUE = new Set(["", "Unknown", "None", "N/A", "None assigned", "UNLIMITED", "Partition_Limit", "NOT_SET"]);
/** Slurm shows its own errors, such as running out of memory, as signals above this. */
const LAST_SIGNAL = 64;

/** The figures of each job in sacct's output, in order. Lines that are not rows are passed over. */
export function readJobs(output: string, now = Date.now()): JobStats[] {
  const jobs: JobStats[] = [];
  // A job's steps follow it directly, so only one job's rows are held at a time.
  let current: { id: string; row: SacctRow; steps: SacctRow[] } | undefined;
  const finish = (): void => {
    if (current) jobs.push(statsOf(current.id, current.row, current.steps, now / 1000));
  };
  for (const line of output.split("\n")) {
    const row = line.split("|");
    const id = row[INDEX_OF.JobID] ?? "";
    if (row.length < COLUMNS.length || !/^\d/.test(id)) continue;
    if (!id.includes(".")) {
      finish();
      current = { id, row, steps: [] };
    } else if (current && id.startsWith(`${current.id}.`)) {
      current.steps.push(row);
    }
  }
  finish();
  return jobs;
}

/** The figures of a job that has no steps, from the text that sacct would print in each column. */
export function statsOfColumns(columns: Partial<Record<Column, string>>, now: number): JobStats {
  const row = COLUMNS.map((column) => columns[column] ?? "");
  return statsOf(columns.JobID ?? "", row, [], now / 1000);
}

function statsOf(id: string, job: SacctRow, steps: SacctRow[], nowSeconds: number): JobStats {
  const unknown: Record<string, string> = {};
  const read = <Value>(row: SacctRow, column: Column, parse: (text: string) => Value | undefined): Value | null => {
    const text = row[INDEX_OF[column]] ?? "";
    if (NO_VALUE.has(text)) return null;
    const value = parse(text);
    if (value === undefined) unknown[column] = text;
    return value ?? null;
  };
  const peak = (column: Column, parse: (text: string) => number | undefined): number | null =>
    steps.reduce<number | null>((most, step) => largerFigure(most, read(step, column, parse)), null);
  const endOf = (row: SacctRow): Pick<JobStats, "exitCode" | "signal"> => {
    const { code, signal } = read(row, "ExitCode", readExitCode) ?? { code: null, signal: 0 };
    // A job that was stopped shows 0:0, which says nothing about its script.
    const hasExited = signal === 0 && (code !== 0 || row[INDEX_OF.State] === "COMPLETED");
    return { exitCode: hasExited ? code : null, signal: signal > 0 && signal <= LAST_SIGNAL ? signal : null };
  };

  const state = read(job, "State", readState);
  const batch = steps.find((step) => step[INDEX_OF.JobID]?.endsWith(".batch"));
  const ownEnd = endOf(job);
  // If the job's row does not say how its script ended, the row of the batch step may.
  const isEndUnknown = ownEnd.exitCode === null && ownEnd.signal === null;
  const { exitCode, signal } = batch && isEndUnknown ? endOf(batch) : ownEnd;
  const isFinished = state?.phase === "ended";
  const submitted = read(job, "Submit", readDate);
  let waitedUntil = read(job, "Start", readDate) ?? read(job, "End", readDate);
  if (state?.phase === "pending") waitedUntil ??= nowSeconds;
  const elapsedSeconds = read(job, "ElapsedRaw", readNumber);
  const cpus = read(job, "AllocCPUS", readNumber);
  const cpuSeconds = read(job, "TotalCPU", readClock);
  const maxRssBytes = peak("MaxRSS", readSize);
  const memoryBytes = read(job, "AllocTRES", readTresMemory) || null;
  const usedBytes = largerFigure(peak("TRESUsageInTot", readTresMemory) || null, maxRssBytes);
  return {
    id,
    name: job.slice(INDEX_OF.JobName).join("|"),
    state: state?.name ?? "unknown",
    rawState: job[INDEX_OF.State] ?? "",
    isFinished,
    exitCode: isFinished ? exitCode : null,
    signal,
    elapsedSeconds,
    queuedSeconds: submitted === null || waitedUntil === null ? null : Math.max(0, Math.floor(waitedUntil - submitted)),
    timeLimitSeconds: read(job, "Timelimit", readClock),
    maxRssBytes,
    memoryBytes,
    cpus,
    cpuSeconds,
    // A step's use is recorded when it ends.
    cpuEfficiency: isFinished ? shareUsed(cpuSeconds, (cpus ?? 0) * (elapsedSeconds ?? 0)) : null,
    memoryEfficiency: isFinished ? shareUsed(usedBytes, memoryBytes ?? 0) : null,
    nodes: read(job, "NodeList", readHosts) ?? [],
    partition: job[INDEX_OF.Partition] ?? "",
    failedSteps: steps.flatMap((step) => {
      const { name, result } = readState(step[INDEX_OF.State] ?? "") ?? {};
      if (!name || !result || result === "completed") return [];
      return { id: step[INDEX_OF.JobID] ?? "", state: name, ...endOf(step) };
    }),
    unknown,
  };
}

/** `null` only if both are. */
export function largerFigure(a: number | null, b: number | null): number | null {
  if (a === null || b === null) return a ?? b;
  return Math.max(a, b);
}

export function shareUsed(used: number | null, given: number): number | null {
  return used === null || given === 0 ? null : used / given;
}

function readNumber(text: string): number | undefined {
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

/** sacct prints `CODE:SIGNAL`. */
function readExitCode(text: string): { code: number; signal: number } | undefined {
  const match = /^(\d{1,9}):(\d{1,9})$/.exec(text);
  return match ? { code: Number(match[1]), signal: Number(match[2]) } : undefined;
}

/** Epoch seconds, which we ask for, or the local time that a wrapper may print regardless. */
function readDate(text: string): number | undefined {
  if (!/^\d{4}-\d\d-\d\dT/.test(text)) return readNumber(text);
  return Date.parse(text) / 1000 || undefined;
}

/** Seconds in `[D-][HH:]MM:SS[.mmm]`. */
export function readClock(text: string): number | undefined {
  const match = /^(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d\d?):(\d\d(?:\.\d+)?)$/.exec(text);
  if (!match) return undefined;
  const [, days = 0, hours = 0, minutes, seconds] = match;
  return ((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds);
}

function readSize(text: string): number | undefined {
  const match = /^(\d{1,20}(?:\.\d+)?)([KMGTP])?$/.exec(text);
  if (!match) return undefined;
  const [, amount, prefix] = match;
  const power = prefix ? "KMGTP".indexOf(prefix) + 1 : 0;
  return Math.round(Number(amount) * KiB ** power);
}

/** The memory in a list such as `cpu=2,mem=4G`, or 0 if it has none. */
function readTresMemory(text: string): number | undefined {
  return readSize(/(?:^|,)mem=([^,]*)/.exec(text)?.[1] ?? "0");
}

function readHosts(text: string): string[] | undefined {
  if (/^[\w.-]+$/.test(text)) return [text];
  try {
    return expandHostlist(text);
  } catch (error) {
    if (error instanceof BatchpoolError) return undefined;
    throw error;
  }
}
