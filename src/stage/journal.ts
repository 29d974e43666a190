// What has happened to a stage: numbered files that are only ever added. Of the processes that race for the next
// number one wins, so any number of them can work on a stage, and die at any point, without a job running twice.
import { join } from "node:path";
import * as v from "valibot";
import { createFile, readIfPresent } from "../host/files.js";
import { parseStoredJson } from "../host/stored-json.js";
import { journalDirectory, type StageManifest, type PlannedJob } from "./manifest.js";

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
      host: v.string(),
      pid: v.number(),
    }),
    v.object({ type: v.literal("submitted"), at, ids: v.array(v.nullable(v.string())) }),
    v.object({ type: v.literal("withdrawn"), at }),
    v.object({ type: v.literal("cancelled"), at, jobs: v.array(job) }),
    v.object({ type: v.literal("ended"), at, jobs: v.array(v.object({ job, ...END.entries })) }),
  ]);
}

export type StageJobEnd = v.InferOutput<typeof END>;
type Entry = v.InferOutput<ReturnType<typeof entrySchema>>;
type Untimed<Each> = Each extends unknown ? Omit<Each, "at"> : never;
export type NewEntry = Untimed<Entry>;
/** A submission whose result is not yet known. There is at most one. */
export type Claim = Extract<Entry, { type: "submitting" }>;

export interface StageJobRecord extends PlannedJob {
  index: number;
  id?: string;
  submittedAt?: number;
  isCancelled?: boolean;
  end?: StageJobEnd;
  /** When its end was first seen. */
  endedAt?: number;
}

export const UNSUBMITTED = "UNSUBMITTED";
const NEVER_RAN = { exitCode: null, signal: null };

export class StageJournal {
  readonly jobs: StageJobRecord[];
  claim?: Claim;
  /** The number of entries. */
  length = 0;
  readonly #directory: string;
  readonly #schema: v.GenericSchema<unknown, Entry>;

  constructor(stage: string, { jobs }: StageManifest) {
    this.jobs = jobs.map((job, index) => ({ ...job, index }));
    this.#directory = journalDirectory(stage);
    this.#schema = entrySchema(jobs.length);
  }

  /** Takes in what other processes have added. */
  async catchUp(): Promise<void> {
    for (let text; (text = await readIfPresent(this.#nextPath())) !== undefined;) {
      this.#apply(parseStoredJson(this.#nextPath(), text, { schema: this.#schema }));
    }
  }

  /** Adds the entry that `decide` gives, if any. It decides again whenever another process gets in first. */
  async add(decide: () => NewEntry | undefined): Promise<boolean> {
    for (let decided; (decided = decide()); await this.catchUp()) {
      const entry = { ...decided, at: Date.now() };
      if (!createFile(this.#nextPath(), `${JSON.stringify(entry)}\n`)) continue;
      this.#apply(entry);
      return true;
    }
    return false;
  }

  #nextPath(): string {
    return join(this.#directory, `${this.length + 1}.json`);
  }

  #apply(entry: Entry): void {
    this.length++;
    const end = (job: StageJobRecord, end: StageJobEnd): void =>
      void (job.end || Object.assign(job, { end, endedAt: entry.at }));
    const dropIfCancelled = (job: StageJobRecord): void => {
      if (job.isCancelled && !job.id) end(job, { status: "cancelled", state: UNSUBMITTED, ...NEVER_RAN });
    };
    const claimed = this.claim?.jobs.map((index) => this.jobs[index]!) ?? [];
    switch (entry.type) {
      case "submitting":
        this.claim = entry;
        break;
      case "submitted":
        for (const [at, job] of claimed.entries()) {
          job.id = entry.ids[at] ?? undefined;
          if (job.id) job.submittedAt = this.claim!.at;
          else end(job, { status: "failed", state: "unknown", ...NEVER_RAN, reason: "It left the queue unrun." });
        }
        this.claim = undefined;
        break;
      case "withdrawn":
        this.claim = undefined;
        claimed.forEach(dropIfCancelled);
        break;
      case "cancelled":
        for (const job of entry.jobs.map((index) => this.jobs[index]!)) {
          job.isCancelled = true;
          if (!claimed.includes(job)) dropIfCancelled(job);
        }
        break;
      case "ended":
        for (const { job, ...how } of entry.jobs) end(this.jobs[job]!, how);
        if (claimed.every((job) => job.end)) this.claim = undefined; // a refusal
    }
  }
}

// To be deleted.
export type End = StageJobEnd;
