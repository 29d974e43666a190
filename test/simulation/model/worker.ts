// Stands for src/worker/worker.ts and shift.ts.
import type { Definition, FromWorker, GroupDefinition, Report, ToWorker } from "../../../src/protocol/messages.js";
import type { Value } from "../../../src/values/types.js";
import { leaveTime } from "../../../src/protocol/walltime.js";
import { MINUTE, SECOND, stop, type Timer } from "../clock.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";
import type { Job } from "./batch-system.js";
import { Pipe } from "./pipe.js";
import { Slot } from "./slot.js";

const DEATH_TIMEOUT_MS = MINUTE;

export interface ClientState {
  groups: Map<number, Definition & GroupDefinition>;
  shared: Map<number, Value>;
}

/** A process in a job. */
export class Worker {
  shift?: Shift;
  private leavesAt = Infinity;
  private readonly firstJoinedAt: number;
  private deadline?: Timer;
  private rejoining?: Timer;

  constructor(
    private readonly world: World,
    readonly job: Job,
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
    stop(this.deadline);
    this.deadline = this.world.clock.after(leftMs, () => this.leave("walltime"));
  }

  leave(reason: "walltime" | "signal"): void {
    this.shift?.sayGoodbye(reason);
    this.exit(true);
  }

  exit(isClean: boolean): void {
    stop(this.deadline);
    stop(this.rejoining);
    this.shift?.end();
    this.world.workers.delete(this);
    this.world.batchSystem.onWorkerExit(this.job, this, isClean);
  }

  /** All that is under way is lost. Each end finds out by itself, and until then goes on as before. */
  pullCable(): void {
    const { clock, random, scenario, server } = this.world;
    const { shift } = this;
    if (shift === undefined || shift.up.isCut) return;
    shift.up.isCut = shift.down.isCut = true;
    const noticedMs = (): number => scenario.heartbeatTimeoutMs * (1 + random.next() / 4);
    clock.after(noticedMs(), () => server.onGone(shift.id));
    this.rejoining = clock.after(noticedMs(), () => {
      shift.end();
      this.shift = undefined;
      const mendedMs = random.spread(SECOND / 10, 4 * DEATH_TIMEOUT_MS);
      const next = mendedMs < DEATH_TIMEOUT_MS ? () => this.join() : () => this.exit(false);
      this.rejoining = clock.after(Math.min(mendedMs, DEATH_TIMEOUT_MS), next);
    });
  }

  private join(): void {
    const { clock, server } = this.world;
    const { id: jobId, pool } = this.job;
    const shift = (this.shift = new Shift(this.world, this));
    const hello = {
      type: "worker",
      version: "",
      jobId,
      pool: pool.config.name,
      host: "node",
      address: "",
      resources: pool.worker,
      leftMs: this.leavesAt - clock.now,
      ageMs: clock.now - this.firstJoinedAt,
      cachesValues: pool.cachesValues,
    } as const;
    shift.up.then(() => server.admitWorker(shift.id, hello, shift.down));
  }
}

/** A worker's time on one connection. */
export class Shift {
  readonly id: number;
  readonly up: Pipe<FromWorker>;
  readonly down: Pipe<ToWorker>;
  readonly slots: Slot[] = [];
  readonly clients = new Map<number, ClientState>();
  readonly copies = new Set<string>();
  private isOver = false;

  constructor(
    readonly world: World,
    readonly worker: Worker,
  ) {
    this.id = world.server.nextPeerId();
    this.up = new Pipe(world, (messages) => world.server.fromWorker(this.id, messages));
    this.down = new Pipe(world, (messages) => messages.forEach((message) => this.isOver || this.onMessage(message)));
  }

  report(report: Report): void {
    const { clock, random, scenario, seen } = this.world;
    this.up.send([report]);
    if (!random.chance(scenario.odds.repeatedReport)) return;
    seen.add("repeated report");
    clock.after(random.spread(0.01, 10 * SECOND), () => this.isOver || this.up.send([report]));
  }

  sayGoodbye(reason: "walltime" | "signal"): void {
    for (const slot of this.slots) slot?.attempt?.salvage();
    this.up.send([{ type: "leaving", reason }]);
  }

  end(): void {
    this.isOver = true;
    for (const slot of this.slots) slot?.attempt?.abandon();
    this.up.then(() => this.world.server.onGone(this.id));
  }

  private onMessage(message: ToWorker): void {
    switch (message.type) {
      case "run":
        for (const { file } of message.files) this.copies.add(file);
        return (this.slots[message.slot] ??= new Slot(this)).add(message, this.client(message));
      case "cancel":
        return this.slots[message.slot]?.cancel(message.batch, message.position);
      case "recall":
        return this.slots[message.slot]?.recall();
      case "clientJoined":
        return void this.clients.set(message.client, { groups: new Map(), shared: new Map() });
      case "clientLeft":
        this.clients.delete(message.client);
        for (const slot of this.slots) if (slot?.attempt?.batch.client === message.client) slot.attempt.killRunner();
        return;
      case "define":
        return void this.client(message).groups.set(message.group, message);
      case "share":
        return void this.client(message).shared.set(message.shared, message.value);
      case "forget":
        return void this.client(message).groups.delete(message.group);
      case "release":
        return void this.client(message).shared.delete(message.shared);
      case "discard":
        return void this.copies.delete(message.file);
      case "deadline":
        return this.worker.leaveIn(message.leftMs);
      case "leave":
        return this.worker.exit(true);
    }
  }

  private client({ type, client }: { type: string; client: number }): ClientState {
    return this.clients.get(client) ?? violate("protocol", `worker ${this.id} got "${type}" for an unknown client`);
  }
}
