import type { QueueAnswer } from "../../batch/job-belief.js";
import { cannotStart } from "../../batch/outcome.js";
import type { JobOutcome, SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import type { WorkerResources } from "../../protocol/resources.js";
import type { JobEndCause, LeaveReason, PoolCapacity } from "../../protocol/views.js";
import { AdaptiveTarget, type JobTarget } from "./adaptive-target.js";
import { emptyBacklog, type PoolBacklog } from "./backlog.js";
import { BadNodes } from "./bad-nodes.js";
import { EarlyLosses } from "./early-losses.js";
import { JobTable, type WorkersByJob } from "./job-table.js";
import { byLeastLoss, type PoolJob } from "./job.js";
import { SmallNodes } from "./small-nodes.js";
import { StartFailures } from "./start-failures.js";
import { Stopwatch } from "./stopwatch.js";
import { Submissions } from "./submissions.js";
import { FORGOTTEN_MS, LAST_CHANCE_MS, SLOW_START_MS, SPARE_AFTER_MS, SUCCESSOR_MARGIN_MS } from "./tuning.js";
import type { AddInstruction, Goal, JobEnd, PoolConfig } from "./types.js";

interface PoolListener {
  onJobEnded(): void;
  /** What `capacity()` returns has changed. */
  onCapacityChanged(): void;
}

/** Decides which jobs one pool submits and retires. */
export class PoolPolicy {
  readonly config: PoolConfig;
  readonly jobs: JobTable;
  readonly submissions: Submissions;
  /** Its share of the scheduler's tasks, at the latest tick. */
  backlog: PoolBacklog = emptyBacklog();
  /** Set while the pool has stopped. */
  failure?: BatchpoolError;

  readonly #tagPrefix: string;
  readonly #instruct: AddInstruction;
  readonly #listener: PoolListener;
  readonly #startFailures: StartFailures;
  readonly #earlyLosses: EarlyLosses;
  readonly #badNodes: BadNodes;
  readonly #smallNodes: SmallNodes;
  /** A number of jobs under `scale`. */
  #target: number | AdaptiveTarget = 0;
  /** Why workers have left jobs that are not known yet, while a submission awaits its reply. By job. */
  readonly #earlyDepartures = new Map<string, LeaveReason>();
  #listedNodes?: readonly WorkerResources[];
  #expectsWorkers = false;
  /** `mayGrow`, as the listener last heard of it. */
  #couldGrow = false;
  #hasHadWorker = false;
  /** When it last had tasks, got a goal, or had its workers waited for. */
  #usedAt = -Infinity;
  /** How long it has had tasks without a break. */
  readonly #busyTime = new Stopwatch();
  /** One of its jobs has run out, or soon will. Until the pool is used again, it submits no other. */
  #waitsForWork = false;

  constructor(config: PoolConfig, tagPrefix: string, instruct: AddInstruction, listener: PoolListener) {
    this.config = config;
    this.#tagPrefix = tagPrefix;
    this.#instruct = instruct;
    this.#listener = listener;
    this.submissions = new Submissions(config, tagPrefix, instruct);
    this.#badNodes = new BadNodes(instruct);
    this.#startFailures = new StartFailures(instruct, config.canAvoidNodes ? this.#badNodes : undefined);
    this.#earlyLosses = new EarlyLosses(instruct);
    this.#smallNodes = new SmallNodes(config.name, instruct);
    this.jobs = new JobTable(config.name, instruct, {
      onFirstWorkerJoined: (job) => this.#onFirstWorkerJoined(job),
      onJobEnded: (job) => this.#onJobEnded(job),
    });
  }

  // What others ask of it

  get name(): string {
    return this.config.name;
  }

  /** The most jobs that its goal allows, not counting successors. */
  get limit(): number {
    return typeof this.#target === "number" ? this.#target : this.#target.goal.maximumJobs;
  }

  /** Whether its goal and the site allow it another job. A job that is draining may be waiting for that, and counts. */
  get mayGrow(): boolean {
    if (this.failure || this.submissions.limitedAt !== undefined) return false;
    return this.jobs.all().filter((job) => job.workers.length > 0).length < this.limit;
  }

  /** The most workers that it can have under its present goal. */
  get attainableWorkers(): number {
    if (!this.failure) return this.limit * this.config.nodes;
    return this.jobs.all().reduce((sum, job) => sum + job.workers.length, 0);
  }

  /** How many more workers it will bring, unless it gets another goal or, under `adapt`, new work. */
  get comingWorkers(): number {
    let wantedJobs = this.limit;
    if (this.failure) wantedJobs = 0;
    else if (typeof this.#target !== "number" && !this.#busyTime.isRunning) wantedJobs = this.#target.goal.minimumJobs;
    const unsubmittedJobs = Math.max(0, wantedJobs - this.jobs.serving().length);
    return unsubmittedJobs * this.config.nodes + this.#workersYetToJoin(this.jobs.serving());
  }

  /** Whether the batch system has replied to all that was asked of it. */
  get isSettled(): boolean {
    return !this.submissions.awaitsReply && !this.jobs.all().some((job) => job.retirement === "cancelling");
  }

  /** Whether it has tasks, and only a site's limit keeps it from having a job. */
  get isStarved(): boolean {
    const isLimited = this.submissions.limitedAt !== undefined && this.limit > 0 && !this.failure;
    return isLimited && this.backlog.waiting > 0 && this.jobs.all().length === 0;
  }

  /** What has gone wrong with its latest jobs, if that may be why it lacks some. */
  get trouble(): string | undefined {
    return this.failure?.message ?? this.submissions.latestError?.message ?? this.#startFailures.latestFailure;
  }

  capacity(): PoolCapacity {
    const { name, worker, walltimeMs, nodes, allocationNodes, whyNoSpan } = this.config;
    const { failure } = this;
    const isUnused = this.limit === 0;
    return {
      name,
      worker,
      nodes: this.#listedNodes,
      span: whyNoSpan === undefined ? (allocationNodes ?? nodes) : 1,
      isOneAllocation: allocationNodes !== undefined,
      whyNoSpan,
      mayGrow: this.mayGrow,
      walltimeMs,
      expectsWorkers: this.#expectsWorkers,
      isUnused,
      failure,
    };
  }

  /** How many jobs it could do without, and still get its work done. */
  spareJobs(now: number): number {
    const neededJobs = now - this.#usedAt < SPARE_AFTER_MS ? 1 : 0;
    return Math.max(0, this.jobs.serving().length - neededJobs);
  }

  /** Retires the job that it will miss least, and returns it. */
  giveUpJob(now: number): PoolJob | undefined {
    return this.#retire(this.jobs.serving(), 1, now)[0];
  }

  // Events

  onGoal(goal: Goal, now: number): void {
    const wasUnused = this.limit === 0;
    if (goal.mode === "scale") this.#target = goal.jobs;
    else this.#target = new AdaptiveTarget(goal, this.jobs.startTimes, this.jobs.serving().length, now);
    this.#markUsed(now);
    if (wasUnused !== (this.limit === 0) || this.mayGrow !== this.#couldGrow) this.#listener.onCapacityChanged();
    if (!this.failure) return;
    for (const job of this.jobs.all()) {
      if (this.#isStuck(job)) this.#cancel(job, now);
    }
    this.#badNodes.clear();
    this.#resume();
  }

  onSubmitted(tag: string, result: SubmitResult, now: number): void {
    const { sentAt, avoidedNodes } = this.submissions.onReply(tag, result, now);
    if (result.status === "accepted") {
      for (const id of result.ids) this.jobs.add({ id, tag, sentAt, acceptedAt: now }, avoidedNodes);
      this.#badNodes.onAvoided(avoidedNodes);
      for (const id of result.ids) {
        const reason = this.#earlyDepartures.get(id);
        if (reason !== undefined) this.onWorkerLeft(id, reason, now);
      }
    }
    if (!this.submissions.awaitsReply) this.#earlyDepartures.clear();
    // The nodes that it was to avoid may be all that it could have run on.
    if (result.status === "refused" && avoidedNodes.length > 0) this.#badNodes.clear();
    if (result.status === "accepted" || result.status === "uncertain") this.#instruct({ type: "pollSoon" });
  }

  /** Also adopts the jobs that carry this pool's tag, but whose submission got no clear reply. */
  onQueried(answer: QueueAnswer, now: number): void {
    const tags = new Set<string>();
    for (const { id, tag, phase } of answer.jobs.values()) {
      if (!tag?.startsWith(this.#tagPrefix) || this.submissions.awaitsReplyTo(tag)) continue;
      tags.add(tag);
      const sentAt = this.submissions.unconfirmed(tag)?.sentAt;
      if (phase !== "ended" || sentAt !== undefined) this.jobs.add({ id, tag, sentAt, acceptedAt: answer.askedAt });
    }
    this.jobs.onQueried(answer, now);
    if (this.jobs.all().some(({ belief }) => belief.wasMissedAtFirst)) this.submissions.onQueueLags();
    this.submissions.onAnswer(tags, answer.askedAt, now);
  }

  /** A task has settled, so workers last long enough to be of use. */
  onProgress(): void {
    this.#earlyLosses.reset();
  }

  /** The job may be another pool's. */
  onWorkerLeft(jobId: string, reason: LeaveReason, now: number): void {
    const job = this.jobs.get(jobId);
    if (job === undefined && this.submissions.awaitsReply) this.#earlyDepartures.set(jobId, reason);
    // A worker of a job that is back in the queue belongs to its earlier run, and says nothing of the next.
    if (job === undefined || (job.wasRequeued && job.phase === "pending")) return;
    this.jobs.onWorkerLeft(job, reason, now);
    if (!job.retirement && (reason === "lost" || reason === "signal")) this.#earlyLosses.onLoss(job, now);
    if (reason === "walltime" || now - this.#usedAt >= FORGOTTEN_MS) this.#waitsForWork = true;
    this.#instruct({ type: "pollSoon" });
  }

  onExplained(id: string, end: JobEnd, now: number): void {
    if (this.#startFailures.awaitsExplanation(id)) this.#startFailures.onExplained(id, end, now);
    else this.#instruct({ type: "setJobVerdict", id, verdict: verdictOf(end.outcome) });
  }

  onNodesListed(nodes: readonly WorkerResources[]): void {
    this.#listedNodes = nodes;
    this.#listener.onCapacityChanged();
  }

  /** The first half of a tick. Every pool gets it before any decides. */
  onLoad(workersByJob: WorkersByJob, backlog: PoolBacklog, now: number): void {
    this.jobs.onWorkersListed(workersByJob, now);
    this.jobs.writtenOff.onTick(now);
    this.backlog = backlog;
  }

  #onFirstWorkerJoined({ belief, workers }: PoolJob): void {
    this.#hasHadWorker = true;
    const node = belief.node ?? workers[0]?.host;
    if (node !== undefined) this.#badNodes.onWorkerJoined(node);
    this.#startFailures.reset();
    if (this.failure && !this.submissions.failure) this.#resume();
  }

  #onJobEnded(job: PoolJob): void {
    this.#listener.onJobEnded();
    if (job.hasFailedToStart) {
      this.#startFailures.onEndedEarly(job);
    } else if (job.hasUnexplainedLoss || (job.runningTasks > 0 && job.lastLeave === undefined)) {
      // The batch system may have ended it for memory. A worker that is still listed is lost with the job.
      this.#instruct({ type: "explain", pool: job.pool, job: job.toEndedJob(), awaitsRecord: true });
    }
  }

  // Decisions

  /** The second half of a tick. */
  decide({ areWorkersAwaited, maySubmit }: { areWorkersAwaited: boolean; maySubmit: boolean }, now: number): void {
    const hasWork = this.backlog.running + this.backlog.waiting > 0 || this.backlog.awaitsAnotherJob;
    if (hasWork || areWorkersAwaited) this.#markUsed(now);
    const busyForMs = this.#busyTime.update(hasWork, now);
    this.#cancelUselessJobs(now);
    this.#stopIfHopeless(now);
    if (!this.failure) {
      const tooSmall = this.#smallNodes.review(this.backlog.awaitingLargerNode, this.jobs.serving(), now);
      this.#retire(tooSmall, 1, now);
      this.#retire(this.#jobsThatLackNodes(now), 1, now);
    }

    const serving = this.jobs.serving();
    const working = serving.filter((job) => job.workers.length > 0);
    if (hasWork) this.#markExpiring(working, busyForMs, now);
    const { growTo, keep } = this.#updateTarget(serving, working, now);

    const lasting = serving.filter((job) => !job.isExpiring);
    this.#retire(lasting, lasting.length - keep, now);
    // Once successors have brought their workers, the jobs that they succeed can go.
    const stillWorking = working.filter((job) => job.isServing);
    const expiring = stillWorking.filter((job) => job.isExpiring);
    this.#retire(expiring, stillWorking.length - keep, now);

    const isIdle = now - this.#usedAt >= this.jobs.startTimes.shortLullMs;
    if (isIdle && expiring.length > 0) this.#waitsForWork = true;
    if (this.failure || (this.#waitsForWork && isIdle)) {
      this.#withdrawPendingJobs(now);
    } else if (maySubmit && !this.#waitsForWork && this.#startFailures.allowsSubmitting(now)) {
      if (this.#earlyLosses.allowsSubmitting({ hasWork, limit: this.limit }, now))
        this.#submit(growTo - lasting.length, now);
    }
    this.#updateExpectsWorkers(now);
  }

  #cancelUselessJobs(now: number): void {
    for (const job of this.jobs.all()) {
      if (job.needsCancelling(this.config, now)) {
        this.#cancel(job, now);
      } else if (job.seemsStuck && job.avoidedNodes.length > 0) {
        // Too few nodes are left for it.
        this.#badNodes.clear();
        this.#cancel(job, now);
      } else if (this.#isStuck(job) && this.#hasHadWorker) {
        // The same request has worked before, so the trouble may be this job's alone.
        this.#startFailures.count(cannotStart(job.status!), now);
        this.#cancel(job, now);
      }
    }
  }

  /** A job does not get back a worker that it has lost. If a task waits for more than it has left, a new job must come. */
  #jobsThatLackNodes(now: number): PoolJob[] {
    const serving = this.jobs.serving();
    const lacksForGood = ({ workers, lastLeave, joinedAt = now }: PoolJob): boolean =>
      workers.length < this.backlog.awaitedNodes &&
      (lastLeave ? now - lastLeave.at >= this.config.graceMs : now - joinedAt >= SLOW_START_MS);
    return serving.every(lacksForGood) ? serving : [];
  }

  #isStuck(job: PoolJob): boolean {
    return job.seemsStuck && job.belief.cannotStart && this.config.stuckJobs !== "wait";
  }

  #stopIfHopeless(now: number): void {
    if (this.failure) return;
    const jobs = this.jobs.all();
    const stuckStatus = jobs.find((job) => this.#isStuck(job))?.status;
    const mayYetJoin = jobs.some((job) => job.isStarting && now - job.phaseSince < LAST_CHANCE_MS);
    let { failure } = this.submissions;
    if (stuckStatus !== undefined) failure ??= cannotStart(stuckStatus);
    if (!mayYetJoin) failure ??= this.#startFailures.failure;
    if (!failure) return;
    this.failure = failure;
    this.#instruct({ type: "stopped", pool: this.name, error: failure });
    this.#listener.onCapacityChanged();
  }

  /** Marks the jobs whose successors should be queued now, so as to arrive when these stop taking tasks. */
  #markExpiring(working: PoolJob[], busyForMs: number, now: number): void {
    const { workMs, longestTaskMs } = this.backlog;
    // Streams and chains show little of what is to come, so work that has lasted is expected to last as long again.
    const workLastsMs = Math.max(workMs / working.length, busyForMs);
    const arrivalMs = this.jobs.startTimes.typicalArrivalMs + SUCCESSOR_MARGIN_MS;
    for (const job of working) {
      const takesTasksMs = job.takesTasksUntil(longestTaskMs) - now;
      if (takesTasksMs <= arrivalMs && takesTasksMs < workLastsMs) job.isExpiring = true;
    }
  }

  #updateTarget(serving: PoolJob[], working: PoolJob[], now: number): JobTarget {
    const target = this.#target;
    if (typeof target === "number") return { growTo: target, keep: target };
    const isStartingUp = working.length === 0 && serving.some((job) => job.isStarting);
    return target.update(this.backlog, working.length, isStartingUp, now);
  }

  /** Submits as many of the missing jobs as the limits allow. */
  #submit(missingJobs: number, now: number): void {
    if (missingJobs <= 0) return;
    let counted = this.jobs.all().filter((job) => job.countsAgainstLimit);
    let allowed = this.limit;
    // `maximumJobs` limits all that the queue lists. A `scale` target does not count cancelled jobs, and allows each
    // expiring job a successor.
    if (typeof this.#target === "number") {
      counted = counted.filter((job) => job.retirement !== "cancelled");
      allowed += Math.min(counted.filter((job) => job.isExpiring).length, this.limit);
    }
    const pendingJobs = counted.filter((job) => job.phase === "pending").length;
    const count = Math.min(missingJobs, allowed - counted.length, this.config.maxPendingJobs - pendingJobs);
    const hasRunningJob = counted.some((job) => job.phase === "running");
    this.submissions.submit(count - this.submissions.jobs, this.#badNodes.toAvoid({ hasRunningJob }, now), now);
  }

  /** Retires the `count` of these jobs that it will miss least, and returns them. Their running tasks finish first. */
  #retire(jobs: PoolJob[], count: number, now: number): PoolJob[] {
    if (count <= 0) return [];
    // Among equals, the newest goes first.
    const chosen = jobs.toReversed().sort(byLeastLoss).slice(0, count);
    for (const job of chosen) {
      if (job.workers.length === 0) {
        this.#cancel(job, now);
      } else {
        job.retirement = "draining";
        this.#instruct({ type: "drain", id: job.id });
      }
    }
    return chosen;
  }

  /** A stuck job stays: it costs nothing, shows the user its reason, and can be mended in the queue. */
  #withdrawPendingJobs(now: number): void {
    for (const job of this.jobs.serving()) {
      if (job.phase === "pending" && !this.#isStuck(job)) this.#cancel(job, now);
    }
  }

  #cancel(job: PoolJob, now: number): void {
    job.setCancellation("cancelling", now);
    // Should a worker join before the batch system acts, it must get no task.
    this.#instruct({ type: "drain", id: job.id });
    this.#instruct({ type: "cancel", ids: [job.id] });
  }

  #updateExpectsWorkers(now: number): void {
    // A job's workers start together. One that is long overdue may have come and gone before the job's id was known.
    const recent = this.jobs.serving().filter(({ joinedAt = now }) => now - joinedAt < SLOW_START_MS);
    const expectsWorkers = !this.failure && this.submissions.jobs + this.#workersYetToJoin(recent) > 0;
    if (expectsWorkers !== this.#expectsWorkers || this.mayGrow !== this.#couldGrow) this.#listener.onCapacityChanged();
    this.#couldGrow = this.mayGrow;
    this.#expectsWorkers = expectsWorkers;
  }

  #workersYetToJoin(jobs: PoolJob[]): number {
    // A job of several nodes does not get back a worker that it has lost.
    const intact = jobs.filter((job) => job.lastLeave === undefined);
    return intact.reduce((sum, job) => sum + Math.max(0, this.config.nodes - job.workers.length), 0);
  }

  #markUsed(now: number): void {
    this.#usedAt = now;
    this.#waitsForWork = false;
  }

  #resume(): void {
    this.failure = undefined;
    this.submissions.resume();
    this.#startFailures.reset();
    this.#listener.onCapacityChanged();
  }
}

/** Some sites report a job that they end for memory as merely cancelled or failed. */
function verdictOf({ result }: JobOutcome): JobEndCause {
  if (result === "out-of-memory") return "outOfMemory";
  return result === "lost" || result === "timeout" ? "otherCause" : "unknown";
}
