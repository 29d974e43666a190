// What ends a task when its job uses too much memory: the kernel, the batch system, or nothing.
import { MiB } from "../../../src/common/units.js";
import { SECOND, type Timer } from "../clock.js";
import type { Runner } from "./runner.js";
import type { Session } from "./session.js";

export const WORKER_BYTES = 30 * MiB;
export const RUNNER_BYTES = 20 * MiB;

export class JobMemory {
  private poll?: Timer;

  constructor(private readonly session: Session) {}

  /** A runner has grown. */
  enforce(): void {
    const { world, worker } = this.session;
    const { enforcer } = world.scenario.memory;
    if (!this.isOverLimit) return;
    if (enforcer === "kernel") {
      while (this.isOverLimit) this.chooseVictim().runOutOfMemory("kernel");
    } else if (enforcer === "job at once") {
      this.endJob(() => worker.exit(false));
    } else if (enforcer === "job after a poll") {
      this.poll ??= world.clock.after(world.random.spread(SECOND / 2, 5 * SECOND), () => {
        this.poll = undefined;
        if (this.isOverLimit) this.endJob(() => {});
      });
    }
  }

  private get isOverLimit(): boolean {
    const { liveRunners, worker } = this.session;
    return liveRunners.reduce((sum, { bytes }) => sum + bytes, WORKER_BYTES) > worker.resources.memoryBytes;
  }

  /** Idle runners go first. Otherwise it is mostly the largest, but the victim need not be the culprit. */
  private chooseVictim(): Runner {
    const { liveRunners, world } = this.session;
    const idle = liveRunners.find(({ isMarkedIdle }) => isMarkedIdle);
    if (idle !== undefined) return idle;
    const busy = liveRunners.filter(({ batch }) => batch !== undefined);
    return busy.length > 0 && world.random.chance(0.2) ? world.random.pick(busy) : largestOf(liveRunners);
  }

  private endJob(killWorker: () => void): void {
    const { world, worker, liveRunners } = this.session;
    const { job } = worker;
    world.seen.add("job ended for memory");
    this.session.checks.onJobEndedBy(largestOf(liveRunners));
    const result = world.scenario.memory.givesVerdicts ? "out-of-memory" : "failed";
    world.batchSystem.end(job, result, false, killWorker);
  }
}

function largestOf(runners: Runner[]): Runner {
  return runners.reduce((a, b) => (b.bytes > a.bytes ? b : a));
}
