import { NEVER_ANSWERED, Poller } from "../batch/poller.js";
import type { JobSelection } from "../batch/system.js";
import { messageOf, show } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { JobReview, type QueryResult } from "./job-review.js";
import { isLive, StageJournal, type LiveStageJob, type SubmissionClaim } from "./journal.js";
import type { PreparedStage } from "./prepare.js";
import { StageSubmitter } from "./submitter.js";

/** A query of this machine's own queue only reads a few files. */
const LOCAL_POLL_MS = { minimumMs: 25, maximumMs: 500 };

/** What a query asked about. */
interface Question {
  jobs: LiveStageJob[];
  claim?: SubmissionClaim;
}

interface Waiter {
  isMet: () => boolean;
  failsInOutage: boolean;
  resolve: () => void;
  reject: (error: unknown) => void;
}

/**
 * Moves a stage on by one step with each query, also one that fails: it settles an open claim, records ends, repeats
 * cancellations and submits what waits. It polls, and so keeps the process alive, only while somebody waits.
 */
export class StageTracker {
  readonly journal: StageJournal;
  readonly submitter: StageSubmitter;
  readonly jobs: JobReview;
  /** Why the last query failed, if it did. */
  outage?: string;
  readonly #stage: PreparedStage;
  readonly #poller: Poller;
  readonly #waiters = new Set<Waiter>();
  #question: Question = { jobs: [] };
  /** How many jobs had ended after the last step. */
  #endedJobs = 0;
  #lastJournalWork: Promise<unknown> = Promise.resolve();
  #lastStep: Promise<void> = Promise.resolve();

  constructor(stage: PreparedStage) {
    this.#stage = stage;
    this.journal = new StageJournal(stage.directory, stage.manifest);
    this.submitter = new StageSubmitter(stage, this.journal);
    this.jobs = new JobReview(stage, this.journal, (ids) => this.#tryCancel(ids));
    const pace = stage.description.runsOnThisMachine ? LOCAL_POLL_MS : undefined;
    this.#poller = new Poller(stage.system, {
      selection: () => this.#nextQuestion(),
      minimumMs: stage.manifest.pollIntervalMs ?? pace?.minimumMs,
      maximumMs: pace?.maximumMs,
    });
    this.#poller.on("failure", (error, askedAt) => this.#onQueryFailed(error, askedAt));
    this.#poller.on("answer", (answer) => this.#startStep(answer));
  }

  /** Runs work that uses the journal, one piece at a time, with the journal up to date. */
  withJournal<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#lastJournalWork.then(() => this.journal.catchUp()).then(work);
    this.#lastJournalWork = result.catch(() => undefined); // the caller hears of it
    return result;
  }

  /** Makes one query, and the step that follows from it. A query that fails sets `outage`. */
  async refresh(): Promise<void> {
    await this.withJournal(() => undefined);
    await this.#poller.poll().catch(() => undefined);
    await this.#lastStep;
    await this.withJournal(() => undefined);
  }

  /** Polls until `isMet` holds after a step. Rejects if a step fails. */
  async waitUntil(isMet: () => boolean, { failsInOutage = false } = {}): Promise<void> {
    if (await this.withJournal(isMet)) return;
    await new Promise<void>((resolve, reject) => {
      this.#waiters.add({ isMet, failsInOutage, resolve, reject });
      this.expectChange();
    });
  }

  /** Brings the next query forward, if there is to be one. */
  expectChange(): void {
    if (this.#waiters.size > 0) this.#poller.pollSoon();
  }

  /** How many more jobs `maxPendingJobs` allows. */
  room(): number {
    const { maxPendingJobs = Infinity } = this.#stage.manifest;
    const mayBePending = (job: LiveStageJob): boolean => {
      const watch = this.jobs.watchOf(job);
      return watch?.isInQueue ? watch.belief.status?.phase === "pending" : !watch?.hasStarted;
    };
    return maxPendingJobs - this.journal.jobs.filter(isLive).filter(mayBePending).length;
  }

  #nextQuestion(): JobSelection {
    const { claim } = this.journal;
    const jobs = this.journal.jobs.filter(isLive);
    this.#question = { jobs, claim };
    return { ids: jobs.map(({ id }) => id), tagPrefixes: claim ? [claim.tag] : [] };
  }

  #startStep(result: QueryResult): void {
    const question = this.#question;
    this.#lastStep = this.withJournal(() => this.#step(question, result));
    this.#lastStep.then(
      () => this.#removeWaiters(({ isMet }) => isMet()).forEach(({ resolve }) => resolve()),
      (error: unknown) => this.#removeWaiters(() => true).forEach(({ reject }) => reject(error)),
    );
  }

  #onQueryFailed(error: Error, askedAt: number): void {
    const outlook = this.#poller.hasAnswered ? "" : ` ${NEVER_ANSWERED} The jobs' own files will tell when they end.`;
    this.#noteOutage(error, `gets no answer from the batch system, and will ask again.${outlook}`);
    this.#startStep({ askedAt });
    for (const { reject } of this.#removeWaiters(({ failsInOutage }) => failsInOutage)) reject(error);
  }

  #removeWaiters(isChosen: (waiter: Waiter) => boolean): Waiter[] {
    const chosen = [...this.#waiters].filter(isChosen);
    for (const waiter of chosen) this.#waiters.delete(waiter);
    if (chosen.length > 0 && this.#waiters.size === 0) this.#poller.stop();
    return chosen;
  }

  async #step({ jobs, claim }: Question, result: QueryResult): Promise<void> {
    const { journal, submitter } = this;
    if (result.jobs) this.outage = undefined;
    if (claim && claim === journal.claim) await submitter.settle(claim, result);

    const ends = await this.jobs.review(jobs.filter(isLive), result);
    await journal.add(() => {
      const newEnds = ends.filter(({ job }) => !journal.jobs[job]?.end);
      return newEnds.length > 0 ? { type: "ended", jobs: newEnds } : undefined;
    });
    const isUnlisted = (job: LiveStageJob): boolean => this.jobs.watchOf(job)?.belief.wasMissedAtFirst ?? false;
    if (jobs.filter(isLive).some(isUnlisted)) submitter.onQueueLags();
    // Another process may have been the one to record an end.
    const endedJobs = journal.jobs.filter(({ end }) => end).length;
    if (endedJobs > this.#endedJobs) submitter.onRoom();
    this.#endedJobs = endedJobs;

    // A final refusal has ended its job, whose result will tell. The other jobs go on.
    let refusal;
    do {
      refusal = await submitter.submit(this.room());
    } while (refusal && refusal.retryAt === undefined);
    if (refusal || submitter.needsQuery) this.expectChange();
  }

  async #tryCancel(ids: string[]): Promise<boolean> {
    try {
      await this.#stage.system.cancel(ids);
      return true;
    } catch (error) {
      this.#noteOutage(error, `could not cancel ${show(ids)}.`);
      return false;
    }
  }

  #noteOutage(error: unknown, problem: string): void {
    if (!this.outage) notify(`Stage ${this.#stage.manifest.name} ${problem} ${messageOf(error)}`);
    this.outage = messageOf(error);
  }
}
