import { Poller, type PollAnswer } from "../batch/poller.js";
import type { JobSelection, JobStatus } from "../batch/system.js";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { findEnds } from "./endings.js";
import {
  endWithoutRunning,
  isLive,
  StageJournal,
  type LiveStageJob,
  type StageJobEnd,
  type SubmissionClaim,
} from "./journal.js";
import type { PreparedStage } from "./prepare.js";
import { StageSubmitter } from "./submitter.js";

/** A query of this machine's own queue only reads a few files. */
const LOCAL_POLL_MS = { minimumMs: 25, maximumMs: 500 };
/** A new job can show a passing reason, so one must stay stuck this long before we give up on it. */
const STUCK_MS = 3000;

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
 * Moves a stage on by one step with each answer of the queue: it settles an open claim, records ends, repeats
 * cancellations and submits what waits. It polls, and so keeps the process alive, only while somebody waits.
 */
export class StageTracker {
  readonly journal: StageJournal;
  readonly submitter: StageSubmitter;
  /** What the queue last said. A live job that it no longer lists is `undefined`; one not yet asked about is absent. */
  readonly listed = new Map<string, JobStatus | undefined>();
  /** Why the last query failed, if it did. */
  outage?: string;
  readonly #stage: PreparedStage;
  readonly #poller: Poller;
  readonly #waiters = new Set<Waiter>();
  /** Since when each job has been out of the queue with no known end, or stuck. */
  readonly #troubledSince = new Map<string, number>();
  #question: Question = { jobs: [] };
  /** How many jobs had ended after the last step. */
  #endedJobs = 0;
  #lastJournalWork: Promise<unknown> = Promise.resolve();
  #lastStep: Promise<void> = Promise.resolve();

  constructor(stage: PreparedStage) {
    this.#stage = stage;
    this.journal = new StageJournal(stage.directory, stage.manifest);
    this.submitter = new StageSubmitter(stage, this.journal);
    const pace = stage.description.runsOnThisMachine ? LOCAL_POLL_MS : undefined;
    this.#poller = new Poller(stage.system, {
      selection: () => this.#nextQuestion(),
      minimumMs: stage.manifest.pollIntervalMs ?? pace?.minimumMs,
      maximumMs: pace?.maximumMs,
    });
    this.#poller.on("failure", (error) => this.#onQueryFailed(error));
    this.#poller.on("answer", (answer) => this.#onAnswer(answer));
  }

  /** Runs work that uses the journal, one piece at a time, with the journal up to date. */
  withJournal<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#lastJournalWork.then(() => this.journal.catchUp()).then(work);
    this.#lastJournalWork = result.catch(() => undefined); // the caller hears of it
    return result;
  }

  /** Makes one query, and the step that follows from it. A query that fails only sets `outage`. */
  async refresh(): Promise<void> {
    await this.withJournal(() => undefined);
    const answer = await this.#poller.poll().catch(() => undefined);
    if (answer) await this.#lastStep;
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
    const mayBePending = ({ id }: LiveStageJob): boolean =>
      !this.listed.has(id) || this.listed.get(id)?.phase === "pending";
    return maxPendingJobs - this.journal.jobs.filter(isLive).filter(mayBePending).length;
  }

  #nextQuestion(): JobSelection {
    const { claim } = this.journal;
    const jobs = this.journal.jobs.filter(isLive);
    this.#question = { jobs, claim };
    return { ids: jobs.map(({ id }) => id), tagPrefixes: claim ? [claim.tag] : [] };
  }

  #onAnswer(answer: PollAnswer): void {
    const question = this.#question;
    this.#lastStep = this.withJournal(() => this.#step(question, answer));
    this.#lastStep.then(
      () => this.#removeWaiters(({ isMet }) => isMet()).forEach(({ resolve }) => resolve()),
      (error: unknown) => this.#removeWaiters(() => true).forEach(({ reject }) => reject(error)),
    );
  }

  #onQueryFailed(error: Error): void {
    this.#noteOutage(error);
    for (const { reject } of this.#removeWaiters(({ failsInOutage }) => failsInOutage)) reject(error);
  }

  #removeWaiters(isChosen: (waiter: Waiter) => boolean): Waiter[] {
    const chosen = [...this.#waiters].filter(isChosen);
    for (const waiter of chosen) this.#waiters.delete(waiter);
    if (chosen.length > 0 && this.#waiters.size === 0) this.#poller.stop();
    return chosen;
  }

  async #step({ jobs, claim }: Question, answer: PollAnswer): Promise<void> {
    const { journal, submitter } = this;
    this.outage = undefined;
    if (claim && claim === journal.claim) await submitter.settle(claim, answer);

    const ends = await this.#reviewJobs(jobs.filter(isLive), answer);
    await journal.add(() => {
      const newEnds = ends.filter(({ job }) => !journal.jobs[job]?.end);
      return newEnds.length > 0 ? { type: "ended", jobs: newEnds } : undefined;
    });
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

  /** Cancels the jobs that should not be in the queue, and gives the ends that have become known. */
  async #reviewJobs(jobs: LiveStageJob[], answer: PollAnswer): Promise<(StageJobEnd & { job: number })[]> {
    const { manifest, system } = this.#stage;
    const patienceMs = Math.max(manifest.outputTimeoutMs, system.recordsLagMs ?? 0);
    const gone = [];
    const stuckEnds = [];
    const toCancel = [];
    for (const job of jobs) {
      const status = answer.jobs.get(job.id);
      this.listed.set(job.id, status);
      if (!status || status.phase === "ended") {
        const troubledMs = this.#noteTrouble(job.id, answer.askedAt);
        gone.push({ job, status, isOverdue: troubledMs >= patienceMs });
      } else if (job.isCancelled) {
        if (status.phase !== "ending") toCancel.push(job.id);
      } else if (status.stuck) {
        const troubledMs = this.#noteTrouble(job.id, answer.askedAt);
        if (troubledMs < STUCK_MS) continue;
        const reason = `It could never start (${status.reason ?? status.state}), so it was cancelled. ${status.stuck}`;
        stuckEnds.push({ job: job.index, ...endWithoutRunning("failed", status.state, reason) });
        toCancel.push(job.id);
      } else {
        this.#troubledSince.delete(job.id);
      }
    }
    const ends = await findEnds(this.#stage, gone);
    // A stuck job that could not be cancelled has not ended: the next step tries again.
    const areCancelled = await this.#tryCancel(toCancel);
    return areCancelled ? [...ends, ...stuckEnds] : ends;
  }

  /** Gives how long the job's trouble has lasted. */
  #noteTrouble(id: string, seenAt: number): number {
    const since = this.#troubledSince.get(id) ?? seenAt;
    this.#troubledSince.set(id, since);
    return seenAt - since;
  }

  async #tryCancel(ids: string[]): Promise<boolean> {
    try {
      if (ids.length > 0) await this.#stage.system.cancel(ids);
      return true;
    } catch (error) {
      this.#noteOutage(error);
      return false;
    }
  }

  #noteOutage(error: unknown): void {
    if (!this.outage) {
      notify(`Stage ${this.#stage.manifest.name} gets no answer, and will ask again: ${messageOf(error)}`);
    }
    this.outage = messageOf(error);
  }
}
