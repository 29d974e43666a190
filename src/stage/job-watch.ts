// One live job of a stage: what we believe of it, and what its own files show. Those outweigh the queue.
import { JobBelief, LISTING_GRACE_MS, SAME_JOB_WITHIN_MS, type EndSign } from "../batch/job-belief.js";
import { readIfPresent } from "../host/files.js";
import type { LiveStageJob } from "./journal.js";
import { jobFiles, type StageJobFiles } from "./manifest.js";

/** What a job's script records when the batch system stops it, which it also does to requeue it. */
const TERMINATED = 143;
/** Twice the interval of the heartbeat in templates/stage.sh.eta. */
const BEATS_WITHIN_MS = 20_000;

export class JobWatch {
  readonly job: LiveStageJob;
  readonly belief: JobBelief;
  /** What its script has recorded, as of the last look at its files. */
  exitCode?: number;
  hasStarted = false;
  /** When the query began after which its files were last read. */
  lookedAt = 0;
  /** Whether the batch system has accepted this process's cancellation of it. */
  isCancelAccepted = false;
  /** How long ago it was submitted. That is looked up when the queue first fails to show it. */
  #ageMs?: number;
  readonly #files: StageJobFiles;
  #heartbeat?: string;
  /** Whether the heartbeat has been seen to change: ever, and at the last look. */
  #hasBeaten = false;
  #hasJustBeaten = false;
  #hadExitCodeBefore = false;

  constructor(stageDirectory: string, job: LiveStageJob) {
    this.job = job;
    // A stage asks only about jobs whose acceptance is in its journal.
    this.belief = new JobBelief({ id: job.id, tag: job.tag, sentAt: job.submittedAt, acceptedAt: -Infinity });
    this.#files = jobFiles(stageDirectory, job.name);
  }

  /** Whether the latest query showed it, and not as ended. */
  get isInQueue(): boolean {
    return !this.belief.isOutOfSight && !this.belief.hasQueueEndedIt;
  }

  /** Whether its heartbeat shows that it runs. */
  get isBeating(): boolean {
    return this.exitCode === undefined && this.#hasBeaten && this.belief.goneForMs < BEATS_WITHIN_MS;
  }

  get needsAge(): boolean {
    return this.#ageMs === undefined && !this.belief.wasListed;
  }

  /** Whether its script has come to its end, so that the job will not run again. */
  get hasFinished(): boolean {
    return this.exitCode !== undefined && this.exitCode !== TERMINATED;
  }

  /** Whether it has finished, while the queue's row for it is stale or is that of a later job with its id. */
  get hasOutlivedItsListing(): boolean {
    const { status, isListedWithTag } = this.belief;
    if (!this.hasFinished || status?.phase === "ending") return false;
    if (!isListedWithTag) return true;
    // The queue gets until the next look to report the end itself. A site may requeue a job that has failed.
    return this.#hadExitCodeBefore && (this.exitCode === 0 || status?.phase === "running");
  }

  /** For a job that is out of sight: whether it could be in the queue, and its id is still sure to be its own. */
  get mayNeedCancelling(): boolean {
    const { wasListed, hasQueueEndedIt } = this.belief;
    const isIdFresh = wasListed || (this.#ageMs ?? 0) < SAME_JOB_WITHIN_MS;
    return isIdFresh && !hasQueueEndedIt && !this.hasFinished && !this.isCancelAccepted;
  }

  setAge(ageMs: number): void {
    this.#ageMs = ageMs;
    if (ageMs >= LISTING_GRACE_MS) this.belief.onGraceOver();
  }

  /** Reads its files, after a query that began at `askedAt`. */
  async look(askedAt: number): Promise<void> {
    const text = (await readIfPresent(this.#files.exitCode))?.trim() ?? "";
    this.#hadExitCodeBefore = this.exitCode !== undefined;
    this.exitCode = /^\d+$/.test(text) ? Number(text) : undefined;
    this.lookedAt = askedAt;
    this.#hasJustBeaten = false;
    if (this.exitCode !== undefined) {
      this.hasStarted = true;
    } else if (this.isInQueue) {
      this.#heartbeat = undefined;
    } else {
      await this.#lookForLife();
    }
  }

  /** `isRecorded` says whether the batch system's records, or its lines in the log, show an end. */
  endSign({ isRecorded }: { isRecorded: boolean }): EndSign {
    if (this.hasFinished || (this.job.isCancelled && !this.mayNeedCancelling)) return "certain";
    if (this.#hasJustBeaten) return "none";
    if (isRecorded || this.exitCode === TERMINATED) return this.hasStarted ? "likely" : "possible";
    // A silent job may only be suspended, or cut off from the file system. That is risked only if nothing else can tell.
    const hasQueueEverAnswered = this.belief.wasListed || this.belief.isAbsent;
    return this.#heartbeat !== undefined && !hasQueueEverAnswered ? "possible" : "none";
  }

  /** The heartbeat is a count, and not a time, since the node's clock need not agree with ours. */
  async #lookForLife(): Promise<void> {
    this.hasStarted ||= (await readIfPresent(this.#files.id)) !== undefined;
    if (!this.hasStarted) return;
    const heartbeat = await readIfPresent(this.#files.heartbeat);
    if (heartbeat === this.#heartbeat) return;
    // The first that is seen may be an old one. It shows only that the job had started.
    this.#hasJustBeaten = this.#heartbeat !== undefined;
    this.#hasBeaten ||= this.#hasJustBeaten;
    this.#heartbeat = heartbeat;
    this.belief.onSignOfLife();
  }
}
