// Turns sacct's rows into the figures of jobs. Nothing that sacct prints makes this throw.
import { BatchpoolError } from "../common/errors.js";
import { KiB } from "../common/units.js";
import { readState } from "./job-states.js";
import { expandHostlist } from "./hostlist.js";

/** `null` is a figure that the job does not have, or not yet. */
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
  /** What the whole job was given. */
  memoryBytes: number | null;
  cpus: number | null;
  cpuSeconds: number | null;
  /** The shares that were used, where 1 is all. */
  cpuEfficiency: number | null;
  memoryEfficiency: number | null;
  nodes: string[];
  partition: string;
  /** Steps that did not complete. They can explain a job's end, or hide behind its success. */
  failedSteps: { id: string; state: string; exitCode: number | null; signal: number | null }[];
  /** The text of each value that could not be read, by sacct's name for the field. */
  unknown: Record<string, string>;
  /** The elements of an array, or the components of a heterogeneous job, which these figures sum up. */
  parts?: JobStats[];
}

// The free text comes last.
const COLUMNS = [
  ...["JobID", "State", "ExitCode", "ElapsedRaw", "Submit", "Start", "End", "Timelimit", "MaxRSS", "TRESUsageInTot"],
  ...["AllocTRES", "AllocCPUS", "TotalCPU", "NodeList", "Partition", "JobName"],
] as const;
export const STATS_FORMAT = COLUMNS.join();

type Column = (typeof COLUMNS)[number];
const AT = Object.fromEntries(COLUMNS.map((column, index) => [column, index])) as Record<Column, number>;
type Row = string[];

const NO_VALUE = new Set(["", "Unknown", "None", "N/A", "None assigned", "UNLIMITED", "Partition_Limit", "NOT_SET"]);
/** Slurm shows its own errors, such as running out of memory, as signals above this. */
const LAST_SIGNAL = 64;

/** A job for each id, in order. Lines that are not rows are passed over. */
export function readJobs(output: string, now = Date.now()): JobStats[] {
  const jobs: JobStats[] = [];
  // A job's steps follow it, so its rows need not be kept.
  let current: { id: string; row: Row; steps: Row[] } | undefined;
  const finish = (): unknown => current && jobs.push(statsOf(current.id, current.row, current.steps, now / 1000));
  for (const line of output.split("\n")) {
    const row = line.split("|");
    const id = row[AT.JobID] ?? "";
    if (row.length < COLUMNS.length || !/^\d/.test(id)) continue;
    if (!id.includes(".")) {
      finish();
      current = { id, row, steps: [] };
    } else if (current && id.startsWith(`${current.id}.`)) current.steps.push(row);
  }
  finish();
  return jobs;
}

function statsOf(id: string, job: Row, steps: Row[], now: number): JobStats {
  const unknown: Record<string, string> = {};
  const read = <Value>(row: Row, column: Column, parse: (text: string) => Value | undefined): Value | null => {
    const text = row[AT[column]] ?? "";
    if (NO_VALUE.has(text)) return null;
    const value = parse(text);
    if (value === undefined) unknown[column] = text;
    return value ?? null;
  };
  const peak = (column: Column, parse: (text: string) => number | undefined): number | null =>
    steps.reduce<number | null>((most, step) => larger(most, read(step, column, parse)), null);
  const endOf = (row: Row): Pick<JobStats, "exitCode" | "signal"> => {
    const [code, signal] = read(row, "ExitCode", readPair) ?? [null, 0];
    // A job that was stopped shows 0:0, which says nothing about its script.
    const hasExited = signal === 0 && (code !== 0 || row[AT.State] === "COMPLETED");
    return { exitCode: hasExited ? code : null, signal: signal > 0 && signal <= LAST_SIGNAL ? signal : null };
  };

  const state = read(job, "State", readState);
  const batch = steps.find((step) => step[AT.JobID]?.endsWith(".batch"));
  const ownEnd = endOf(job);
  const { exitCode, signal } = batch && ownEnd.exitCode === null && ownEnd.signal === null ? endOf(batch) : ownEnd;
  const isFinished = state?.phase === "ended";
  const submitted = read(job, "Submit", readDate);
  const left = read(job, "Start", readDate) ?? read(job, "End", readDate) ?? (state?.phase === "pending" ? now : null);
  const elapsedSeconds = read(job, "ElapsedRaw", readNumber);
  const cpus = read(job, "AllocCPUS", readNumber);
  const cpuSeconds = read(job, "TotalCPU", readClock);
  const maxRssBytes = peak("MaxRSS", readSize);
  const memoryBytes = read(job, "AllocTRES", readTresMemory) || null;
  const usedBytes = larger(peak("TRESUsageInTot", readTresMemory) || null, maxRssBytes);
  return {
    id,
    name: job.slice(AT.JobName).join("|"),
    state: state?.name ?? "unknown",
    rawState: job[AT.State] ?? "",
    isFinished,
    exitCode: isFinished ? exitCode : null,
    signal,
    elapsedSeconds,
    queuedSeconds: submitted === null || left === null ? null : Math.max(0, Math.floor(left - submitted)),
    timeLimitSeconds: read(job, "Timelimit", readClock),
    maxRssBytes,
    memoryBytes,
    cpus,
    cpuSeconds,
    // A step's use is recorded when it ends.
    cpuEfficiency: isFinished ? share(cpuSeconds, (cpus ?? 0) * (elapsedSeconds ?? 0)) : null,
    memoryEfficiency: isFinished ? share(usedBytes, memoryBytes ?? 0) : null,
    nodes: read(job, "NodeList", readHosts) ?? [],
    partition: job[AT.Partition] ?? "",
    failedSteps: steps.flatMap((step) => {
      const { name, result } = readState(step[AT.State] ?? "") ?? {};
      return name && result && result !== "completed" ? { id: step[AT.JobID] ?? "", state: name, ...endOf(step) } : [];
    }),
    unknown,
  };
}

export const larger = (a: number | null, b: number | null): number | null => (a === null || (b ?? a) > a ? b : a);
export const share = (used: number | null, given: number): number | null =>
  used === null || !given ? null : used / given;

function readNumber(text: string): number | undefined {
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

function readPair(text: string): [number, number] | undefined {
  const match = /^(\d{1,9}):(\d{1,9})$/.exec(text);
  return match ? [Number(match[1]), Number(match[2])] : undefined;
}

/** Epoch seconds, which we ask for, or the local time that a wrapper may print regardless. */
function readDate(text: string): number | undefined {
  return readNumber(text) ?? ((/^\d{4}-\d\d-\d\dT/.test(text) && Date.parse(text) / 1000) || undefined);
}

/** `[D-][HH:]MM:SS[.mmm]` */
function readClock(text: string): number | undefined {
  const match = /^(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d\d?):(\d\d(?:\.\d+)?)$/.exec(text);
  if (!match) return undefined;
  const [, days = 0, hours = 0, minutes, seconds] = match;
  return ((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds);
}

function readSize(text: string): number | undefined {
  const match = /^(\d{1,20}(?:\.\d+)?)([KMGTP])?$/.exec(text);
  return match ? Math.round(Number(match[1]) * KiB ** (match[2] ? "KMGTP".indexOf(match[2]) + 1 : 0)) : undefined;
}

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
