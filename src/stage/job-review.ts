// Decides, after each query, which of a stage's jobs have ended and which must be cancelled.
import type { QueueAnswer } from "../batch/job-belief.js";
import { mayNotStart, OR_WAIT } from "../batch/outcome.js";
import { notify } from "../common/notify.js";
import { endOf, findOutcomes, NO_OUTCOME } from "./endings.js";
import { JobWatch } from "./job-watch.js";
import { endWithoutRunning, type LiveStageJob, type StageJobEnd, type StageJournal } from "./journal.js";
import type { PreparedStage } from "./prepare.js";

/** A stage cancels a stuck job, which cannot be undone, so the reason must have lasted this long. */
const STUCK_MS = 3000;
/** The files of jobs that the queue lists are read only this often, and for no more jobs than this at a time. */
const LOOK_EVERY_MS = 10_000;
const LOOKS_AT_ONCE = 200;

const NEVER_SEEN =
  "It has not started, and neither the queue nor the batch system's records show it. It may have been cancelled. " +
  "If not, check that the status command shows jobs that are sent to this `queue`.";

/** A query that failed has no `jobs`. */
export type QueryResult = Partial<QueueAnswer> & { askedAt: number };

export type JobEndEntry = StageJobEnd & { job: number };

/** What is to be done about one job. */
interface Finding {
  watch: JobWatch;
  end?: StageJobEnd;
  /** With `first`, the job has ended only if the cancellation succeeds. */
  cancel?: "too" | "first";
}

export class JobReview {
  readonly #stage: PreparedStage;
  readonly #journal: StageJournal;
  readonly #cancel: (ids: string[]) => Promise<boolean>;
  /** By the jobs' places in the manifest. */
  readonly #watches = new Map<number, JobWatch>();
  readonly #reportedReasons = new Set<string | undefined>();

  /** `cancel` gives whether it succeeded. */
  constructor(stage: PreparedStage, journal: StageJournal, cancel: (ids: string[]) => Promise<boolean>) {
    this.#stage = stage;
    this.#journal = journal;
    this.#cancel = cancel;
  }

  /** Absent until a query has asked about the job. */
  watchOf({ index }: { index: number }): JobWatch | undefined {
    return this.#watches.get(index);
  }

  /** Cancels the jobs that should not be in the queue, and gives the ends that have become known. */
  async review(jobs: LiveStageJob[], result: QueryResult): Promise<JobEndEntry[]> {
    const watches = jobs.map((job) => this.#update(job, result));
    const inQueue = watches.filter((watch) => watch.isInQueue);
    const gone = watches.filter((watch) => !watch.isInQueue);
    const due = inQueue.filter(({ lookedAt }) => result.askedAt - lookedAt >= LOOK_EVERY_MS);
    const longestDue = due.sort((a, b) => a.lookedAt - b.lookedAt).slice(0, LOOKS_AT_ONCE);
    for (const watch of [...gone, ...longestDue]) await watch.look(result.askedAt);

    const findings = [...inQueue.map((watch) => this.#reviewListed(watch)), ...(await this.#reviewGone(gone))];
    const toCancel = findings.filter(({ cancel }) => cancel).map(({ watch }) => watch);
    const areCancelled = toCancel.length === 0 || (await this.#cancel(toCancel.map(({ job }) => job.id)));
    for (const watch of toCancel) watch.isCancelAccepted ||= areCancelled;
    return findings.flatMap(({ watch, end, cancel }) =>
      end && (areCancelled || cancel !== "first") ? [{ job: watch.job.index, ...end }] : [],
    );
  }

  #update(job: LiveStageJob, { jobs, askedAt }: QueryResult): JobWatch {
    const watch = this.#watches.get(job.index) ?? new JobWatch(this.#stage.directory, job);
    this.#watches.set(job.index, watch);
    if (jobs) watch.belief.onAnswer({ jobs, askedAt }, Date.now());
    else watch.belief.onFailedQuery(askedAt);
    return watch;
  }

  #reviewListed(watch: JobWatch): Finding {
    const { job, belief } = watch;
    const { status } = belief;
    if (watch.hasOutlivedItsListing) return { watch, end: endOf(NO_OUTCOME, watch.exitCode, job.isCancelled) };
    if (job.isCancelled) return { watch, cancel: status?.phase === "ending" ? undefined : "too" };
    if (!status?.stuck || belief.stuckForMs < STUCK_MS) return { watch };

    const { name, stuckJobs } = this.#stage.manifest;
    if (belief.cannotStart && stuckJobs !== "wait") {
      const why = `It could never start (${status.reason ?? status.state}), so it was cancelled.`;
      const end = endWithoutRunning("failed", status.state, `${why} ${status.stuck} ${OR_WAIT}`);
      return { watch, end, cancel: "first" };
    }
    if (!this.#reportedReasons.has(status.stuck)) notify(`Stage ${name}: ${mayNotStart(status, stuckJobs)}`);
    this.#reportedReasons.add(status.stuck);
    return { watch };
  }

  /** For the jobs that are reported as ended, or are out of sight. */
  async #reviewGone(watches: JobWatch[]): Promise<Finding[]> {
    const { manifest, system } = this.#stage;
    await this.#lookUpAges(watches.filter((watch) => watch.needsAge && !watch.hasFinished));
    // The records are asked only about jobs whose fate they can decide.
    const mayHaveEnded = watches.filter((watch) => watch.belief.judge(watch.endSign({ isRecorded: true })) !== "live");
    const outcomes = await findOutcomes(this.#stage, mayHaveEnded);
    const patienceMs = Math.max(manifest.outputTimeoutMs, system.recordsLagMs ?? 0);

    return watches.map((watch): Finding => {
      const { job, belief, exitCode, mayNeedCancelling } = watch;
      const outcome = outcomes.get(watch) ?? NO_OUTCOME;
      const isRecorded = outcome.result !== "unknown";
      const verdict = belief.judge(watch.endSign({ isRecorded }));
      // Its files and its record can both come late.
      const isEndClear = isRecorded || exitCode !== undefined || job.isCancelled || belief.goneForMs >= patienceMs;
      if (verdict === "live" || !isEndClear) {
        return { watch, cancel: job.isCancelled && mayNeedCancelling ? "too" : undefined };
      }
      const end = endOf(outcome, exitCode, job.isCancelled);
      if (!belief.wasListed && !watch.hasStarted && !isRecorded && !job.isCancelled) end.reason = NEVER_SEEN;
      if (!mayNeedCancelling) return { watch, end };
      return { watch, end, cancel: verdict === "doubtful" ? "first" : "too" };
    });
  }

  async #lookUpAges(watches: JobWatch[]): Promise<void> {
    if (watches.length === 0) return;
    const ages = await this.#journal.agesOf(watches.map(({ job }) => job.submittedEntry ?? 0));
    for (const [position, watch] of watches.entries()) watch.setAge(ages[position] ?? 0);
  }
}
