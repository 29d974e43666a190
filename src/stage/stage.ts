import { invalidOption, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { collectJob } from "./collect.js";
import { UNSUBMITTED, type StageJobRecord } from "./journal.js";
import { jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";
import { isLive, Tracker } from "./tracker.js";
import type { Stage, StageJobStatus, StageResults, StageStatus, Status } from "./types.js";

const STATUS_OF_PHASE = {
  pending: "queued",
  running: "running",
  ending: "running",
  ended: "unknown",
  unknown: "unknown",
} as const;

export class OpenStage implements Stage {
  readonly name: string;
  readonly directory: string;
  readonly #stage: PreparedStage;
  readonly #tracker: Tracker;
  /** Each keeps the poller, and so the process, alive until its condition holds. */
  #waiters = 0;

  constructor(stage: PreparedStage) {
    this.name = stage.manifest.name;
    this.directory = stage.directory;
    this.#stage = stage;
    this.#tracker = new Tracker(stage);
  }

  /** Submits what the site's limits allow now, and the rest as they allow. After a refusal, no job is left. */
  async start(): Promise<void> {
    const { submitter } = this.#tracker;
    const refusal = await this.#tracker.inTurn(() => submitter.submit(this.#tracker.room()));
    if (refusal) {
      await this.cancel().catch((error: unknown) =>
        notify(`Stage ${this.directory} has jobs left. ${messageOf(error)}`),
      );
      throw refusal;
    }
    this.#until(() => submitter.isDone).catch((error: unknown) =>
      notify(`Stage ${this.directory} has stopped submitting its jobs. ${messageOf(error)}`),
    );
  }

  async status(): Promise<StageStatus> {
    await this.#poll();
    const jobs = this.#tracker.journal.jobs.map((job) => this.#statusOf(job));
    const completedJobs = this.#tracker.journal.jobs.filter(({ end }) => end).length;
    const progress = jobs.length > 0 ? completedJobs / jobs.length : 1;
    return { status: overall(jobs), completedJobs, totalJobs: jobs.length, progress, jobs };
  }

  async results(): Promise<StageResults> {
    const records = this.#tracker.journal.jobs;
    await this.#until(() => records.every(({ end }) => end));
    const jobs = [];
    for (const job of records) jobs.push({ ...this.#statusOf(job), ...(await collectJob(this.#stage, job)) });
    const status = overall(jobs);
    const success = status === "completed" && jobs.every(({ outputErrors }) => outputErrors.length === 0);
    const artifacts = Object.fromEntries(jobs.map(({ name, outputs }) => [name, outputs]));
    return { success, status, directory: this.directory, artifacts, jobs };
  }

  async cancel(jobName?: string): Promise<void> {
    const { journal, poller } = this.#tracker;
    const chosen = journal.jobs.filter(({ name }) => jobName === undefined || name === jobName);
    if (jobName !== undefined && chosen.length === 0) {
      throw invalidOption("jobName", jobName, `Stage ${this.name} has no such job. Leave it out to cancel them all.`);
    }
    await this.#tracker.inTurn(async () => {
      await journal.add(() => {
        const jobs = chosen.filter(({ end, isCancelled }) => !end && !isCancelled).map(({ index }) => index);
        return jobs.length > 0 ? { type: "cancelled", jobs } : undefined;
      });
      const ids = chosen.filter(isLive).map(({ id }) => id);
      if (ids.length > 0) await this.#stage.system.cancel(ids);
    });
    if (this.#waiters > 0) poller.pollSoon();

    // A job whose submission was under way can be cancelled only once it has an id.
    const inFlight = chosen.filter(({ id, end }) => id === undefined && !end);
    await this.#until(() => inFlight.every(({ id, end }) => id ?? end), true);
    const late = inFlight.filter(isLive).map(({ id }) => id);
    if (late.length > 0) await this.#stage.system.cancel(late);
  }

  /** One query, and the step that follows from it. An outage shows in the statuses. */
  async #poll(): Promise<void> {
    const tracker = this.#tracker;
    await tracker.inTurn(() => undefined);
    let failure: Error | undefined;
    const onFailure = (error: Error): void => void (failure = error);
    tracker.on("failure", onFailure);
    await tracker.poller.poll().catch(() => undefined);
    await tracker.inTurn(() => undefined).finally(() => tracker.off("failure", onFailure));
    if (failure) throw failure;
  }

  async #until(isMet: () => boolean, failsInOutage = false): Promise<void> {
    const tracker = this.#tracker;
    if (await tracker.inTurn(isMet)) return;
    let onStep!: () => void;
    let onFailure!: (error: Error) => void;
    const met = new Promise<void>((resolve, reject) => {
      onStep = () => void (isMet() && resolve());
      onFailure = reject;
    });
    tracker.on("step", onStep).on("failure", onFailure);
    if (failsInOutage) tracker.poller.on("failure", onFailure);
    this.#waiters++;
    tracker.poller.pollSoon();
    try {
      await met;
    } finally {
      tracker.off("step", onStep).off("failure", onFailure).poller.off("failure", onFailure);
      if (--this.#waiters === 0) tracker.poller.stop();
    }
  }

  #statusOf({ name, id, end }: StageJobRecord): StageJobStatus {
    const { listed, outage, submitter } = this.#tracker;
    const job = {
      name,
      id: id ?? null,
      exitCode: null,
      signal: null,
      directory: jobFiles(this.directory, name).directory,
    };
    if (end) return { ...job, ...end };
    if (id === undefined) return { ...job, status: "queued", state: UNSUBMITTED, reason: submitter.obstacle };
    if (outage) return { ...job, status: "unknown", state: "unknown", reason: outage };
    if (!listed.has(id)) return { ...job, status: "queued", state: "SUBMITTED" };
    const {
      phase = "unknown",
      state = "unknown",
      reason,
      stuck,
    } = listed.get(id) ?? { reason: "It has left the queue." };
    return { ...job, status: STATUS_OF_PHASE[phase], state, reason: stuck ? `${reason ?? state}: ${stuck}` : reason };
  }
}

/** A stage has ended only when all of its jobs have. */
function overall(jobs: readonly StageJobStatus[]): Status {
  const has = (wanted: Status): boolean => jobs.some(({ status }) => status === wanted);
  if (has("running")) return "running";
  if (has("unknown")) return "unknown";
  if (has("queued")) return has("completed") || has("failed") ? "running" : "queued";
  return has("failed") ? "failed" : has("cancelled") ? "cancelled" : "completed";
}
