// The `Stage` that users hold. Its state is in the journal, and the tracker moves that on.
import { setTimeout as sleep } from "node:timers/promises";
import type { JobPhase } from "../batch/system.js";
import { invalidOption, messageOf, type BatchpoolError } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { StageCanceller } from "./canceller.js";
import { collectJob } from "./collect.js";
import type { JobWatch } from "./job-watch.js";
import { UNSUBMITTED, type StageJobRecord } from "./journal.js";
import { jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";
import { StageTracker } from "./tracker.js";
import type { Stage, StageJobStatus, StageResults, StageStatus, Status } from "./types.js";

/** For a job whose end is not in the journal. One that the queue lists as ended has yet to be explained. */
const STATUS_OF_PHASE: Record<JobPhase, Status> = {
  pending: "queued",
  running: "running",
  ending: "running",
  ended: "unknown",
  unknown: "unknown",
};

export class OpenStage implements Stage {
  readonly name: string;
  readonly directory: string;
  readonly #stage: PreparedStage;
  readonly #tracker: StageTracker;
  readonly #canceller: StageCanceller;

  constructor(stage: PreparedStage) {
    this.name = stage.manifest.name;
    this.directory = stage.directory;
    this.#stage = stage;
    this.#tracker = new StageTracker(stage);
    this.#canceller = new StageCanceller(stage, this.#tracker);
  }

  /** Submits what the site's limits allow now, and the rest as they allow. If it rejects, no job is left. */
  async start(): Promise<void> {
    try {
      const refusal = await this.#submitFirstJobs();
      if (refusal) throw refusal;
    } catch (error) {
      await this.cancel().catch((failure: unknown) => notify(messageOf(failure)));
      throw error;
    }
    const allSubmitted = this.#tracker.waitUntil(() => this.#tracker.submitter.isDone);
    allSubmitted.catch((error: unknown) =>
      notify(`Stage ${this.directory} has stopped submitting its jobs. ${messageOf(error)}`),
    );
  }

  async status(): Promise<StageStatus> {
    await this.#tracker.refresh();
    const records = this.#tracker.journal.jobs;
    const jobs = records.map((job) => this.#statusOf(job));
    const completedJobs = records.filter(({ end }) => end).length;
    const progress = jobs.length > 0 ? completedJobs / jobs.length : 1;
    return { status: overallStatus(jobs), completedJobs, totalJobs: jobs.length, progress, jobs };
  }

  async results(): Promise<StageResults> {
    const records = this.#tracker.journal.jobs;
    await this.#tracker.waitUntil(() => records.every(({ end }) => end));
    const jobs = [];
    for (const job of records) {
      const products = await collectJob(this.#stage, job);
      jobs.push({ ...this.#statusOf(job), ...products });
    }
    const status = overallStatus(jobs);
    const success = status === "completed" && jobs.every(({ outputErrors }) => outputErrors.length === 0);
    const artifacts = Object.fromEntries(jobs.map(({ name, outputs }) => [name, outputs]));
    return { success, status, directory: this.directory, artifacts, jobs };
  }

  async cancel(jobName?: string): Promise<void> {
    const chosen = this.#tracker.journal.jobs.filter(({ name }) => jobName === undefined || name === jobName);
    if (jobName !== undefined && chosen.length === 0) {
      throw invalidOption("jobName", jobName, `Stage ${this.name} has no such job. Leave it out to cancel them all.`);
    }
    await this.#canceller.cancel(chosen);
  }

  /** Gives a final refusal. One that may pass is waited out here, so that `submitStage` can reject if it does not. */
  async #submitFirstJobs(): Promise<BatchpoolError | undefined> {
    const tracker = this.#tracker;
    for (;;) {
      const refusal = await tracker.withJournal(() => tracker.submitter.submit(tracker.room()));
      if (refusal?.retryAt === undefined) return refusal?.error;
      // A timer can fire a moment early.
      while (Date.now() < refusal.retryAt) await sleep(refusal.retryAt - Date.now());
    }
  }

  #statusOf({ index, name, id, end }: StageJobRecord): StageJobStatus {
    const { jobs, outage, submitter } = this.#tracker;
    const { directory } = jobFiles(this.directory, name);
    const job = { name, id: id ?? null, exitCode: null, signal: null, directory };
    if (end) return { ...job, ...end };
    if (id === undefined) return { ...job, status: "queued", state: UNSUBMITTED, reason: submitter.holdReason };
    if (outage) return { ...job, status: "unknown", state: "unknown", reason: outage };
    const watch = jobs.watchOf({ index });
    const listing = watch?.belief.status;
    if (!listing) return { ...job, ...statusWithoutListing(watch) };
    const { phase, state, reason, stuck } = listing;
    return { ...job, status: STATUS_OF_PHASE[phase], state, reason: stuck ? `${reason ?? state}: ${stuck}` : reason };
  }
}

function statusWithoutListing(watch: JobWatch | undefined): Pick<StageJobStatus, "status" | "state" | "reason"> {
  if (!watch || !(watch.hasStarted || watch.belief.wasListed)) return { status: "queued", state: "SUBMITTED" };
  if (watch.isBeating) return { status: "running", state: "RUNNING", reason: "The queue does not list it." };
  return { status: "unknown", state: "unknown", reason: "The queue does not list it, and its end is not known yet." };
}

/** A stage has ended only when all of its jobs have. */
function overallStatus(jobs: readonly StageJobStatus[]): Status {
  const has = (wanted: Status): boolean => jobs.some(({ status }) => status === wanted);
  if (has("running")) return "running";
  if (has("unknown")) return "unknown";
  if (has("queued")) return has("completed") || has("failed") ? "running" : "queued";
  if (has("failed")) return "failed";
  return has("cancelled") ? "cancelled" : "completed";
}
