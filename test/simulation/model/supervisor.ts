// Takes the place of src/cluster/supervisor.ts and src/batch/poller.ts, which run on real timers. Every decision is the
// real policy's.
import { ScalingPolicy } from "../../../src/cluster/policy/scaling-policy.js";
import type { Goal, PolicyEvent, PolicyInstruction } from "../../../src/cluster/policy/types.js";
import { checkCancellation, checkEnd, checkNoJobForgotten, checkStop, checkSubmission } from "../checks/jobs.js";
import { SECOND, stop, type Timer } from "../clock.js";
import { limitOf } from "../scenario.js";
import type { World } from "../world.js";

const TICK_MS = 500;
const SHORTEST_POLL_MS = 2 * SECOND;

export class Supervisor {
  readonly policy = new ScalingPolicy("bpsim-");
  readonly goals = new Map<string, Goal>();
  private readonly usedFrom = new Map<string, number>();
  /** The pools that have ever given up. */
  readonly stopped = new Set<string>();
  /** When each submit command was run, by pool. */
  readonly submissions = new Map<string, number[]>();
  private ticker?: Timer;
  private poller?: Timer;
  private eventAt = 0;
  private pollRequestedAt = 0;
  private isPolling = false;

  constructor(private readonly world: World) {
    for (const { config } of world.scenario.pools) this.policy.addPool(config);
    world.server.core.setPools(this.policy.capacities());
    this.tickSoon();
  }

  /** Whether the pool has been asked for no jobs at any moment since then. */
  wasUnusedSince(pool: string, time: number): boolean {
    const goal = this.goals.get(pool);
    return goal === undefined || limitOf(goal) === 0 || this.usedFrom.get(pool)! >= time;
  }

  setGoal(pool: string, goal: Goal): void {
    if (this.wasUnusedSince(pool, Infinity)) this.usedFrom.set(pool, this.world.clock.now);
    this.goals.set(pool, goal);
    this.handle({ type: "goal", pool, goal });
  }

  handle(event: PolicyEvent): void {
    this.world.log?.("policy hears", event);
    if (!["queried", "queryFailed", "inspected"].includes(event.type)) this.eventAt = this.world.clock.now;
    this.apply(event);
    checkNoJobForgotten(this.world);
    this.tickSoon();
  }

  tickSoon(): void {
    const { clock } = this.world;
    if (this.ticker?.at === clock.now) return;
    stop(this.ticker);
    this.ticker = clock.after(0, () => this.tick());
  }

  /** Ticks and queries thin out while nothing happens, far more than real ones: hours in a queue must cost little. */
  private tick(): void {
    const { clock, server, seen } = this.world;
    this.ticker = clock.after(Math.max(4 * TICK_MS, (clock.now - this.eventAt) / 2), () => this.tick());
    const load = server.core.load(clock.now);
    for (const { awaitsLargerNode, poolTiers } of load.demands) {
      if (awaitsLargerNode) seen.add(poolTiers.length > 0 ? "larger node awaited" : "unseen node awaited");
    }
    this.apply({ type: "tick", load });
  }

  private pollLater(): void {
    const { clock, batchSystem } = this.world;
    if (this.isPolling) return;
    const at = clock.now + Math.max(SHORTEST_POLL_MS, clock.now - this.pollRequestedAt);
    if (this.poller !== undefined && this.poller.at <= at) return;
    stop(this.poller);
    this.poller = clock.at(at, () => {
      this.poller = undefined;
      this.isPolling = true;
      batchSystem.query(({ jobs, askedAt }) => {
        this.isPolling = false;
        this.handle(jobs ? { type: "queried", answer: { jobs, askedAt } } : { type: "queryFailed", askedAt });
        this.pollLater();
      });
    });
  }

  private apply(event: PolicyEvent): void {
    for (const instruction of this.policy.handle(event, this.world.clock.now)) this.carryOut(instruction);
  }

  private carryOut(instruction: PolicyInstruction): void {
    const { clock, server, batchSystem, log } = this.world;
    if (instruction.type !== "pollSoon") log?.("policy says", instruction);
    switch (instruction.type) {
      case "submit": {
        const { pool, tag } = instruction;
        this.submissions.set(pool, [...(this.submissions.get(pool) ?? []), clock.now]);
        batchSystem.submit(instruction, (result) => this.handle({ type: "submitted", pool, tag, result }));
        return checkSubmission(this.world, pool);
      }
      case "cancel": {
        const { ids } = instruction;
        checkCancellation(this.world, ids);
        return batchSystem.cancel(ids, (failure) => this.handle({ type: "cancelled", ids, failure }));
      }
      case "inspect": {
        const { pool, job, asksRecords } = instruction;
        const { id } = job;
        return batchSystem.inspect(id, asksRecords, (sign) => this.handle({ type: "inspected", pool, id, sign }));
      }
      case "explain": {
        const { pool, job } = instruction;
        return batchSystem.explain(job.id, (end) => this.handle({ type: "explained", pool, id: job.id, end }));
      }
      case "announce":
        if (instruction.event === "jobSubmitted") batchSystem.history.get(instruction.job.id)!.isKnown = true;
        if (instruction.event === "jobEnded") checkEnd(this.world, instruction.job.id);
        return;
      case "pollSoon":
        this.pollRequestedAt = clock.now;
        return this.pollLater();
      case "stopped":
        checkStop(this.world, instruction.pool);
        this.stopped.add(instruction.pool);
        return;
      case "drain":
        server.core.drain(instruction.id, clock.now);
        return server.decideSoon();
      case "drop":
        server.core.drop(instruction.id, clock.now);
        return server.decideSoon();
      case "setJobEnd":
        server.core.setJobEnd(instruction.id, instruction.endsAt, clock.now);
        return server.decideSoon();
      case "setJobVerdict":
        server.core.setJobVerdict(instruction.id, instruction.verdict);
        return server.decideSoon();
      case "setPools":
        server.core.setPools(instruction.pools);
        return server.decideSoon();
    }
  }
}
