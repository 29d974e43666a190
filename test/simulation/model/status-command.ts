// The command that shows the queue, which at some sites lags, caches, omits jobs, or does not work.
import type { JobStatus } from "../../../src/batch/system.js";
import { readSqueue } from "../../../src/batch/systems/slurm/replies.js";
import { SECOND } from "../clock.js";
import type { World } from "../world.js";
import type { Job } from "./batch-system.js";

const LISTED_AFTER_END_MS = 30 * SECOND;
const YEAR_MS = 365 * 86_400_000;
/** What a wrapper prints that ignores our options. The real reader decides what that means. */
const OTHER_FORMAT = "JOBID PARTITION NAME USER ST TIME NODES\n    7 batch batchpool me R 0:10 1\n";

export class StatusCommand {
  private cache = { takenAt: -Infinity, jobs: new Map<string, JobStatus>() };

  constructor(private readonly world: World) {}

  /** Nothing if it fails. */
  run(): Map<string, JobStatus> | undefined {
    const { clock, scenario, seen } = this.world;
    const { flaw, delayMs } = scenario.statusCommand;
    if (flaw) seen.add(`status command ${flaw}`);
    if (flaw === "broken") return undefined;
    if (this.world.mishap("unreadableStatus")) return readSqueue(OTHER_FORMAT) && new Map();
    if (flaw !== "cached") return this.list();
    if (clock.now - this.cache.takenAt >= delayMs) this.cache = { takenAt: clock.now, jobs: this.list() };
    return this.cache.jobs;
  }

  private list(): Map<string, JobStatus> {
    const { clock, scenario, batchSystem, seen } = this.world;
    const jobs = new Map<string, JobStatus>();
    for (const job of batchSystem.jobs.values()) {
      const { id } = job;
      const isForgotten = clock.now - (job.endedAt ?? Infinity) >= (scenario.listsEndedJobs ? LISTED_AFTER_END_MS : 0);
      if (isForgotten) {
        batchSystem.jobs.delete(id);
      } else if (!this.hides(job)) {
        jobs.set(id, this.statusOf(job));
      } else if (scenario.hasWrappedIds) {
        seen.add("older job of the same id");
        const outcome = { result: "failed", state: "FAILED" } as const;
        jobs.set(id, { id, phase: "ended", state: "FAILED", submittedAt: clock.now - YEAR_MS, outcome });
      }
    }
    return jobs;
  }

  private hides(job: Job): boolean {
    const { clock, scenario } = this.world;
    const { flaw, delayMs } = scenario.statusCommand;
    const isLate = flaw === "lagging" && clock.now - job.submittedAt < delayMs;
    return isLate || flaw === "for another server" || clock.now < job.omittedUntil;
  }

  private statusOf({ id, tag, phase, pool, host, submittedAt, startedAt }: Job): JobStatus {
    const { clockOffsetMs, tellsJobEnds } = this.world.scenario;
    const status: JobStatus = { id, tag, phase, state: phase, submittedAt: submittedAt + clockOffsetMs };
    if (phase === "pending" && pool.flaw === "stuck") status.stuck = "It asks for too much.";
    if (phase !== "running") return status;
    status.node = host;
    status.startedAt = startedAt! + clockOffsetMs;
    if (tellsJobEnds && pool.walltimeMs < Infinity) status.endsAt = status.startedAt + pool.walltimeMs;
    return status;
  }
}
