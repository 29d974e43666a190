// What holds on a worker. These checks see only its messages and its runners, and never look into its core.
import type { Batch, OwnSettings, ToWorker } from "../../../src/protocol/messages.js";
import type { Report } from "../../../src/protocol/worker-messages.js";
import { countRanks } from "../../../src/protocol/mpi.js";
import { coresFor } from "../../../src/protocol/resources.js";
import type { Argument, Value } from "../../../src/values/types.js";
import { LONGEST_EVENT_LOOP_DELAY_MS, STOP_CHECK_INTERVAL_MS } from "../model/runner.js";
import type { BatchInRunner, Runner } from "../model/runner.js";
import type { Session } from "../model/session.js";
import type { TaskRecord } from "../model/task.js";
import { violate, type Guarantee } from "../violation.js";

/** To kill a task may take a late message and two late timers. */
const KILL_DELAY_MS = 3 * LONGEST_EVENT_LOOP_DELAY_MS + 1;
/** With no verdicts and no samples, it takes ten lost workers to fail a task. It may climb through three sizes too. */
const MOST_ENDED_JOBS = 20;

/** What has happened to one batch. Each count is of tasks from its first on. */
interface BatchHistory {
  batch: Batch;
  wasSentToRunner: boolean;
  started: number;
  journaled: number;
  reported: number;
  /** The tasks from this position on have been given back. */
  returnedFrom: number;
  /** When the worker heard that the task at each position is cancelled. */
  cancelledAt: (number | undefined)[];
}

export class WorkerChecks {
  private readonly byId = new Map<number, BatchHistory>();
  /** A runner is not told a batch's number, but gets the same list of items. */
  private readonly byItems = new Map<Argument[], BatchHistory>();

  constructor(private readonly session: Session) {}

  /** An item's first number is its task's id. That is lost if it was in a file that has been deleted. */
  taskAt(items: Argument[], position: number): TaskRecord | undefined {
    const { tasks, values } = this.session.world;
    const [id] = [items[position]].flat(2);
    return tasks[values.decode(id as Value)];
  }

  settingsOf({ run, group }: BatchInRunner): OwnSettings {
    return this.byItems.get(run.items)!.batch.settings ?? group.settings;
  }

  onJobEndedBy({ batch }: Runner): void {
    const task = batch && this.taskAt(batch.run.items, batch.outcomes.length);
    if (task === undefined) return;
    task.endedJobs++;
    if (task.endedJobs > MOST_ENDED_JOBS) violate("kills", `task ${task.id} has ended ${task.endedJobs} jobs`);
  }

  onMessage(message: ToWorker): void {
    const { world } = this.session;
    if (message.type === "run") {
      if (message.placement !== undefined) this.checkPlacement(message);
      if (message.slot >= this.mostRunners) this.fail("resources", `has no slot ${message.slot}`);
      const history: BatchHistory = {
        batch: message,
        wasSentToRunner: false,
        started: 0,
        journaled: 0,
        reported: 0,
        returnedFrom: message.items.length,
        cancelledAt: [],
      };
      this.byId.set(message.batch, history);
      this.byItems.set(message.items, history);
    } else if (message.type === "cancel") {
      const { batch, cancelledAt } = this.byId.get(message.batch)!;
      const positions = message.position === undefined ? batch.items.keys() : [message.position];
      for (const position of positions) cancelledAt[position] ??= world.clock.now;
    } else if (message.type === "recall") {
      world.seen.add("lane recalled");
    }
  }

  onReport({ batch: id, from, outcomes, crash, returnFrom, isStalled }: Report): void {
    const history = this.byId.get(id)!;
    const { batch, started, cancelledAt } = history;
    history.reported = from + outcomes.length;
    history.returnedFrom = Math.min(history.returnedFrom, returnFrom ?? Infinity);
    for (let position = history.returnedFrom; position < started; position++) {
      if (cancelledAt[position] === undefined) this.fail("outcome", `gave back a task of batch ${id} that had started`);
    }
    // A runner that dies as it starts is taken for the first task's crash, so that nothing is tried for ever.
    const firstTask = this.taskAt(batch.items, 0);
    if (crash !== undefined && !history.wasSentToRunner && firstTask !== undefined) firstTask.crashes++;

    const { seen } = this.session.world;
    if (returnFrom === 0) seen.add("batch given back");
    else if (isStalled && history.returnedFrom < batch.items.length) seen.add("batch cut short");
  }

  /** No two runners share a GPU, and idle runners do not pile up. */
  onRunnerStarted(): void {
    const { liveRunners } = this.session;
    const devices = liveRunners.flatMap(({ profile }) => profile.devices);
    if (new Set(devices).size < devices.length) this.fail("resources", "has two runners on one GPU");
    if (liveRunners.length > this.mostRunners + 1) this.fail("resources", "has too many runners");
  }

  /** The runner suits the batch, and all that runs fits the worker, whatever the scheduler's books say. */
  onBatchSent(runner: Runner, batch: BatchInRunner): void {
    const history = this.byItems.get(batch.run.items)!;
    history.wasSentToRunner = true;
    const { client, needsNewRunner } = history.batch;
    const { need } = this.settingsOf(batch);
    const { resources } = this.session.worker;
    if (runner.client !== client) this.fail("resources", "gave a batch to another client's runner");
    if (needsNewRunner && runner.batchCount > 1) this.fail("blame", "gave a suspect task to a used runner");
    const cores = history.batch.placement?.coresPerRank ?? coresFor(need, resources);
    if (runner.profile.cores !== cores || runner.profile.devices.length !== need.gpus) {
      this.fail("resources", "gave a batch to a runner with other cores or GPUs than it needs");
    }
    this.checkNotOversubscribed();
  }

  onTaskStart({ run, outcomes }: BatchInRunner): void {
    const history = this.byItems.get(run.items)!;
    const position = outcomes.length;
    history.started++;
    if (position >= history.returnedFrom) this.fail("outcome", "started a task that it had given back");
    const cancelledForMs = this.session.world.clock.now - (history.cancelledAt[position] ?? Infinity);
    if (cancelledForMs >= STOP_CHECK_INTERVAL_MS) {
      this.fail("stopping", `started a task ${cancelledForMs} ms after it was cancelled`);
    }
  }

  /** A task has ended by itself, so it must not have been due to be killed. Until its deadline, none is. */
  onTaskEnd(batch: BatchInRunner): void {
    const { run, group, outcomes, taskStartedAt } = batch;
    const { graceMs } = group.settings;
    const delayMs = graceMs === undefined ? KILL_DELAY_MS : graceMs + 2 * KILL_DELAY_MS;
    const { now } = this.session.world.clock;
    const cancelledAt = this.byItems.get(run.items)!.cancelledAt[outcomes.length] ?? Infinity;
    const timeoutAt = Math.max(taskStartedAt!, run.deadline) + (this.settingsOf(batch).timeoutMs ?? Infinity);
    if (now > Math.max(cancelledAt, run.deadline) + delayMs) this.fail("stopping", "let a cancelled task run on");
    if (now > timeoutAt + delayMs) this.fail("stopping", "let a task run past its timeout");
  }

  onJournaled({ run }: BatchInRunner): void {
    this.byItems.get(run.items)!.journaled++;
  }

  onClientGone(client: number): void {
    // The worker may have yet to hear that a task with a `grace` has ended.
    const isLeft = this.session.liveRunners.some((runner) => runner.root === client && !runner.mayHaveGrace);
    if (isLeft) this.fail("retention", `keeps a runner of client ${client}, which has left`);
  }

  /** A worker that leaves in good order has reported all that its runners had finished. */
  onLeft(): void {
    for (const { batch } of this.session.liveRunners) {
      const history = batch && this.byItems.get(batch.run.items);
      if (history !== undefined && history.reported < history.journaled)
        this.fail("outcome", "left finished work behind");
    }
  }

  /** Only tasks that wait for their children let the runners outnumber the `processes`. */
  private get mostRunners(): number {
    const parents = [...this.byId.values()].filter(({ batch }) =>
      batch.items.some((_, position) => this.taskAt(batch.items, position)?.hasChildren ?? true),
    );
    const { world, worker } = this.session;
    return worker.resources.processes + (world.scenario.odds.children > 0 ? parents.length : 0);
  }

  private checkPlacement({ batch, items, placement, settings }: Batch): void {
    const { server, workers, seen } = this.session.world;
    const { coresPerRank, nodes } = placement!;
    const ids = server.placements.get(batch)!;
    const jobs = [...workers].filter(({ session }) => session && ids.includes(session.id)).map(({ job }) => job);
    if (jobs.some((job) => job !== this.session.worker.job)) this.fail("resources", "has an MPI task of two jobs");
    const ranksPerNode = Math.max(...nodes.map(({ ranks }) => ranks));
    const hasItsCpus = nodes.every(({ cpusOfRanks }) => cpusOfRanks!.every((cpus) => cpus.length === coresPerRank));
    // A task whose item is in a deleted file is not known.
    const wanted = this.taskAt(items, 0)?.settings.need.ranks ?? countRanks(placement!);
    if (!hasItsCpus || countRanks(placement!) !== wanted || settings?.need.cores !== ranksPerNode * coresPerRank) {
      this.fail("resources", "has an MPI task with too few cores");
    }
    seen.add(`MPI task on ${nodes.length} nodes`);
  }

  checkNotOversubscribed(): void {
    const { resources } = this.session.worker;
    let { processes, cores, memoryBytes, gpus } = resources;
    let licences = resources.resources.licence ?? 0;
    const { server } = this.session.world;
    // The ranks of a worker that the scheduler has given up may live on for a while.
    const guests = this.session.guests.filter(({ session }) => server.core.state.workers.has(session.id));
    const coreNumbers: number[] = [];
    for (const { batch, session, awaited } of [...this.session.liveRunners, ...guests]) {
      if (batch === undefined) continue;
      const { need } = session.checks.settingsOf(batch);
      const node = server.placements.get(batch.run.batch)?.indexOf(this.session.id) ?? -1;
      coreNumbers.push(...(batch.run.placement?.nodes[node]?.cpusOfRanks!.flat() ?? []));
      if (awaited === undefined && !batch.hasLeftWait) {
        processes--;
        cores -= coresFor(need, resources);
      }
      memoryBytes -= need.memoryBytes;
      gpus -= need.gpus;
      licences -= need.resources.licence ?? 0;
    }
    if (new Set(coreNumbers).size < coreNumbers.length || Math.max(...coreNumbers) >= resources.cores) {
      this.fail("resources", `gave MPI tasks the cores ${coreNumbers.join()}`);
    }
    if (Math.min(processes, cores, memoryBytes, gpus, licences) >= 0) return;
    const left = JSON.stringify({ processes, cores, memoryBytes, gpus, licences });
    this.fail("resources", `is oversubscribed, and has ${left} left`);
  }

  private fail(guarantee: Guarantee, what: string): never {
    violate(guarantee, `worker ${this.session.id} ${what}`);
  }
}
