import type { PoolBacklog } from "./backlog.js";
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
import type { Waits } from "./waits.js";

/** Jobs are submitted up to `growTo`, and retired down to `keep`. The gap between the two prevents churn. */
export interface Target {
  growTo: number;
  keep: number;
}

/** The number of jobs that a backlog calls for. */
export class AdaptiveTarget {
  /** The recent needs that no later one has reached, so the highest is first. */
  readonly #peaks: { jobs: number; at: number }[];
  #waitingSince?: number;
  #updatedAt = 0;
  #workingSince?: number;
  /** Since when the jobs at work have been too few. */
  #shortSince?: number;
  /** What the lulls in this workload call for as an idle timeout. */
  #lullMs = 0;

  /** The jobs that the pool already holds get a whole idle timeout. */
  constructor(
    readonly goal: AdaptGoal,
    readonly waits: Waits,
    heldJobs: number,
    now: number,
  ) {
    this.#peaks = [{ jobs: heldJobs, at: now }];
  }

  /** `workingJobs` are those that have a worker. `isStartingUp`: none has yet, but one has left the queue. */
  update(backlog: PoolBacklog, workingJobs: number, isStartingUp: boolean, now: number): Target {
    // A slow prologue is no sign of a long queue or of long tasks, and more jobs would each pay for it.
    if (isStartingUp && this.#waitingSince !== undefined) this.#waitingSince += now - this.#updatedAt;
    this.#updatedAt = now;
    this.#waitingSince = backlog.waiting > 0 ? (this.#waitingSince ?? now) : undefined;
    const waitedMs = now - (this.#waitingSince ?? now);
    const needed = this.#jobsFor(backlog, workingJobs, waitedMs);

    // No job is worth submitting if the backlog will be gone before it can come. One that has lasted is being fed.
    const lastsMs = Math.max(backlog.waitingMs / workingJobs, waitedMs);
    this.#shortSince = workingJobs > 0 && needed > workingJobs ? (this.#shortSince ?? now) : undefined;
    // Where a worker was slow to come, its runners may be slow to start, and that looks like a long first task.
    this.#workingSince = workingJobs > 0 ? (this.#workingSince ?? now) : undefined;
    const isWarmingUp = now - (this.#workingSince ?? now) < Math.min(2 * this.waits.soonestMs, LONGEST_WARM_UP_MS);
    const holdsBack =
      this.#shortSince !== undefined &&
      (isWarmingUp || now - this.#shortSince < CONFIRM_MS || lastsMs < this.waits.soonestMs);
    const growTo = holdsBack ? workingJobs : needed;
    return { growTo: this.#bound(growTo), keep: this.#bound(this.#peak(Math.min(needed, this.goal.maximumJobs), now)) };
  }

  #jobsFor({ running, waiting, unmeasured, workMs }: PoolBacklog, workingJobs: number, waitedMs: number): number {
    // The longer the queue, the more it costs to learn from one job first and to queue again for the rest.
    const guessMs = unmeasured * Math.max(0, waitedMs - PROBE_MS);
    const worthwhile = (workMs + guessMs) / Math.max(LEAST_WORK_MS, WORK_PER_STARTUP * this.waits.startupMs);
    // Tasks that run on other pools' workers, or on workers started by hand, need no job of ours.
    const busy = Math.min(running, workingJobs);
    const usable = busy + waiting;
    return usable > 0 ? Math.max(1, roundUp(Math.min(usable, Math.max(busy, worthwhile)))) : 0;
  }

  /** The highest need within the idle timeout. */
  #peak(jobs: number, now: number): number {
    const peaks = this.#peaks;
    const idleTimeoutMs = this.goal.idleTimeoutMs ?? Math.max(this.waits.shortLullMs, this.#lullMs);
    const isRecent = ({ at }: { at: number }): boolean => now - at < idleTimeoutMs;

    // Many jobs were let go that are needed again: next time, sit out a lull like that one.
    const kept = peaks.find(isRecent)?.jobs ?? 0;
    const last = jobs > kept * REGRETTED_GROWTH && peaks.findLast((peak) => peak.jobs > kept * REGRETTED_GROWTH);
    if (last) this.#lullMs = Math.min(2 * (now - last.at), LONGEST_LULL_MS);

    while (peaks.length > 0 && peaks.at(-1)!.jobs <= jobs) peaks.pop();
    while (peaks.length > 0 && now - peaks[0]!.at >= Math.max(idleTimeoutMs, LONGEST_LULL_MS)) peaks.shift();
    peaks.push({ jobs, at: now });
    return peaks.find(isRecent)?.jobs ?? jobs;
  }

  #bound(jobs: number): number {
    return Math.min(Math.max(jobs, this.goal.minimumJobs), this.goal.maximumJobs);
  }
}

/** Thirds and tenths do not add up exactly, and the error must not cost a job. */
function roundUp(jobs: number): number {
  return Math.ceil(jobs - 1e-9);
}
