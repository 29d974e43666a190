// Takes the place of src/cluster/supervisor.ts and src/batch/poller.ts, which run on real timers. Every decision is the
// real policy's.
import { ScalingPolicy } from "../../../src/cluster/policy/scaling-policy.js";
import type { Goal, PolicyEvent, PolicyInstruction, QueueAnswer } from "../../../src/cluster/policy/types.js";
import { checkCancellation, checkStop, checkSubmission } from "../checks/jobs.js";
import { SECOND, stop, type Timer } from "../clock.js";
import type { World } from "../world.js";

const TICK_MS = 500;
const SHORTEST_POLL_MS = 2 * SECOND;

export class Supervisor {
  readonly policy = new ScalingPolicy("sim-");
  readonly goals = new Map<string, Goal>();
  /** The pools that have ever given up. */
  readonly stopped = new Set<string>();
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

  setGoal(pool: string, goal: Goal): void {
    this.goals.set(pool, goal);
    this.handle({ type: "goal", pool, goal });
  }

  handle(event: PolicyEvent): void {
    this.world.log?.("policy hears", event);
    if (event.type !== "queried") this.eventAt = this.world.clock.now;
    this.apply(event);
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
      batchSystem.query((answer?: QueueAnswer) => {
        this.isPolling = false;
        if (answer !== undefined) this.handle({ type: "queried", answer });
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
        const { pool, tag, count } = instruction;
        batchSystem.submit(pool, tag, count, (result) => this.handle({ type: "submitted", pool, tag, result }));
        return checkSubmission(this.world, pool);
      }
      case "cancel": {
        const { ids } = instruction;
        checkCancellation(this.world, ids);
        return batchSystem.cancel(ids, (failure) => this.handle({ type: "cancelled", ids, failure }));
      }
      case "explain": {
        const { pool, id } = instruction;
        return batchSystem.explain(id, (end) => this.handle({ type: "explained", pool, id, end }));
      }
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
      case "setPools":
        server.core.setPools(instruction.pools);
        return server.decideSoon();
    }
  }
}
