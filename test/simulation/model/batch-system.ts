// A batch system in the manner of Slurm. Its commands take time, fail, and lose their replies.
import type { EndSign, QueueAnswer } from "../../../src/batch/job-belief.js";
import type { JobOutcome, SubmitResult } from "../../../src/batch/system.js";
import type { JobEnd } from "../../../src/cluster/policy/types.js";
import { BatchpoolError } from "../../../src/common/errors.js";
import { SECOND, stop, type Timer } from "../clock.js";
import { HOSTS, type PoolPlan } from "../scenario.js";
import type { World } from "../world.js";
import { StatusCommand } from "./status-command.js";
import { Worker } from "./worker.js";

const SUBMIT_FAILED = new BatchpoolError("SUBMIT_FAILED", "sbatch failed.");

export interface Job {
  id: string;
  tag: string;
  pool: PoolPlan;
  phase: "pending" | "running" | "ending" | "ended";
  submittedAt: number;
  avoidedHosts: readonly string[];
  /** The status command leaves it out until then. */
  omittedUntil: number;
  /** Whether the policy has learned its id. */
  isKnown?: boolean;
  /** Of its latest run. */
  host?: string;
  startedAt?: number;
  endedAt?: number;
  result?: JobOutcome["result"];
  workers: Set<Worker>;
  timers: Timer[];
}

interface Submission {
  pool: string;
  tag: string;
  count: number;
  avoidedNodes: readonly string[];
}

export class BatchSystem {
  /** Those that the queue lists. */
  readonly jobs = new Map<string, Job>();
  /** Jobs that commands under way will add, by pool. */
  readonly arriving = new Map<string, number>();
  downUntil = 0;
  readonly history = new Map<string, Job>();
  private readonly statusCommand: StatusCommand;

  constructor(private readonly world: World) {
    this.statusCommand = new StatusCommand(world);
  }

  get liveJobs(): Job[] {
    return [...this.jobs.values()].filter(({ phase }) => phase === "pending" || phase === "running");
  }

  submit({ pool: name, tag, count, avoidedNodes }: Submission, reply: (result: SubmitResult) => void): void {
    const { clock, random, scenario, seen } = this.world;
    const pool = scenario.pools.find(({ config }) => config.name === name)!;
    const expect = (change: number): unknown => this.arriving.set(name, (this.arriving.get(name) ?? 0) + change);
    const enter = (): SubmitResult => {
      expect(-count);
      const isNoHostLeft = HOSTS.every((host) => avoidedNodes.includes(host));
      if (pool.flaw === "refused" || isNoHostLeft) return { status: "refused", error: SUBMIT_FAILED };
      if (this.liveJobs.filter((job) => job.pool === pool).length + count <= scenario.siteJobLimit) {
        return { status: "accepted", ids: Array.from({ length: count }, () => this.add(pool, tag, avoidedNodes)) };
      }
      seen.add("site limit");
      return { status: "limited", error: SUBMIT_FAILED };
    };
    const isLost = scenario.canSeeQueue && (this.isFailing() || this.world.mishap("lostSubmitReply"));
    if (!isLost) {
      expect(count);
      return this.command(enter, reply);
    }
    // The controller may get to it even after the command has given up.
    if (random.chance(0.6)) {
      expect(count);
      clock.after(random.next() * 4 * SECOND, enter);
    }
    clock.after(2 * SECOND, () => reply({ status: "uncertain", error: SUBMIT_FAILED }));
  }

  query(reply: (result: Partial<QueueAnswer> & { askedAt: number }) => void): void {
    const askedAt = this.world.clock.now;
    this.command(() => ({ jobs: this.isFailing() ? undefined : this.statusCommand.run(), askedAt }), reply);
  }

  cancel(ids: string[], reply: (failure?: string) => void): void {
    this.command(() => {
      if (this.isFailing()) return "scancel failed.";
      for (const id of ids) this.end(this.history.get(id)!, "cancelled");
    }, reply);
  }

  explain(id: string, reply: (end: JobEnd) => void): void {
    const { result = "unknown", host } = this.history.get(id)!;
    this.command(() => ({ outcome: { result, state: result.toUpperCase(), node: host } }), reply);
  }

  inspect(id: string, asksRecords: boolean, reply: (sign: EndSign) => void): void {
    const job = this.history.get(id)!;
    this.command((): EndSign => {
      const hasLog = job.startedAt !== undefined;
      const isOlderJobRecorded = this.world.scenario.hasWrappedIds && !hasLog;
      if (!asksRecords || (job.phase !== "ended" && !isOlderJobRecorded)) return "none";
      return hasLog ? "likely" : "possible";
    }, reply);
  }

  /** `beforeSignal` may end a worker that gets no warning. */
  end(job: Job, result: JobOutcome["result"], isRequeued = false, beforeSignal?: () => void): void {
    const { clock, random, log } = this.world;
    if (job.phase === "ended" || (job.phase === "ending" && result !== "cancelled")) return;
    log?.(`job ${job.id} ends`, { result, isRequeued });
    const cleanUpMs = job.phase === "pending" ? 0 : random.spread(10, 5 * SECOND);
    job.timers.splice(0).forEach(stop);
    job.phase = "ending";
    job.result = result;
    beforeSignal?.();
    for (const worker of job.workers) worker.leave("signal");
    this.later(job, cleanUpMs, () => {
      // These have stayed for the `grace` of their tasks.
      for (const worker of job.workers) worker.exit(false);
      if (isRequeued) return this.queue(job);
      job.phase = "ended";
      job.endedAt = clock.now;
    });
  }

  onWorkerExit(job: Job, worker: Worker, isClean: boolean): void {
    job.workers.delete(worker);
    if (job.workers.size === 0 && job.phase === "running") this.end(job, isClean ? "completed" : "failed");
  }

  private add(pool: PoolPlan, tag: string, avoidedHosts: readonly string[]): string {
    const job: Job = {
      id: `j${this.history.size}`,
      tag,
      pool,
      phase: "pending",
      submittedAt: this.world.clock.now,
      avoidedHosts,
      omittedUntil: 0,
      workers: new Set(),
      timers: [],
    };
    this.jobs.set(job.id, job);
    this.history.set(job.id, job);
    this.queue(job);
    return job.id;
  }

  private queue(job: Job): void {
    const { random, scenario } = this.world;
    job.phase = "pending";
    if (job.pool.flaw === "stuck") return;
    this.later(job, random.spread(50, scenario.longestQueueWaitMs), () => this.start(job));
  }

  private start(job: Job): void {
    const { clock, random, scenario, log } = this.world;
    log?.(`job ${job.id} starts`);
    job.phase = "running";
    job.startedAt = clock.now;
    this.later(job, job.pool.walltimeMs, () => this.end(job, "timeout"));
    const { badHost } = job.pool;
    const hosts = HOSTS.filter((host) => !job.avoidedHosts.includes(host));
    job.host = hosts.find((host) => host === badHost) ?? random.pick(hosts);
    if (badHost !== undefined && job.host !== badHost) this.world.seen.add("bad node avoided");
    const fails = job.pool.flaw === "prologue" || job.host === badHost || this.world.mishap("failedPrologue");
    this.later(job, random.spread(200, scenario.longestStartupMs), () => {
      if (fails) return this.end(job, "failed");
      for (let node = 0; node < job.pool.config.nodes; node++) {
        job.workers.add(new Worker(this.world, job, random.pick(job.pool.nodes)));
      }
    });
  }

  private isFailing(): boolean {
    return this.world.clock.now < this.downUntil || this.world.mishap("failedCommand");
  }

  private later(job: Job, delayMs: number, action: () => void): void {
    job.timers.push(this.world.clock.after(delayMs, action));
  }

  /** A reply is out of date by the time it arrives. */
  private command<Result>(act: () => Result, reply: (result: Result) => void): void {
    const { clock, random } = this.world;
    clock.after(random.spread(5, SECOND), () => {
      const result = act();
      clock.after(random.spread(5, 2 * SECOND), () => reply(result));
    });
  }
}
