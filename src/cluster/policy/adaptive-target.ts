import type { PoolBacklog } from "./backlog.js";
import type { StartTimes } from "./start-times.js";
import { Stopwatch } from "./stopwatch.js";
import {
  CONFIRM_MS,
  LEAST_WORK_MS,
  LONGEST_LULL_MS,
  LONGEST_WARM_UP_MS,
  PROBE_MS,
  REGRETTED_GROWTH,
  WORK_PER_STARTUP,
} from "./tuning.js";
import type { AdaptGoal } from "./types.js";

/** Jobs are submitted up to `growTo`, and retired down to `keep`. The gap between the two prevents churn. */
export interface JobTarget {
  growTo: number;
  keep: number;
}

/** So many jobs were last needed at that time. */
interface Peak {
  jobs: number;
  at: number;
}

/** The number of jobs that a pool's backlog calls for under `adapt`. */
export class AdaptiveTarget {
  readonly goal: AdaptGoal;
  readonly #startTimes: StartTimes;
  /** The recent needs that no later one has reached. The oldest is first, and so is the highest. */
  readonly #peaks: Peak[];
  #updatedAt = 0;
  /** How long tasks have been waiting, some job has had a worker, and the jobs with workers have been too few. */
  readonly #waitingTime = new Stopwatch();
  readonly #workingTime = new Stopwatch();
  readonly #shortageTime = new Stopwatch();
  /** The idle timeout that would have bridged the last lull after which jobs were needed again. */
  #learnedLullMs = 0;

  /** The `heldJobs` that the pool already has get a whole idle timeout. */
  constructor(goal: AdaptGoal, startTimes: StartTimes, heldJobs: number, now: number) {
    this.goal = goal;
    this.#startTimes = startTimes;
    this.#peaks = [{ jobs: heldJobs, at: now }];
  }

  /** `workingJobs` have a worker. `isStartingUp` means that none has yet, but that one has left the queue. */
  update(backlog: PoolBacklog, workingJobs: number, isStartingUp: boolean, now: number): JobTarget {
    // A slow prologue is no sign of a long queue or of long tasks, and more jobs would each pay for it.
    if (isStartingUp) this.#waitingTime.discount(now - this.#updatedAt);
    this.#updatedAt = now;
    const waitedMs = this.#waitingTime.update(backlog.waiting > 0, now);
    const leastJobs = backlog.awaitsAnotherJob ? workingJobs + 1 : backlog.leastJobs;
    const needed = Math.max(leastJobs, this.#jobsFor(backlog, workingJobs, waitedMs));

    const isShort = workingJobs > 0 && needed > workingJobs;
    const isConfirmed = this.#shortageTime.update(isShort, now) >= CONFIRM_MS;
    const { soonestArrivalMs } = this.#startTimes;
    // Where a worker was slow to come, its runners may be slow to start, and that looks like a long first task.
    const warmUpMs = Math.min(2 * soonestArrivalMs, LONGEST_WARM_UP_MS);
    const isWarmingUp = this.#workingTime.update(workingJobs > 0, now) < warmUpMs;
    // No job is worth submitting if the backlog will be gone before it can come. But a backlog that has lasted for a
    // while is being fed, and is expected to last as long again.
    const endsTooSoon = Math.max(backlog.waitingMs / workingJobs, waitedMs) < soonestArrivalMs;
    const holdsBack = !this.goal.isEager && isShort && (!isConfirmed || isWarmingUp || endsTooSoon);

    const growTo = holdsBack ? Math.max(leastJobs, workingJobs) : needed;
    const keep = this.#recordNeed(Math.min(needed, this.goal.maximumJobs), now);
    return { growTo: this.#withinGoal(growTo), keep: this.#withinGoal(keep) };
  }

  /** As many jobs as the tasks can fill, but only so many that each has enough work to be worth its start. */
  #jobsFor({ running, waiting, unmeasured, workMs }: PoolBacklog, workingJobs: number, waitedMs: number): number {
    // Tasks that run on other pools' workers, or on workers started by hand, need no job of this pool.
    const busyJobs = Math.min(running, workingJobs);
    const fillableJobs = busyJobs + waiting;
    if (fillableJobs === 0) return 0;
    if (this.goal.isEager) return Math.max(1, roundUp(fillableJobs));
    // Tasks of unknown length are taken to last as long as they have waited. The longer the queue, the more it costs to
    // learn their length from one job first, and to queue again for the rest.
    const guessedWorkMs = unmeasured * Math.max(0, waitedMs - PROBE_MS);
    const leastWorkPerJobMs = Math.max(LEAST_WORK_MS, WORK_PER_STARTUP * this.#startTimes.typicalStartupMs);
    const worthwhileJobs = Math.max(busyJobs, (workMs + guessedWorkMs) / leastWorkPerJobMs);
    return Math.max(1, roundUp(Math.min(fillableJobs, worthwhileJobs)));
  }

  /** Notes how many jobs are needed now, and returns the most that were needed within the idle timeout. */
  #recordNeed(jobs: number, now: number): number {
    const peaks = this.#peaks;
    const idleTimeoutMs = this.goal.idleTimeoutMs ?? Math.max(this.#startTimes.shortLullMs, this.#learnedLullMs);
    const isRecent = ({ at }: Peak): boolean => now - at < idleTimeoutMs;

    // If many jobs were let go that are now needed again, the next lull like that one is sat out.
    const manyMore = REGRETTED_GROWTH * (peaks.find(isRecent)?.jobs ?? 0);
    const beforeLull = jobs > manyMore ? peaks.findLast((peak) => peak.jobs > manyMore) : undefined;
    if (beforeLull !== undefined) this.#learnedLullMs = Math.min(2 * (now - beforeLull.at), LONGEST_LULL_MS);

    const rememberedMs = Math.max(idleTimeoutMs, LONGEST_LULL_MS);
    while (peaks.length > 0 && peaks.at(-1)!.jobs <= jobs) peaks.pop();
    while (peaks.length > 0 && now - peaks[0]!.at >= rememberedMs) peaks.shift();
    peaks.push({ jobs, at: now });
    return peaks.find(isRecent)?.jobs ?? jobs;
  }

  #withinGoal(jobs: number): number {
    return Math.min(Math.max(jobs, this.goal.minimumJobs), this.goal.maximumJobs);
  }
}

/** Thirds and tenths do not add up exactly, and the error must not cost a job. */
function roundUp(jobs: number): number {
  return Math.ceil(jobs - 1e-9);
}
