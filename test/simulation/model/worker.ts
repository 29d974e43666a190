// Stands for src/worker/worker.ts: a process in a job, which joins, joins again and leaves.
import type { WorkerHello } from "../../../src/protocol/messages.js";
import type { WorkerResources } from "../../../src/protocol/resources.js";
import { leaveTime } from "../../../src/protocol/walltime.js";
import type { DepartureReason } from "../../../src/worker/core/events.js";
import { MINUTE, SECOND, stop, type Timer } from "../clock.js";
import type { World } from "../world.js";
import type { Job } from "./batch-system.js";
import { Session } from "./session.js";

const DEATH_TIMEOUT_MS = MINUTE;

export class Worker {
  /** Absent while the worker has no connection. */
  session?: Session;
  private leavesAt = Infinity;
  private readonly firstJoinedAt: number;
  private walltimeTimer?: Timer;
  private rejoinTimer?: Timer;

  constructor(
    private readonly world: World,
    readonly job: Job,
    readonly resources: WorkerResources,
  ) {
    const { now } = world.clock;
    this.firstJoinedAt = now;
    world.workers.add(this);
    const { walltimeMs } = job.pool.config;
    if (walltimeMs < Infinity) this.leaveIn(leaveTime(now, job.startedAt! + walltimeMs) - now);
    this.join();
  }

  leaveIn(leftMs: number): void {
    this.leavesAt = this.world.clock.now + leftMs;
    this.session?.tellCore({ type: "deadline", leftMs });
    stop(this.walltimeTimer);
    this.walltimeTimer = this.world.clock.after(leftMs, () => this.leave("walltime"));
  }

  leave(reason: DepartureReason): void {
    if (this.session === undefined) this.exit(true);
    else this.session.leave(reason);
  }

  exit(isClean: boolean): void {
    stop(this.walltimeTimer);
    stop(this.rejoinTimer);
    this.session?.end();
    this.world.workers.delete(this);
    this.world.batchSystem.onWorkerExit(this.job, this, isClean);
  }

  /** The messages that are under way are lost. Each end finds out by itself, and until then goes on as before. */
  pullCable(): void {
    const { clock, random, scenario, server } = this.world;
    const { session } = this;
    if (session === undefined || session.up.isCut) return;
    session.up.isCut = true;
    session.down.isCut = true;
    const msUntilNoticed = (): number => scenario.heartbeatTimeoutMs * (1 + random.next() / 4);
    clock.after(msUntilNoticed(), () => server.onGone(session.id));
    this.rejoinTimer = clock.after(msUntilNoticed(), () => {
      session.end();
      this.session = undefined;
      const msUntilMended = random.spread(SECOND / 10, 4 * DEATH_TIMEOUT_MS);
      const next = msUntilMended < DEATH_TIMEOUT_MS ? () => this.join() : () => this.exit(false);
      this.rejoinTimer = clock.after(Math.min(msUntilMended, DEATH_TIMEOUT_MS), next);
    });
  }

  private join(): void {
    const { clock, server } = this.world;
    const { id: jobId, pool } = this.job;
    const session = new Session(this.world, this);
    this.session = session;
    session.tellCore({ type: "deadline", leftMs: this.leavesAt - clock.now });
    const hello: WorkerHello = {
      type: "worker",
      version: "",
      jobId,
      pool: pool.config.name,
      host: this.job.host!,
      address: "",
      resources: this.resources,
      memory: session.memory,
      leftMs: this.leavesAt - clock.now,
      ageMs: clock.now - this.firstJoinedAt,
      cachesValues: pool.cachesValues,
      // Each core is one CPU of the same number.
      mpi: {
        slurm: {
          jobId,
          name: `${session.id}`,
          stepName: "",
          cpusOfCores: [...Array(this.resources.cores).keys()].map((core) => [core]),
        },
      },
    };
    session.up.then(() => server.admitWorker(session.id, hello, session.down));
  }
}
