import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { OwnJob } from "../batch/own-job.js";
import { renderScript } from "../batch/script.js";
import { finalError, SHUT_LIMIT_ADVICE, SubmitPacer, type SentSubmission } from "../batch/submit-pacer.js";
import type { FailedSubmitResult, SubmitFailure, SubmitResult } from "../batch/system.js";
import { cannotLookUp } from "../batch/tags.js";
import { BatchpoolError } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { readIfPresent, replaceFile } from "../host/files.js";
import { isRunning, thisProcess } from "../host/process-identity.js";
import type { QueryResult } from "./job-review.js";
import {
  awaitsSubmission,
  isLive,
  endWithoutRunning,
  UNSUBMITTED,
  type NewJournalEntry,
  type StageJournal,
  type SubmissionClaim,
} from "./journal.js";
import { arrayDirectory, jobFiles, writeManifest } from "./manifest.js";
import { requestShapeOf, type PreparedStage } from "./prepare.js";

/** A claim counts as abandoned, whatever its process does, once it is this old and has outlasted so many commands. */
const ABANDONED_AFTER_MS = 180_000;
const ABANDONED_AFTER_COMMAND_TIMEOUTS = 3;

/** The batch system has refused a job. */
export interface StageRefusal {
  error: BatchpoolError;
  /** When the job may be tried again. Absent if the refusal is final, and has ended the job. */
  retryAt?: number;
}

/** Submits a stage's jobs in order, one command at a time, as fast as its `SubmitPacer` allows. */
export class StageSubmitter {
  /** Why jobs are being held back. */
  holdReason?: string;
  /** The jobs of the latest accepted submission, by their places in the manifest. The journal may have failed to take them. */
  lastAccepted = new Map<number, OwnJob>();
  readonly #stage: PreparedStage;
  readonly #journal: StageJournal;
  readonly #pacer: SubmitPacer;
  /** For each job, what it asks for. Jobs that ask for the same can share an array. Empty if there are no arrays. */
  readonly #shapes: string[];
  readonly #reportedFailures = new Set<SubmitFailure>();
  /** Every job before this index is submitted or has ended. */
  #cursor = 0;
  #isFirstSubmission = true;
  /** The open claim of another process, and when a query for it first began. */
  #watchedClaim?: { tag: string; since: number };

  constructor(stage: PreparedStage, journal: StageJournal) {
    this.#stage = stage;
    this.#journal = journal;
    this.#pacer = new SubmitPacer({ stuckJobs: stage.manifest.stuckJobs });
    this.#shapes = stage.manifest.arrays ? journal.jobs.map(requestShapeOf) : [];
  }

  /** Whether no job is left to submit. */
  get isDone(): boolean {
    return this.#firstWaitingIndex() === undefined;
  }

  /** Whether only the queue can tell what became of a submission. */
  get needsQuery(): boolean {
    return this.#pacer.unconfirmed.size > 0;
  }

  /** A job has ended, so a site's limit has room again. */
  onRoom(): void {
    this.#pacer.onRoom();
  }

  onQueueLags(): void {
    this.#pacer.onQueueLags();
  }

  /** Submits up to `room` jobs. Stops early when the pace demands it, and at a job's refusal, which it gives. */
  async submit(room: number): Promise<StageRefusal | undefined> {
    for (const tag of this.#pacer.unconfirmed.keys()) {
      if (tag !== this.#journal.claim?.tag) this.#pacer.onSettledElsewhere(tag);
    }
    let roomLeft = room;
    while (this.#pacer.maySubmit(Date.now())) {
      const claim = await this.#journal.add(() => this.#nextClaim(roomLeft));
      if (!claim) break;
      this.#learnFromEarlierProcesses();
      const result = this.#countingOwnJobs(await this.#send(claim));
      if (result.status === "accepted") {
        const asOwnJob = (id: string): OwnJob => ({ id, name: result.name, knownAt: Date.now() });
        this.lastAccepted = new Map(result.ids.map((id, position) => [claim.jobs[position]!, asOwnJob(id)]));
      }
      this.#saveSystem();
      const refusal = await this.#onReply(claim, result);
      if (refusal) return refusal;
      if (result.status === "accepted") roomLeft -= claim.jobs.length;
    }
    return undefined;
  }

  /** Closes an open claim, of this process or another, if a query for its tag shows what became of it. */
  async settle(claim: SubmissionClaim, query: QueryResult): Promise<void> {
    const { askedAt } = query;
    const ids = await this.#findIds(claim, query);
    const isFound = !ids.includes(null);
    // After a failed query, the jobs' own files can show that they were queued, but nothing can show that they were not.
    if (!isFound && !query.jobs) return;
    if (!isFound && !this.#pacer.unconfirmed.has(claim.tag)) {
      // The claim's process may be in the middle of submitting.
      if (!(await this.#isAbandoned(claim, askedAt))) return;
      const { manifest, system } = this.#stage;
      const isUntraceable = manifest.jobTag === "none" && system.needsTag === true && !ids.some(Boolean);
      const error = abandonedSubmission(claim, isUntraceable);
      await this.#onReply(claim, { status: "uncertain", error, isUntraceable });
    }
    if (this.#pacer.unconfirmed.has(claim.tag)) {
      // `giveUp` is taken as `retry`, because only the batch system's own refusal fails a stage's job.
      const verdict = this.#pacer.onQuery(claim.tag, { isFound, askedAt }, Date.now());
      if (verdict === "unconfirmed") return;
      if (verdict === "queued") this.holdReason = undefined;
    }
    await this.#close(claim, ids.some(Boolean) ? { type: "submitted", ids } : { type: "withdrawn" });
  }

  #firstWaitingIndex(): number | undefined {
    const { jobs } = this.#journal;
    for (; this.#cursor < jobs.length; this.#cursor++) {
      if (awaitsSubmission(jobs[this.#cursor]!)) return this.#cursor;
    }
    return undefined;
  }

  /** Claims the first job that waits and, for an array, the later ones that ask for the same. */
  #nextClaim(room: number): Omit<SubmissionClaim, "at"> | undefined {
    const { jobs, claim, length } = this.#journal;
    const { arrays, tagPrefix } = this.#stage.manifest;
    const first = this.#firstWaitingIndex();
    if (claim || room < 1 || first === undefined) return undefined;
    const size = arrays ? Math.min(room, this.#pacer.largestArray) : 1;
    const chosen = [];
    for (let index = first; index < jobs.length && chosen.length < size; index++) {
      if (awaitsSubmission(jobs[index]!) && this.#shapes[index] === this.#shapes[first]) chosen.push(index);
    }
    return { type: "submitting", jobs: chosen, tag: `${tagPrefix}${length + 1}`, ...thisProcess() };
  }

  #learnFromEarlierProcesses(): void {
    if (!this.#isFirstSubmission) return;
    this.#isFirstSubmission = false;
    if (this.#journal.jobs.some(({ id }) => id !== undefined)) this.#pacer.onAcceptedElsewhere();
  }

  async #send(claim: SubmissionClaim): Promise<SubmitResult> {
    const { directory, manifest, system } = this.#stage;
    const { tag } = claim;
    const { jobTag } = manifest;
    const jobs = this.#journal.jobsAt(claim.jobs);
    const first = jobs[0]!;
    if (jobs.length === 1) return system.submit({ scriptPath: jobFiles(directory, first.name).script, tag, jobTag });

    const arrays = arrayDirectory(directory);
    const request = { ...first.request, array: true, log: { beforeId: `${arrays}/`, afterId: ".log" } };
    const data = {
      arrayIndex: system.syntax.arrayIndex,
      directories: jobs.map(({ name }) => jobFiles(directory, name).directory),
    };
    const { text } = renderScript("stage-array", system, request, manifest.arrays ?? {}, data);
    const scriptPath = join(arrays, `${tag}.sh`);
    await mkdir(arrays, { recursive: true });
    replaceFile(scriptPath, text, 0o755);
    return system.submit({ scriptPath, tag, jobTag, arraySize: jobs.length });
  }

  /** An adapter can learn from a submission where its jobs are, and the next process must know too. */
  #saveSystem(): void {
    const { directory, manifest, system } = this.#stage;
    if (JSON.stringify(system) === JSON.stringify(manifest.system)) return;
    manifest.system = system.toJSON();
    writeManifest(directory, manifest);
  }

  async #onReply(claim: SubmissionClaim, result: SubmitResult): Promise<StageRefusal | undefined> {
    const submission: SentSubmission = { tag: claim.tag, count: claim.jobs.length, sentAt: claim.at };
    const verdict = this.#pacer.onReply(submission, result, Date.now());
    if (result.status === "accepted") {
      await this.#onAccepted(claim, result.ids, result.name);
      return undefined;
    }
    const { status, error } = result;
    if (verdict === "unconfirmed") {
      this.#holdBack(status, error);
      return undefined;
    }
    if (verdict === "giveUp") {
      return { error: await this.#giveUp(claim, result) };
    }
    await this.#close(claim, { type: "withdrawn" });
    // A smaller array is tried at once.
    if (submission.count > 1) return undefined;
    this.#holdBack(status, error);
    const mayBecomeFinal = status === "refused" || this.#pacer.isLimitShut;
    return mayBecomeFinal ? { error, retryAt: this.#pacer.pausedUntil } : undefined;
  }

  /** Fails the claim's jobs, and gives their error. */
  async #giveUp(claim: SubmissionClaim, result: FailedSubmitResult): Promise<BatchpoolError> {
    const error = finalError(result);
    const end = endWithoutRunning("failed", UNSUBMITTED, error.message);
    let failed = this.#journal.jobsAt(claim.jobs);
    if (result.status === "limited") {
      // Every job that asks for the same would wait as long for the same answer.
      const shapes = new Set(failed.map(requestShapeOf));
      failed = this.#journal.jobs.filter((job) => awaitsSubmission(job) && shapes.has(requestShapeOf(job)));
    }
    await this.#close(claim, { type: "ended", jobs: failed.map(({ index }) => ({ job: index, ...end })) });
    this.#pacer.restart(); // for the other jobs
    this.holdReason = undefined;
    return error;
  }

  /** A queue that lags may not show this stage's own jobs. */
  #countingOwnJobs(result: SubmitResult): SubmitResult {
    const hasUnlistedJobs = result.status === "limited" && result.isQueueEmpty && this.#journal.jobs.some(isLive);
    return hasUnlistedJobs ? { ...result, isQueueEmpty: false } : result;
  }

  async #onAccepted(claim: SubmissionClaim, ids: string[], name: string | undefined): Promise<void> {
    this.holdReason = undefined;
    await this.#close(claim, { type: "submitted", ids, name });
    // If this process was suspended for long, another has withdrawn the claim, and the jobs must not run twice.
    const jobs = this.#journal.jobsAt(claim.jobs);
    const duplicates = ids.filter((id, position) => jobs[position]?.id !== id);
    if (duplicates.length > 0) await this.#stage.system.cancel(duplicates);
  }

  /** Does nothing if another process has closed the claim. */
  async #close({ tag }: SubmissionClaim, entry: NewJournalEntry): Promise<void> {
    await this.#journal.add(() => (this.#journal.claim?.tag === tag ? entry : undefined));
  }

  /** The id of each of a claim's jobs, from the queue or from the file that a job writes as it starts. */
  async #findIds(claim: SubmissionClaim, { jobs }: QueryResult): Promise<(string | null)[]> {
    const listed = [...(jobs?.values() ?? [])].filter(({ tag }) => tag === claim.tag);
    const idOfElement = new Map(listed.map(({ arrayIndex = 1, id }) => [arrayIndex, id]));
    const ids = [];
    for (const [position, { name }] of this.#journal.jobsAt(claim.jobs).entries()) {
      const id = idOfElement.get(position + 1) ?? (await readIfPresent(jobFiles(this.#stage.directory, name).id));
      ids.push(id?.trim() ?? null);
    }
    return ids;
  }

  /** Whether the claim's process will never close it. One that cannot be seen from here gets its full time. */
  async #isAbandoned({ tag, host, boot, pid, started }: SubmissionClaim, askedAt: number): Promise<boolean> {
    const isIdentified = boot !== undefined && started !== undefined;
    if (isIdentified && isRunning({ host, boot, pid, started }) === false) return true;
    const { commandTimeoutMs = 0 } = this.#stage.manifest.system.settings;
    // The claim's own time is by the clock of its host, so its age is told by its file, or by watching it.
    if (this.#watchedClaim?.tag !== tag) this.#watchedClaim = { tag, since: askedAt };
    const watchedMs = askedAt - this.#watchedClaim.since;
    const [fileAgeMs = 0] = await this.#journal.agesOf([this.#journal.claimEntry]);
    return (
      Math.max(watchedMs, fileAgeMs) > Math.max(ABANDONED_AFTER_MS, ABANDONED_AFTER_COMMAND_TIMEOUTS * commandTimeoutMs)
    );
  }

  /** Each kind of failure is reported once. */
  #holdBack(failure: SubmitFailure, error: BatchpoolError): void {
    const { manifest, description } = this.#stage;
    this.holdReason = error.message;
    // Waiting for this machine's cores is the usual course of a local stage.
    const isUsual = failure === "limited" && description.runsOnThisMachine;
    if (isUsual || this.#reportedFailures.has(failure)) return;
    this.#reportedFailures.add(failure);
    const advice = this.#pacer.isLimitShut ? ` ${SHUT_LIMIT_ADVICE}` : "";
    notify(`Stage ${manifest.name} will try again.${advice} ${error.message}`);
  }
}

function abandonedSubmission({ host, pid }: SubmissionClaim, isUntraceable: boolean): BatchpoolError {
  const problem = `Process ${pid} on ${host} began a submission and did not finish it`;
  const message = isUntraceable ? `${problem}. ${cannotLookUp()}` : `${problem}, so the queue is asked first.`;
  return new BatchpoolError("SUBMIT_FAILED", message);
}
