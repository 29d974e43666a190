// What has happened to a stage: numbered files that are only ever added. Of the processes that race for the next
// number one wins, so any number of them can work on a stage, and die at any point, without a job running twice.
//
// Before a process submits jobs it claims them with a `submitting` entry. There is one claim at a time, and it is closed
// by `submitted`, by `withdrawn` if nothing was queued and the jobs wait again, or by `ended` if they were refused.
import { rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { createFile, readIfPresent } from "../host/files.js";
import { parseStoredJson } from "../host/stored-json.js";
import { journalDirectory, type PlannedJob, type StageManifest } from "./manifest.js";

/** The `state` of a job that the batch system has not been given. */
export const UNSUBMITTED = "UNSUBMITTED";

const END = v.object({
  status: v.picklist(["completed", "failed", "cancelled"]),
  state: v.string(),
  exitCode: v.nullable(v.number()),
  signal: v.nullable(v.number()),
  reason: v.optional(v.string()),
});

/** Jobs are named by their place in the manifest. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the type of an entry comes from it
function entrySchema(jobCount: number) {
  const job = v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(jobCount - 1));
  const at = v.number();
  return v.variant("type", [
    v.object({
      type: v.literal("submitting"),
      at,
      jobs: v.array(job),
      tag: v.string(),
      // The `ProcessIdentity` of the process that submits. Format 1 requires only its host and its pid.
      host: v.string(),
      pid: v.number(),
      boot: v.optional(v.string()),
      started: v.optional(v.string()),
    }),
    // An id for each of the claim's jobs, or `null` for one that left no trace, and their name in the queue.
    v.object({ type: v.literal("submitted"), at, ids: v.array(v.nullable(v.string())), name: v.optional(v.string()) }),
    v.object({ type: v.literal("withdrawn"), at }),
    v.object({ type: v.literal("cancelled"), at, jobs: v.array(job) }),
    v.object({ type: v.literal("ended"), at, jobs: v.array(v.object({ job, ...END.entries })) }),
  ]);
}

export type StageJobEnd = v.InferOutput<typeof END>;
type Entry = v.InferOutput<ReturnType<typeof entrySchema>>;
type WithoutTime<Each> = Each extends unknown ? Omit<Each, "at"> : never;
export type NewJournalEntry = WithoutTime<Entry>;
/** The entry of a submission whose result is not known yet. */
export type SubmissionClaim = Extract<Entry, { type: "submitting" }>;

/** A job, with all that the journal says about it. */
export interface StageJobRecord extends PlannedJob {
  /** Its place in the manifest. */
  index: number;
  id?: string;
  /** The name under which it was queued, if that is known. */
  queueName?: string;
  /** The tag of its submission, and the number of the entry that gave it its id. */
  tag?: string;
  submittedEntry?: number;
  /** By the clock of the host that submitted it. */
  submittedAt?: number;
  /** Whether the user has asked to cancel it. */
  isCancelled?: boolean;
  end?: StageJobEnd;
  /** When its end was first seen. */
  endedAt?: number;
}

/** A job that has been submitted and has not been seen to end. */
export type LiveStageJob = StageJobRecord & { id: string };

export function isLive(job: StageJobRecord): job is LiveStageJob {
  return job.id !== undefined && !job.end;
}

export function awaitsSubmission(job: StageJobRecord): boolean {
  return job.id === undefined && !job.end;
}

/** The end of a job whose script never ran, which therefore has no exit code. */
export function endWithoutRunning(status: "failed" | "cancelled", state: string, reason?: string): StageJobEnd {
  const end = { status, state, exitCode: null, signal: null };
  return reason === undefined ? end : { ...end, reason };
}

export class StageJournal {
  readonly jobs: StageJobRecord[];
  claim?: SubmissionClaim;
  /** The number of the claim's entry. */
  claimEntry = 0;
  /** The number of entries. */
  length = 0;
  readonly #directory: string;
  readonly #schema: v.GenericSchema<unknown, Entry>;

  constructor(stageDirectory: string, { jobs }: StageManifest) {
    this.jobs = jobs.map((job, index) => ({ ...job, index }));
    this.#directory = journalDirectory(stageDirectory);
    this.#schema = entrySchema(jobs.length);
  }

  /** The jobs that an entry names. Its schema has made sure that they exist. */
  jobsAt(indices: readonly number[]): StageJobRecord[] {
    return indices.map((index) => this.jobs[index]!);
  }

  /** Takes in what other processes have added. */
  async catchUp(): Promise<void> {
    for (;;) {
      const path = this.#nextPath();
      const text = await readIfPresent(path);
      if (text === undefined) return;
      this.#apply(parseStoredJson(path, text, { schema: this.#schema }));
    }
  }

  /** Adds the entry that `decide` gives, if any, and returns it. `decide` runs again if another process gets in first. */
  async add<Decided extends NewJournalEntry>(
    decide: () => Decided | undefined,
  ): Promise<(Decided & { at: number }) | undefined> {
    for (;;) {
      const decided = decide();
      if (!decided) return undefined;
      const entry = { ...decided, at: Date.now() };
      const isOurs = createFile(this.#nextPath(), `${JSON.stringify(entry)}\n`);
      if (isOurs) {
        this.#apply(entry);
        return entry;
      }
      await this.catchUp();
    }
  }

  /**
   * How long ago the entries with these numbers were added. Their own times are by other hosts' clocks, so this compares
   * their files with a new one. An entry counts as new if that cannot be done, as on a full disk.
   */
  async agesOf(numbers: readonly number[]): Promise<number[]> {
    const probe = join(this.#directory, `.now-${crypto.randomUUID()}`);
    const addedAt = new Map<number, number>();
    try {
      await writeFile(probe, "");
      const now = (await stat(probe)).mtimeMs;
      for (const number of new Set(numbers)) addedAt.set(number, (await stat(this.#pathOf(number))).mtimeMs);
      return numbers.map((number) => now - (addedAt.get(number) ?? now));
    } catch {
      return numbers.map(() => 0);
    } finally {
      await rm(probe, { force: true });
    }
  }

  /** Does to these jobs what a `cancelled` entry does, and writes nothing. */
  markCancelled(jobs: readonly StageJobRecord[], at: number): void {
    const claimed = new Set(this.claim?.jobs);
    for (const job of jobs) {
      job.isCancelled = true;
      // A claimed job may be in the queue already, so its fate waits for the claim's.
      if (!claimed.has(job.index)) endIfCancelledUnsubmitted(job, at);
    }
  }

  #nextPath(): string {
    return this.#pathOf(this.length + 1);
  }

  #pathOf(number: number): string {
    return join(this.#directory, `${number}.json`);
  }

  #apply(entry: Entry): void {
    this.length++;
    const claimed = this.jobsAt(this.claim?.jobs ?? []);
    switch (entry.type) {
      case "submitting":
        this.claim = entry;
        this.claimEntry = this.length;
        break;
      case "submitted":
        for (const [position, job] of claimed.entries()) {
          job.id = entry.ids[position] ?? undefined;
          job.tag = this.claim?.tag;
          job.submittedEntry = this.length;
          job.queueName = entry.name;
          if (job.id) job.submittedAt = this.claim?.at;
          else recordEnd(job, endWithoutRunning("failed", "unknown", "It left the queue unrun."), entry.at);
        }
        this.claim = undefined;
        break;
      case "withdrawn":
        for (const job of claimed) endIfCancelledUnsubmitted(job, entry.at);
        this.claim = undefined;
        break;
      case "cancelled":
        this.markCancelled(this.jobsAt(entry.jobs), entry.at);
        break;
      case "ended":
        for (const { job, ...end } of entry.jobs) recordEnd(this.jobs[job]!, end, entry.at);
        if (claimed.every((job) => job.end)) this.claim = undefined;
        break;
    }
  }
}

/** The first end that is recorded for a job stands. */
function recordEnd(job: StageJobRecord, end: StageJobEnd, at: number): void {
  if (job.end) return;
  job.end = end;
  job.endedAt = at;
}

function endIfCancelledUnsubmitted(job: StageJobRecord, at: number): void {
  if (job.isCancelled && !job.id) recordEnd(job, endWithoutRunning("cancelled", UNSUBMITTED), at);
}
