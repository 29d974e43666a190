// Cancels a stage's jobs first, and records that afterwards, so that a journal that cannot be used keeps no job alive.
import { cancelOwnJobs, howToCancel, type CancellationReport } from "../batch/cancellation.js";
import type { OwnJob } from "../batch/own-job.js";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { settlesWithin } from "../common/timer.js";
import { awaitsSubmission, isLive, type LiveStageJob, type StageJobRecord } from "./journal.js";
import { jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";
import type { StageTracker } from "./tracker.js";

/** The record waits no longer than this for the batch system, since other processes submit jobs until they see it. */
const HEAD_START_MS = 1000;

export class StageCanceller {
  readonly #stage: PreparedStage;
  readonly #tracker: StageTracker;
  /** The jobs that count as cancelled in this process alone, because the journal could not be written. */
  readonly #unrecorded = new Set<StageJobRecord>();

  constructor(stage: PreparedStage, tracker: StageTracker) {
    this.#stage = stage;
    this.#tracker = tracker;
  }

  /** Rejects only if one of the jobs may remain. */
  async cancel(chosen: StageJobRecord[]): Promise<void> {
    const tracker = this.#tracker;
    const reports: CancellationReport[] = [];
    const triedIds = new Set<string>();
    const cancelKnownJobs = async (): Promise<void> => {
      const jobs = chosen.filter(isLive).filter(({ id }) => !triedIds.has(id));
      for (const { id } of jobs) triedIds.add(id);
      if (jobs.length > 0) reports.push(await this.#cancelInQueue(jobs.map((job) => this.#asOwnJob(job))));
    };

    /** Why the journal may lack the ids of some jobs. */
    let obstacle: unknown;
    let isJournalRead = false;
    try {
      await tracker.withJournal(async () => {
        isJournalRead = true;
        const cancelling = cancelKnownJobs();
        await settlesWithin(HEAD_START_MS, cancelling);
        await this.#record(chosen).finally(() => cancelling);
      });
      tracker.expectChange();
      obstacle = await this.#awaitSubmissions(chosen);
    } catch (error) {
      obstacle = error;
      this.#cancelInMemory(chosen, error);
    }
    await cancelKnownJobs();

    let areAllFound = isJournalRead && !chosen.some(awaitsSubmission);
    if (!areAllFound) {
      // This process may know what the journal does not. The stage's tag finds the rest, if all of its jobs are to go.
      const claimed = chosen.filter(awaitsSubmission);
      const accepted = claimed.flatMap(({ index }) => tracker.submitter.lastAccepted.get(index) ?? []);
      const sparesOthers = chosen.length < tracker.journal.jobs.length;
      const report = await this.#cancelInQueue(accepted, { sparesOthers });
      reports.push(report);
      const wasQueueSearched = !sparesOthers && report.queryFailure === undefined;
      areAllFound = wasQueueSearched || (isJournalRead && accepted.length === claimed.length);
    }

    const remaining = reports.flatMap((report) => report.remaining);
    const failure = reports.find((report) => report.remaining.length > 0)?.failure;
    if (remaining.length > 0 || !areAllFound) throw this.#jobsRemain(failure ?? obstacle, remaining);
  }

  async #record(chosen: StageJobRecord[]): Promise<void> {
    await this.#tracker.journal.add(() => {
      const jobs = chosen.filter((job) => (!job.end && !job.isCancelled) || this.#unrecorded.has(job));
      return jobs.length > 0 ? { type: "cancelled", jobs: jobs.map(({ index }) => index) } : undefined;
    });
    for (const job of chosen) this.#unrecorded.delete(job);
  }

  #cancelInMemory(chosen: StageJobRecord[], cause: unknown): void {
    const jobs = chosen.filter(({ end, isCancelled }) => !end && !isCancelled);
    for (const job of jobs) this.#unrecorded.add(job);
    this.#tracker.journal.markCancelled(jobs, Date.now());
    notify(
      `Stage ${this.#stage.manifest.name} cannot record that jobs are cancelled. Until a later \`cancel\` does, ` +
        `another process that opens it would submit those that never were. ${messageOf(cause)}`,
    );
  }

  /** A job whose submission is under way has no id yet. Gives what went wrong, if anything. */
  async #awaitSubmissions(chosen: StageJobRecord[]): Promise<unknown> {
    try {
      await this.#tracker.waitUntil(() => !chosen.some(awaitsSubmission), { failsInOutage: true });
      return undefined;
    } catch (error) {
      return error;
    }
  }

  #asOwnJob({ id, name, queueName, submittedAt = 0 }: LiveStageJob): OwnJob {
    return { id, name: queueName, script: jobFiles(this.#stage.directory, name).script, knownAt: submittedAt };
  }

  #cancelInQueue(jobs: OwnJob[], { sparesOthers = true } = {}): Promise<CancellationReport> {
    const { system, manifest } = this.#stage;
    return cancelOwnJobs(system, { tagPrefix: manifest.tagPrefix, jobs, sparesOthers, trustsNewIds: true, notify });
  }

  #jobsRemain(cause: unknown, jobIds: string[]): BatchpoolError {
    const { system, manifest } = this.#stage;
    const advice = jobIds.length > 0 ? howToCancel(system, jobIds) : "Call `cancel` again.";
    const message = `Jobs of stage ${manifest.name} may remain. ${messageOf(cause)}\n${advice}`;
    return new BatchpoolError("COMMAND_FAILED", message, { cause, details: { jobIds } });
  }
}
