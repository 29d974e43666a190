// Takes the place of src/scheduler/server.ts, which is all sockets and timers. Every decision is the real core's.
import type { FromClient, ParentTask, ToClient, ToWorker, WorkerHello } from "../../../src/protocol/messages.js";
import type { FromWorker } from "../../../src/protocol/worker-messages.js";
import type { WorkerResources } from "../../../src/protocol/resources.js";
import { forEachReference, isStored, type Argument } from "../../../src/values/types.js";
import { Scheduler } from "../../../src/scheduler/core/scheduler.js";
import { checkResumedStates } from "../checks/conversation.js";
import { countMemoryKill } from "../checks/memory.js";
import { RecordChecks } from "../checks/record.js";
import { checkScheduler } from "../checks/scheduler.js";
import type { World } from "../world.js";
import type { Pipe } from "./pipe.js";
import type { TaskRecord } from "./task.js";

/** Now and then the server is busy for this long, so that several events meet one decision. */
export const BUSY_SERVER_MS = 20;

export class Server {
  readonly core = new Scheduler();
  /** When a worker first joined from each of the scenario's kinds of node. */
  readonly firstJoins = new Map<WorkerResources, number>();
  /** For each batch of an MPI task, the workers on whose nodes its ranks are. */
  readonly placements = new Map<number, number[]>();
  private readonly workers = new Map<number, Pipe<ToWorker>>();
  private readonly clients = new Map<number, Pipe<ToClient>>();
  private readonly recordChecks: RecordChecks;
  private lastPeerId = 0;
  private isDecisionDue = false;

  constructor(private readonly world: World) {
    this.recordChecks = new RecordChecks(world);
  }

  nextPeerId(): number {
    return ++this.lastPeerId;
  }

  admitClient(id: number, pipe: Pipe<ToClient>, parent?: ParentTask): void {
    this.clients.set(id, pipe);
    this.core.onClientJoined(id, { cwd: "/", nodeFlags: [], parent });
    this.decideSoon();
  }

  admitWorker(id: number, hello: WorkerHello, pipe: Pipe<ToWorker>): void {
    this.world.log?.(`worker ${id} joins`, hello);
    this.workers.set(id, pipe);
    if (!this.firstJoins.has(hello.resources)) this.firstJoins.set(hello.resources, this.world.clock.now);
    this.core.onWorkerJoined(id, hello, this.world.clock.now);
    this.decideSoon();
  }

  fromClient(id: number, messages: FromClient[]): void {
    // The core has ended the client of a task whose attempt is over.
    if (!this.core.state.clients.has(id)) return;
    for (const message of messages) {
      this.world.log?.(`from client ${id}`, message);
      if (message.type === "submit") this.announce(message.items);
      else if (message.type === "define") this.announce([message.fn, message.args]);
      else if (message.type === "share") this.announce(message.value);
      this.recordChecks.onClientMessage(message);
      this.core.onClientMessage(id, message);
    }
    this.decideSoon();
  }

  fromWorker(id: number, messages: FromWorker[]): void {
    if (!this.workers.has(id)) return;
    for (const message of messages) {
      this.world.log?.(`from worker ${id}`, message);
      if (message.type === "report") this.announce(message.outcomes);
      if (message.type === "report" && message.hasYielded) this.world.seen.add("task yielded");
      if (message.type === "report" && message.outOfMemory) countMemoryKill(this.world, id, message);
      if (message.type === "sent" || message.type === "saved") this.announce(message.value);
      this.core.onWorkerMessage(id, message, this.world.clock.now);
    }
    this.decideSoon();
  }

  onGone(id: number): void {
    if (!this.workers.delete(id) && !this.clients.delete(id)) return;
    this.world.log?.(`peer ${id} is gone`);
    // A worker that said goodbye is no longer among these.
    const { batches = [], guests = [] } = this.core.state.workers.get(id) ?? {};
    const guestBatches = [...guests].flatMap(([lane]) => lane.batches);
    for (const { group, ranges, reported } of [...batches.values(), ...guestBatches]) {
      for (const { index, size } of ranges.slice(reported)) {
        for (let nth = 0; nth < size; nth++) this.recordOf(group.definition.group, index + nth).vanishings++;
      }
    }
    this.core.onDisconnected(id, this.world.clock.now);
    this.decideSoon();
  }

  recordOf(group: number, index: number): TaskRecord {
    return this.world.tasks.find((task) => task.group === group && task.index === index)!;
  }

  decideSoon(): void {
    if (this.isDecisionDue) return;
    this.isDecisionDue = true;
    this.world.clock.after(this.world.random.chance(0.1) ? BUSY_SERVER_MS : 0, () => this.decide());
  }

  private decide(): void {
    const { clock, values, supervisor, log, seen, scenario } = this.world;
    this.isDecisionDue = false;
    const { toWorkers, toClients, filesToDelete, joined, left, hasNewDemand } = this.core.decide(clock.now);
    checkScheduler(this.world);
    this.recordChecks.onDecided();
    for (const [id, messages] of toWorkers) {
      log?.(`to worker ${id}`, messages);
      for (const message of messages) {
        if (message.type === "run" && message.placement !== undefined) this.notePlacement(id, message.batch);
        if (message.type === "run" && scenario.odds.talk > 0) checkResumedStates(this.world, message, id);
      }
      this.workers.get(id)?.send(messages);
    }
    for (const [id, messages] of toClients) {
      const news = messages.filter(({ type }) => type !== "status");
      if (news.length === 0) continue;
      log?.(`to client ${id}`, news);
      for (const message of news) if (message.type === "settled") this.recordChecks.onSettled(message);
      this.clients.get(id)?.send(news);
    }
    for (const file of filesToDelete) values.files.delete(file);
    for (const { view, reason } of left) {
      seen.add(`worker left: ${reason}`);
      supervisor.handle({ type: "workerLeft", jobId: view.jobId!, reason });
    }
    if (joined.length > 0 || hasNewDemand) supervisor.tickSoon();
  }

  /** A placement names hosts, and here all workers of a job have the same. */
  private notePlacement(worker: number, batch: number): void {
    const holds = this.core.state.workers.get(worker)?.batches.get(batch)?.lane.holds ?? [];
    this.placements.set(
      batch,
      holds.map((hold) => hold.worker.id),
    );
  }

  private announce(argument: Argument): void {
    forEachReference(argument, (reference) => isStored(reference) && this.world.values.announced.add(reference.file));
  }
}
