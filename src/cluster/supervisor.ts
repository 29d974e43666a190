import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import type { Recorder } from "../monitor/recorder.js";
import type { JobView } from "../protocol/views.js";
import type { SchedulerServer } from "../scheduler/server.js";
import type { Backend, PoolBackend } from "./backends/backend.js";
import type { Announce } from "./events.js";
import type { ScalingPolicy } from "./policy/scaling-policy.js";
import type { Instruction, PolicyEvent } from "./policy/types.js";

const TICK_MS = 500;
/** A loop of single tasks raises a new demand every time round. */
const DEMAND_TICK_MS = 100;

export interface SupervisorParts {
  policy: ScalingPolicy;
  server: SchedulerServer;
  backend: Backend;
  announce: Announce;
  recorder: Recorder;
  /** The most workers that somebody is waiting for. */
  awaitedWorkers(): number;
  /** Whether a call of `scale` or `adapt` on this pool has yet to settle. */
  isPursued(pool: string): boolean;
  afterTick(): void;
}

/** Feeds the scaling policy with what happens, and carries out what it decides. */
export class Supervisor {
  readonly #pools = new Map<string, PoolBackend>();
  #ticker?: NodeJS.Timeout;
  #dueTick?: NodeJS.Immediate;
  #tickedAt = -Infinity;
  #isStopped = false;
  #haveJobsChanged = false;

  constructor(private readonly parts: SupervisorParts) {
    const { server, announce } = parts;
    server.on("workerJoined", (worker) => {
      announce("workerJoined", worker);
      this.#haveJobsChanged = true;
      this.tickSoon();
    });
    server.on("workerLeft", (worker, reason) => {
      announce("workerLeft", worker, reason);
      if (worker.jobId !== undefined) this.handle({ type: "workerLeft", jobId: worker.jobId, reason });
    });
    server.on("workerRefused", ({ message }) => this.notify(`A worker was refused. ${message}`));
    server.on("demand", () => {
      if (performance.now() - this.#tickedAt >= DEMAND_TICK_MS) this.tickSoon();
    });
  }

  addPool(pool: PoolBackend): void {
    this.#pools.set(pool.config.name, pool);
    this.parts.policy.addPool(pool.config);
    if (this.#ticker) this.#carryOut({ type: "offer" });
  }

  jobs(): JobView[] {
    return this.#isStopped ? [] : this.parts.policy.jobs().map((job) => this.#withLogPath(job));
  }

  start(): void {
    this.#ticker = setInterval(() => this.tick(), TICK_MS).unref();
    this.#carryOut({ type: "offer" });
  }

  stop(): void {
    this.#isStopped = true;
    clearInterval(this.#ticker);
    clearImmediate(this.#dueTick);
  }

  handle(event: PolicyEvent): void {
    if (this.#isStopped) return;
    this.#haveJobsChanged = true;
    this.#apply(event);
    this.tickSoon();
  }

  tickSoon(): void {
    if (!this.#isStopped) this.#dueTick ??= setImmediate(() => this.tick());
  }

  tick(): void {
    clearImmediate(this.#dueTick);
    this.#dueTick = undefined;
    this.#tickedAt = performance.now();
    const { server, recorder } = this.parts;
    const load = server.load();
    recorder.onLoad(load, Date.now());
    this.#apply({ type: "tick", load, awaitedWorkers: this.parts.awaitedWorkers() });
    if (this.#haveJobsChanged) server.publishJobs(this.jobs());
    this.#haveJobsChanged = false;
    this.parts.afterTick();
  }

  notify(message: string): void {
    notify(message);
    this.parts.announce("notice", message);
  }

  #apply(event: PolicyEvent): void {
    for (const instruction of this.parts.policy.handle(event, Date.now())) this.#carryOut(instruction);
  }

  #carryOut(instruction: Instruction): void {
    const { policy, server, backend, announce, recorder } = this.parts;
    switch (instruction.type) {
      case "submit":
        return void this.#submit(instruction);
      case "cancel":
        return void this.#cancel(instruction.ids);
      case "explain":
        return void this.#explain(instruction);
      case "pollSoon":
        return backend.pollSoon();
      case "drain":
        return server.drain(instruction.id);
      case "drop":
        return server.drop(instruction.id);
      case "setJobEnd":
        return server.setJobEnd(instruction.id, instruction.endsAt);
      case "offer":
        return server.setPools(policy.offers().flatMap((offer) => backend.refine?.(offer) ?? offer));
      case "notify":
        return this.notify(instruction.message);
      case "announce":
        recorder.onJob(instruction.event, this.#withLogPath(instruction.job), Date.now());
        return announce(instruction.event, this.#withLogPath(instruction.job));
      case "stopped":
        return this.#onStopped(instruction.pool, instruction.error);
    }
  }

  #onStopped(pool: string, error: Error): void {
    const cause = this.#willReject(pool, error) ? "" : ` ${error.message}`;
    this.notify(`The pool "${pool}" has stopped, until \`scale\` or \`adapt\` is called again.${cause}`);
    this.parts.announce("poolStopped", pool, error);
  }

  /** Whether a call or a task is sure to get this error, so that a notice need not give it too. */
  #willReject(pool: string, error: Error): boolean {
    const { policy, server } = this.parts;
    const { unfinished, workers } = server.load();
    const awaited = this.parts.awaitedWorkers();
    return (
      this.parts.isPursued(pool) ||
      (awaited > workers.length && policy.whyNotWorkers(awaited) === error) ||
      (unfinished > 0 && workers.length === 0 && policy.pools.every(({ failure }) => failure))
    );
  }

  async #submit({ pool, tag, count }: Extract<Instruction, { type: "submit" }>): Promise<void> {
    this.handle({ type: "submitted", pool, tag, result: await this.#pools.get(pool)!.submit(tag, count) });
  }

  async #explain({ pool, id, status }: Extract<Instruction, { type: "explain" }>): Promise<void> {
    this.handle({ type: "explained", pool, id, end: await this.#pools.get(pool)!.explain(id, status) });
  }

  async #cancel(ids: string[]): Promise<void> {
    const failure = await this.parts.backend.cancel(ids).then(() => undefined, messageOf);
    this.handle({ type: "cancelled", ids, failure });
  }

  #withLogPath(job: JobView): JobView {
    return { ...job, logPath: this.#pools.get(job.pool)!.logPath(job.id) };
  }
}
