import type { SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import type { LeaveReason } from "../../protocol/views.js";
import { AdaptiveTarget, type Target } from "./adaptive-target.js";
import type { PoolBacklog } from "./backlog.js";
import { JobTable } from "./job-table.js";
import { byLeastLoss, type Job } from "./job.js";
import { markExpiring } from "./successors.js";
import { learnShape, type Shape } from "./shape.js";
import { cannotStart, StartFailures } from "./start-failures.js";
import { Submissions } from "./submissions.js";
import { FORGOTTEN_MS, LAST_CHANCE_MS, SPARE_AFTER_MS } from "./tuning.js";
import type { Goal, Instruct, PoolConfig, QueueAnswer } from "./types.js";

/** Decides which jobs one pool submits and retires. */
export class PoolPolicy {
  readonly book: JobTable;
  readonly submissions: Submissions;
  readonly startFailures: StartFailures;
  shape: Shape;
  /** Why it has stopped submitting. */
  failure?: BatchpoolError;
  #target: number | AdaptiveTarget = 0;
  #everJoined = false;
  #usedAt = -Infinity;
  #busySince?: number;
  /** A job ran out while there was no work. None is submitted until there is. */
  #dormant = false;

  constructor(
    readonly config: PoolConfig,
    readonly tagPrefix: string,
    readonly instruct: Instruct,
    /** Called when one of its jobs has ended. */
    readonly onRoom: () => void,
  ) {
    this.shape = { worker: config.worker, walltimeMs: config.walltimeMs };
    this.submissions = new Submissions(config, tagPrefix, instruct);
    this.startFailures = new StartFailures(instruct);
    this.book = new JobTable(config.name, instruct, {
      onJoined: () => this.#onJoined(),
      onShown: (job) => this.#onShown(job),
      onEnded: (job) => this.#onEnded(job),
    });
  }

  /** The most jobs that it may have, leaving successors aside. */
  get limit(): number {
    return typeof this.#target === "number" ? this.#target : this.#target.goal.maximumJobs;
  }

  get attainableWorkers(): number {
    if (!this.failure) return this.limit * this.config.nodes;
    return this.book.all().reduce((sum, job) => sum + job.workers.length, 0);
  }

  /** How many more workers it will bring, unless it gets another goal or, under `adapt`, new work. */
  get comingWorkers(): number {
    const target = this.#target;
    const serving = this.book.all().filter((job) => job.isServing);
    const isResting = typeof target !== "number" && this.#busySince === undefined;
    const jobs = this.failure ? 0 : isResting ? target.goal.minimumJobs : this.limit;
    const { nodes } = this.config;
    // A job of several nodes does not get back a worker that it has lost.
    const starting = serving.reduce((sum, job) => sum + (job.lastLeave ? 0 : nodes - job.workers.length), 0);
    return Math.max(0, jobs - serving.length) * nodes + Math.max(0, starting);
  }

  /** Whether the batch system has replied to all that was asked of it. */
  get isSettled(): boolean {
    return !this.submissions.awaitsReply && !this.book.all().some((job) => job.retirement === "cancelling");
  }

  /** Whether it has tasks, and only a site's limit keeps it from having a job. */
  isStarved({ waiting }: PoolBacklog): boolean {
    const isLimited = this.submissions.limitedAt !== undefined && this.limit > 0 && !this.failure;
    return isLimited && waiting > 0 && this.book.all().length === 0;
  }

  /** How many jobs it could do without, and still get its work done. */
  spareJobs(now: number): number {
    const serving = this.book.all().filter((job) => job.isServing).length;
    return Math.max(0, serving - (now - this.#usedAt < SPARE_AFTER_MS ? 1 : 0));
  }

  /** Retires the job that it will miss least, and gives its id. */
  giveUpJob(now: number): string {
    const serving = this.book.all().filter((job) => job.isServing);
    return this.#retire(serving, 1, now)[0]!.id;
  }

  setGoal(goal: Goal, now: number): void {
    const held = this.book.all().filter((job) => job.isServing).length;
    this.#target = goal.mode === "scale" ? goal.jobs : new AdaptiveTarget(goal, this.book.waits, held, now);
    this.#use(now);
    if (!this.failure) return;
    for (const job of this.book.all()) if (job.isStuck) this.#cancel(job, now);
    this.#resume();
  }

  onSubmitted(tag: string, result: SubmitResult, now: number): void {
    const sentAt = this.submissions.onReply(tag, result, now);
    if (result.status === "accepted") for (const id of result.ids) this.book.add(id, sentAt, now);
    if (result.status === "accepted" || result.status === "uncertain") this.instruct({ type: "pollSoon" });
  }

  /** Also adopts the jobs that carry this pool's tag, but whose submission got no clear reply. */
  onAnswer(answer: QueueAnswer, now: number): void {
    const tags = new Set<string>();
    for (const { id, tag, phase } of answer.jobs.values()) {
      if (!tag?.startsWith(this.tagPrefix) || this.submissions.isUnanswered(tag)) continue;
      tags.add(tag);
      if (phase !== "ended" || this.submissions.isInDoubt(tag)) this.book.add(id, now, answer.askedAt);
    }
    this.submissions.onAnswer(tags, answer.askedAt, now);
    this.book.onAnswer(answer, now);
  }

  onWorkerLeft(job: Job, reason: LeaveReason, now: number): void {
    // The last words of a run that was requeued say nothing of the next one.
    if (job.requeued && job.phase === "pending") return;
    this.book.markJoined(job, now, now);
    job.lastLeave = { at: now, reason };
    if (reason === "walltime" && job.workers.length <= 1) job.expiring = true;
    if (reason === "walltime" || now - this.#usedAt >= FORGOTTEN_MS) this.#dormant = true;
    this.instruct({ type: "pollSoon" });
  }

  decide(
    backlog: PoolBacklog,
    { isAwaited, maySubmit }: { isAwaited: boolean; maySubmit: boolean },
    now: number,
  ): void {
    const hasWork = backlog.running + backlog.waiting > 0;
    if (hasWork || isAwaited) this.#use(now);
    this.#busySince = hasWork ? (this.#busySince ?? now) : undefined;
    this.#review(now);

    const serving = this.book.all().filter((job) => job.isServing);
    const working = serving.filter((job) => job.workers.length > 0);
    if (hasWork) markExpiring(working, backlog, now - this.#busySince!, this.book.waits, now);
    const { growTo, keep } = this.#targetFor(backlog, serving, now);

    const lasting = serving.filter((job) => !job.expiring);
    this.#retire(lasting, lasting.length - keep, now);
    // Once successors have come, the jobs that they relieve can go.
    const staying = working.filter((job) => job.isServing);
    const expiring = staying.filter((job) => job.expiring);
    this.#retire(expiring, staying.length - keep, now);

    const isIdle = now - this.#usedAt >= this.book.waits.shortLullMs;
    if (isIdle && expiring.length > 0) this.#dormant = true;
    if (this.failure || (this.#dormant && isIdle)) this.#withdrawPending(now);
    else if (maySubmit && !this.#dormant && this.startFailures.allowsSubmitting(now))
      this.#grow(growTo - lasting.length, now);
  }

  #targetFor(backlog: PoolBacklog, serving: Job[], now: number): Target {
    const target = this.#target;
    if (typeof target === "number") return { growTo: target, keep: target };
    const workingJobs = serving.filter((job) => job.workers.length > 0).length;
    return target.update(backlog, workingJobs, workingJobs === 0 && serving.some((job) => job.isStarting), now);
  }

  #grow(shortfall: number, now: number): void {
    if (shortfall <= 0) return;
    // `maximumJobs` is a limit on what the queue lists. A `scale` target spares successors and cancelled jobs.
    const isScaled = typeof this.#target === "number";
    const held = this.book
      .all()
      .filter((job) => job.countsAgainstLimit && !(isScaled && job.retirement === "cancelled"));
    const overlap = isScaled ? held.filter((job) => job.expiring).length : 0;
    const room = this.limit + Math.min(overlap, this.limit) - held.length;
    const roomInQueue = this.config.maxPendingJobs - held.filter((job) => job.phase === "pending").length;
    this.submissions.submit(Math.min(shortfall, room, roomInQueue) - this.submissions.jobs, now);
  }

  /** Cancels the jobs that are of no more use, and stops the pool if it cannot work. */
  #review(now: number): void {
    let failure = this.submissions.failure;
    let mayYetJoin = false;
    for (const job of this.book.all()) {
      if (job.needsCancelling(now, this.config.graceMs)) this.#cancel(job, now);
      if (job.isStarting && now - job.phaseSince < LAST_CHANCE_MS) mayYetJoin = true;
      if (!job.isStuck) continue;
      if (this.#everJoined) {
        // The request has worked before, so the trouble may be this job's alone.
        this.startFailures.count(cannotStart(job.status!), now);
        this.#cancel(job, now);
      } else {
        failure ??= this.failure ?? cannotStart(job.status!);
      }
    }
    if (!mayYetJoin) failure ??= this.startFailures.failure;
    if (!failure || this.failure) return;
    this.failure = failure;
    this.instruct({ type: "stopped", pool: this.config.name, error: failure });
    this.instruct({ type: "offer" });
  }

  #retire(jobs: Job[], count: number, now: number): Job[] {
    const chosen = count > 0 ? jobs.toReversed().sort(byLeastLoss).slice(0, count) : [];
    for (const job of chosen) {
      if (job.workers.length === 0) {
        this.#cancel(job, now);
      } else {
        job.retirement = "draining";
        this.instruct({ type: "drain", id: job.id });
      }
    }
    return chosen;
  }

  /** A stuck job stays: it costs nothing, shows the user its reason, and can be mended in the queue. */
  #withdrawPending(now: number): void {
    for (const job of this.book.all()) {
      if (job.phase === "pending" && job.isServing && !job.isStuck) this.#cancel(job, now);
    }
  }

  #cancel(job: Job, now: number): void {
    job.retirement = "cancelling";
    job.cancelledAt = now;
    // Should a worker join before the batch system acts, it must get no task.
    this.instruct({ type: "drain", id: job.id });
    this.instruct({ type: "cancel", ids: [job.id] });
  }

  #onJoined(): void {
    this.#everJoined = true;
    this.startFailures.reset();
    if (this.failure && !this.submissions.failure) this.#resume();
  }

  #onShown(job: Job): void {
    const shape = learnShape(this.config, this.shape, job);
    if (shape !== this.shape) this.instruct({ type: "offer" });
    this.shape = shape;
  }

  #onEnded(job: Job): void {
    this.onRoom();
    if (job.joinedAt === undefined && !job.retirement) this.startFailures.onEnded(job);
  }

  #use(now: number): void {
    this.#usedAt = now;
    this.#dormant = false;
  }

  #resume(): void {
    this.failure = undefined;
    this.submissions.resume();
    this.startFailures.reset();
    this.instruct({ type: "offer" });
  }
}
