// Stands for src/worker/session.ts: the shell around the worker's real core.
import type { ToWorker, WorkerHello } from "../../../src/protocol/messages.js";
import type { FromWorker, Report } from "../../../src/protocol/worker-messages.js";
import type { DepartureReason, WorkerEvent, WorkerInstruction } from "../../../src/worker/core/events.js";
import { WorkerCore } from "../../../src/worker/core/worker-core.js";
import { WorkerChecks } from "../checks/worker.js";
import { SECOND, stop, type Timer } from "../clock.js";
import type { World } from "../world.js";
import { JobMemory, WORKER_BYTES } from "./job-memory.js";
import { Pipe } from "./pipe.js";
import { eventLoopDelayMs, Runner } from "./runner.js";
import type { Worker } from "./worker.js";

/** A worker's time on one connection. */
export class Session {
  readonly id: number;
  readonly up: Pipe<FromWorker>;
  readonly down: Pipe<ToWorker>;
  readonly core: WorkerCore;
  readonly checks: WorkerChecks;
  /** Absent where no task is hungry, since samples are many events. */
  readonly memory: WorkerHello["memory"];
  readonly jobMemory = new JobMemory(this);
  readonly runners = new Map<number, Runner>();
  /** The large values that are copied to this node, each with the time at which its copy is complete. */
  readonly copiedFiles = new Map<string, number>();
  private wakeTimer?: Timer;
  private isOver = false;

  constructor(
    readonly world: World,
    readonly worker: Worker,
  ) {
    const { resources } = worker;
    const devices = Array.from({ length: resources.gpus }, (_, device) => String(device));
    this.id = world.server.nextPeerId();
    if (world.scenario.odds.hunger > 0) this.memory = { limitBytes: resources.memoryBytes, ownBytes: WORKER_BYTES };
    this.core = new WorkerCore({ resources, devices, nodeFlags: [], memory: this.memory });
    this.checks = new WorkerChecks(this);
    this.up = new Pipe(world, (messages) => world.server.fromWorker(this.id, messages));
    this.down = new Pipe(world, (messages) => messages.forEach((message) => this.onMessage(message)));
  }

  get liveRunners(): Runner[] {
    return [...this.runners.values()].filter(({ isAlive }) => isAlive);
  }

  /** The runners of other workers whose MPI task has ranks on this node. */
  get guests(): Runner[] {
    const { server, workers } = this.world;
    if (server.placements.size === 0) return [];
    const others = [...workers].flatMap(({ session }) => (session && session !== this ? session.liveRunners : []));
    return others.filter(({ batch }) => batch && server.placements.get(batch.run.batch)?.includes(this.id));
  }

  leave(reason: DepartureReason): void {
    if (reason === "signal") this.tellCore({ ...this.takeSample(), isLast: true });
    this.tellCore(this.mustLeave(reason));
  }

  end(): void {
    this.isOver = true;
    stop(this.wakeTimer);
    for (const runner of this.runners.values()) runner.vanish();
    const { guests } = this;
    for (const runner of guests) runner.loseRanks();
    // The scheduler may hear of the lost ranks before it hears of the lost worker.
    if (guests.length > 0) this.up.stall(this.world.random.spread(1, 5 * SECOND));
    this.up.then(() => this.world.server.onGone(this.id));
  }

  tellCore(event: WorkerEvent): void {
    if (this.isOver) return;
    const { clock, log } = this.world;
    const events = [event];
    for (const next of events) {
      if (this.isOver) return;
      const instructions = this.core.handle(next, clock.now);
      log?.(`worker ${this.id} handles ${next.type}`, {
        runner: "runner" in next ? next.runner : undefined,
        instructions,
      });
      for (const instruction of instructions) this.carryOut(instruction, events);
    }
    if (!this.isOver) this.setWakeTimer();
  }

  private mustLeave(reason: DepartureReason): WorkerEvent {
    const journals = new Map([...this.runners].map(([id, runner]) => [id, [...runner.journal]]));
    return { type: "mustLeave", reason, journals };
  }

  private takeSample(): Extract<WorkerEvent, { type: "memorySampled" }> {
    const runners = new Map(this.liveRunners.map((runner) => [runner.id, runner.measure()]));
    return { type: "memorySampled", runners, ownBytes: WORKER_BYTES, tookMs: this.world.random.spread(1, 200) };
  }

  private onMessage(message: ToWorker): void {
    if (this.isOver) return;
    this.checks.onMessage(message);
    if (message.type === "discard") {
      this.copiedFiles.delete(message.file);
    } else if (message.type === "deadline") {
      this.worker.leaveIn(message.leftMs);
    } else if (message.type === "outputTaken") {
      throw new Error("Simulated tasks print nothing.");
    } else if (message.type === "stateKept") {
      this.runners.get(message.runner)?.onStateKept(message.request);
    } else if (message.type === "messageTaken" || message.type === "endSteps") {
      // Simulated tasks send too little to be held back, and their ranks end with their runner.
    } else if (message.type === "areYouThere") {
      this.world.clock.after(SECOND, () => this.isOver || this.up.send([{ type: "stillHere", batch: message.batch }]));
    } else if (message.type === "leave") {
      this.worker.exit(true);
    } else if (message.type === "clientJoined") {
      const { type, client, root, ...context } = message;
      this.tellCore({ type, client, root, context, runnersInCwd: [...this.runners.keys()] });
    } else {
      this.tellCore(message);
    }
    if (message.type === "clientLeft") this.checks.onClientGone(message.client);
  }

  private setWakeTimer(): void {
    const { wakeAt } = this.core;
    if (wakeAt >= (this.wakeTimer?.at ?? Infinity)) return;
    stop(this.wakeTimer);
    this.wakeTimer = this.world.clock.at(wakeAt + eventLoopDelayMs(this.world), () => {
      this.wakeTimer = undefined;
      this.tellCore({ type: "wake" });
    });
  }

  private carryOut(instruction: WorkerInstruction, events: WorkerEvent[]): void {
    if (instruction.type === "report") return this.report(instruction.report);
    if (instruction.type === "leave") return this.sayGoodbye(instruction.reason);
    if (instruction.type === "passOn" || instruction.type === "tellScheduler")
      return this.up.send([instruction.message]);
    if (instruction.type === "askToLeave") return void events.push(this.mustLeave("signal"));
    if (instruction.type === "sampleMemory") return void events.push(this.takeSample());
    if (instruction.type === "fetchFiles") return this.fetchFiles(instruction);
    if (instruction.type === "forwardOutput" || instruction.type === "freeMemory") return;

    const id = instruction.runner;
    if (instruction.type === "startRunner") {
      this.runners.set(id, new Runner(this, id, instruction.profile));
      return this.checks.onRunnerStarted();
    }
    const runner = this.runners.get(id)!;
    if (instruction.type === "tellRunner") runner.send(instruction.messages);
    else if (instruction.type === "requestStop") runner.isStopRequested = true;
    else if (instruction.type === "killRunner") runner.kill();
    else if (instruction.type === "abortTask") runner.abort(instruction.reason);
    else if (instruction.type === "markSettled") return;
    else if (instruction.type === "markIdle") runner.isMarkedIdle = true;
    else events.push({ type: "journalRead", runner: id, journal: [...runner.journal] });
  }

  private sayGoodbye(reason: DepartureReason): void {
    this.up.send([{ type: "leaving", reason }]);
    this.checks.onLeft();
    this.worker.exit(true);
  }

  private fetchFiles({ slot, batch, files }: Extract<WorkerInstruction, { type: "fetchFiles" }>): void {
    const { clock, random } = this.world;
    let completeAt = clock.now;
    for (const { file } of files) {
      if (!this.copiedFiles.has(file)) this.copiedFiles.set(file, clock.now + random.spread(1, 100));
      completeAt = Math.max(completeAt, this.copiedFiles.get(file)!);
    }
    clock.at(completeAt, () => this.tellCore({ type: "filesFetched", slot, batch }));
  }

  private report(report: Report): void {
    const { clock, random, scenario, seen } = this.world;
    this.checks.onReport(report);
    this.up.send([report]);
    if (!random.chance(scenario.odds.repeatedReport)) return;
    seen.add("repeated report");
    clock.after(random.spread(0.01, 10 * SECOND), () => {
      if (!this.isOver) this.up.send([report]);
    });
  }
}
