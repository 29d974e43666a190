// Stands for a runner process (src/runner/), with its pipes and its journal as src/worker/runner-process.ts sees them.
import { NOTABLE_TASK_MS } from "../../../src/protocol/task-history.js";
import { MiB } from "../../../src/common/units.js";
import type { GroupDefinition } from "../../../src/protocol/messages.js";
import type { MemoryKill, RunnerEnd } from "../../../src/protocol/worker-messages.js";
import type { AbortReason, RunTasks, TasksDone, ToRunner } from "../../../src/protocol/pipe/messages.js";
import { isShared, isStored, type Argument, type Outcome, type Value } from "../../../src/values/types.js";
import type { RunnerEvent, RunnerMemory, RunnerProfile } from "../../../src/worker/core/events.js";
import { HEAP_SHARE, LOADING_LIMIT_MS } from "../../../src/worker/core/tuning.js";
import { SECOND, stop, type Timer } from "../clock.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";
import { Client } from "./client.js";
import { RUNNER_BYTES } from "./job-memory.js";
import type { Session } from "./session.js";
import { digest, killedProgramOf, messageFor, RANKS_LOST, thrownBy, type TaskRecord } from "./task.js";

const START_MS = 40;
const MPI_RUNS_AT_RISK = 4;
/** As in src/runner/task-loop.ts. */
export const STOP_CHECK_INTERVAL_MS = 2;
export const LONGEST_EVENT_LOOP_DELAY_MS = 80;
/** Sums of times are not exact. */
const ROUNDING_MS = 1e-6;

/** How late a worker sees a message or a timer. Now and then that is longer than a budget, so events change places. */
export function eventLoopDelayMs({ random }: World): number {
  return random.next() * (random.chance(0.03) ? LONGEST_EVENT_LOOP_DELAY_MS : 0.1);
}

/** A batch, from when the worker writes it to the pipe until the runner is done with it. */
export interface BatchInRunner {
  run: RunTasks;
  group: GroupDefinition;
  sentAt: number;
  outcomes: Outcome[];
  /** Both are absent until the first task starts. */
  startedAt?: number;
  taskStartedAt?: number;
  stopCheckedAt: number;
  /** What its task gives will be dropped. */
  isAborted?: boolean;
  /** Its task was stopped while it waited for its children, and cleans up without its cores. */
  hasLeftWait?: boolean;
}

export class Runner {
  isAlive = true;
  journal: Outcome[] = [];
  isStopRequested = false;
  batch?: BatchInRunner;
  batchCount = 0;
  bytes = RUNNER_BYTES;
  isMarkedIdle = false;
  /** Whether its latest batch had a `grace`. */
  mayHaveGrace = false;
  /** The client whose definitions it has, and the script that all its clients have descended from. */
  client?: number;
  root?: number;
  /** Its task's own client, while the task waits for that. */
  awaited?: Client;
  readonly groups = new Map<number, GroupDefinition>();
  readonly shared = new Map<number, Value>();
  private readonly loadedGroups = new Set<number>();
  private readonly world: World;
  private wasReady = false;
  private isExitSeen = false;
  /** The end of whatever it is doing: starting, loading or running a task. */
  private work?: Timer;
  private growth?: Timer;
  /** The most that it was seen to use in its present batch. */
  private seenBytes = 0;
  /** Its task is waiting for the answer to this `save`. */
  private saving?: { request: number; goOn: () => void };
  private lastRequest = 0;
  private pipeBusyUntil = 0;

  constructor(
    readonly session: Session,
    readonly id: number,
    readonly profile: RunnerProfile,
  ) {
    this.world = session.world;
    this.work = this.world.clock.after(START_MS, () => {
      this.wasReady = true;
      this.emit({ type: "ready", runner: id });
    });
  }

  // ---- What others do to it ----

  send(messages: ToRunner[]): void {
    for (const message of messages) {
      if (message.type === "define" || message.type === "share") this.serve(message.client);
      if (message.type === "forget") this.loadedGroups.delete(message.group);
      if (message.type === "run") this.onBatch(message);
      else if (message.type === "define") this.groups.set(message.group, message);
      else if (message.type === "share") this.shared.set(message.shared, message.value);
      else if (message.type === "forget") this.groups.delete(message.group);
      else if (message.type === "release") this.shared.delete(message.shared);
    }
  }

  private serve(client: number): void {
    const root = this.world.everyClient.get(client)!.root.id;
    if ((this.root ?? root) !== root) violate("resources", `runner ${this.id} serves two scripts`);
    const holdsOthers = client !== this.client && this.groups.size + this.shared.size > 0;
    if (holdsOthers) violate("protocol", `runner ${this.id} has the definitions of two clients`);
    this.client = client;
    this.root = root;
  }

  /** Another node of its MPI task has gone. The launcher may notice that at once, or never. */
  loseRanks(): void {
    const { clock, random, seen } = this.world;
    const { batch } = this;
    if (batch?.startedAt === undefined || batch.isAborted) return;
    seen.add("node of an MPI task lost");
    this.stopTask();
    if (random.chance(0.3)) return;
    this.work = clock.after(random.spread(0.1, SECOND), () => {
      batch.outcomes.push({ error: RANKS_LOST });
      this.finishBatch(batch, batch.isAborted ? { wasAborted: true, outcomes: [] } : {});
    });
  }

  /** By its worker. If that comes after the time limit, it counts as a timeout of the task that is running. */
  kill(): void {
    const { batch } = this;
    // Until the worker has seen the exit of a runner that has crashed, it cannot tell that from a long task.
    if (this.isExitSeen) return;
    const task = batch && this.presentTask(batch);
    if (task !== undefined && this.isPastTimeLimit(batch!)) {
      countTimeout(task);
      if (batch!.startedAt === undefined) this.world.seen.add("loading timed out");
    } else if (batch?.startedAt !== undefined) {
      this.world.seen.add("running task cancelled");
    }
    if (this.isAlive) this.die();
  }

  /** By its task, or from outside. Either way that task may be blamed, since the worker cannot know better. */
  crash(): void {
    const task = this.batch && this.presentTask(this.batch);
    if (task !== undefined) task.crashes++;
    this.die();
  }

  /** With its worker, so nobody hears of it. */
  vanish(): void {
    this.isAlive = false;
    this.stopTask();
  }

  abort(reason: AbortReason): void {
    const { clock, seen } = this.world;
    const { batch } = this;
    if (batch === undefined) return;
    const task = this.presentTask(batch);
    if (reason === "timeout" && task !== undefined) countTimeout(task);
    if (!this.isAlive || batch.isAborted) return;
    batch.isAborted = reason !== "jobEnding" || task?.cleanUpMs !== undefined;
    if (task?.cleanUpMs === undefined) return;
    seen.add(`task aborted: ${reason}`);
    this.stopTask();
    this.work = clock.after(task.cleanUpMs, () => this.finishBatch(batch, { wasAborted: true }));
  }

  onStateKept(request: number): void {
    if (this.saving?.request === request) this.saving.goOn();
  }

  measure(): RunnerMemory {
    this.seenBytes = Math.max(this.seenBytes, this.bytes);
    return { bytes: this.bytes, peakBytes: this.seenBytes };
  }

  /** If its task has grown by starting a program, only that program is killed. */
  runOutOfMemory(cause: MemoryKill["cause"]): void {
    const { batch, session, profile } = this;
    const limitBytes = cause === "kernel" ? session.worker.resources.memoryBytes : (profile.heapMiB * MiB) / HEAP_SHARE;
    const outOfMemory = { cause, reachedBytes: this.seenBytes, limitBytes };
    const task = batch && this.presentTask(batch);
    this.world.seen.add(`killed for memory: ${cause}`);
    const hasProgram = task?.hunger?.kind === "program" && this.bytes === task.hunger.bytes;
    if (!hasProgram || batch!.isAborted) return this.die(outOfMemory);
    this.stopTask();
    this.bytes = RUNNER_BYTES;
    batch!.outcomes.push({ error: killedProgramOf(task) });
    this.finishBatch(batch!, { outOfMemory });
  }

  private stopTask(): void {
    stop(this.work);
    stop(this.growth);
    this.saving = undefined;
    if (this.awaited && this.batch) this.batch.hasLeftWait = true;
    this.awaited?.disconnect();
    this.awaited = undefined;
  }

  /** Few faults would strike a task of several nodes by chance, so the first of a seed may each bring their own. */
  private maybeLoseNode(batch: number, durationMs: number): void {
    const { clock, random, server, workers } = this.world;
    if (server.placements.size > MPI_RUNS_AT_RISK || !random.chance(0.3)) return;
    const victim = server.placements.get(batch)!.at(-1);
    clock.after(random.next() * durationMs, () =>
      [...workers].find(({ session }) => session?.id === victim)?.exit(false),
    );
  }

  private awaitChildren(batch: BatchInRunner, goOn: () => void): void {
    const { world, session } = this;
    const place = { worker: session.id, batch: batch.run.batch, position: batch.outcomes.length };
    const client = new Client(world, {
      place,
      client: world.everyClient.get(this.client!)!,
      bytes: () => Math.round(this.bytes),
      goOn: (isOver) => {
        this.awaited = undefined;
        session.checks.checkNotOversubscribed();
        if (!isOver) return void (this.awaited = client);
        client.disconnect();
        goOn();
      },
    });
    this.awaited = client;
    client.submitChildren();
  }

  // ---- Running a batch ----

  private onBatch(run: RunTasks): void {
    const { clock } = this.world;
    const group = this.groups.get(run.group) ?? violate("protocol", `runner ${this.id} lacks group ${run.group}`);
    if (this.batch !== undefined) violate("protocol", `runner ${this.id} got a batch while it ran another`);
    const batch: BatchInRunner = { run, group, sentAt: clock.now, outcomes: [], stopCheckedAt: run.sentAt };
    this.batch = batch;
    this.batchCount++;
    this.isMarkedIdle = false;
    this.mayHaveGrace = group.settings.graceMs !== undefined;
    this.seenBytes = 0;
    this.session.checks.onBatchSent(this, batch);
    if (!this.isAlive) {
      // The worker has yet to notice, and will take this for the first task's crash.
      const task = this.presentTask(batch);
      if (task !== undefined) task.crashes++;
    } else if (this.loadedGroups.has(run.group)) {
      this.work = clock.after(0, () => this.startBatch(batch));
    } else {
      this.work = clock.after(this.drawLoadingMs(batch), () => {
        this.loadedGroups.add(run.group);
        this.emit({ type: "loaded", runner: this.id, group: run.group });
        this.startBatch(batch);
      });
    }
  }

  private drawLoadingMs(batch: BatchInRunner): number {
    const settings = this.session.checks.settingsOf(batch);
    const { random, scenario, isStormy } = this.world;
    if (!random.chance(scenario.odds.oddTask)) return 0.5;
    // Loading that hangs is ended only if the task has a timeout, and is told from a long task only in a long job.
    const mayHang = settings.timeoutMs !== undefined && this.session.worker.job.pool.walltimeMs >= 2 * LOADING_LIMIT_MS;
    return isStormy && mayHang && random.chance(0.5) ? Infinity : random.spread(10, 2 * SECOND);
  }

  private startBatch(batch: BatchInRunner): void {
    batch.startedAt = this.world.clock.now;
    if (this.seesStopRequest(batch)) this.finishBatch(batch);
    else this.startTask(batch);
  }

  private startTask(batch: BatchInRunner): void {
    const { clock, tasks } = this.world;
    const { run, group, outcomes } = batch;
    batch.taskStartedAt = clock.now;
    this.session.checks.onTaskStart(batch);
    const values = this.read([run.items[outcomes.length], group.args, group.fn]);
    const task = tasks[values[0]!];
    const end = (): void => this.onTaskEnd(batch, task, digest(values));
    const [savedStep = NaN] = this.read(run.details?.[outcomes.length]?.state ?? 0);
    this.bytes = RUNNER_BYTES;
    // A state is out of reach only for a run that the scheduler has given up.
    if (Number.isNaN(savedStep)) return this.onTaskEnd(batch, task, NaN);
    if (task?.hunger !== undefined)
      this.growth = clock.after(task.hunger.atShare * task.durationMs, () => this.grow(task.hunger!));
    if ((run.placement?.nodes.length ?? 1) > 1) this.maybeLoseNode(run.batch, task?.durationMs ?? 0);
    const halfMs = (task?.durationMs ?? 0) / 2;
    const runSecondHalf = (): void => void (this.work = clock.after(halfMs, end));
    if (task?.hasChildren) this.work = clock.after(halfMs, () => this.awaitChildren(batch, runSecondHalf));
    else if (task?.talk === undefined) this.work = clock.after(task?.durationMs ?? 0, end);
    else this.runStep(batch, task, savedStep + 1, end);
  }

  private grow({ bytes, kind }: NonNullable<TaskRecord["hunger"]>): void {
    if (kind === "fixedHeap") return this.runOutOfMemory(kind);
    if (kind === "heap" && bytes > this.profile.heapMiB * MiB) return this.runOutOfMemory(kind);
    this.bytes = bytes;
    this.session.jobMemory.enforce();
  }

  private runStep(batch: BatchInRunner, task: TaskRecord, step: number, end: () => void): void {
    const { world, id: runner } = this;
    const { steps, sends, saves } = task.talk!;
    if (step > steps) {
      // The worker must have read a task's messages before the journal shows its outcome.
      this.work = world.clock.at(this.pipeBusyUntil, end);
      return;
    }
    const position = batch.outcomes.length;
    const encode = (value: number): Value => world.values.encode(value, task.hasLargeResult);
    const next = (): void => this.runStep(batch, task, step + 1, end);
    this.work = world.clock.after(task.durationMs / steps, () => {
      if (sends) this.emit({ type: "sent", runner, position, value: encode(messageFor(++world.messages, step)) });
      if (!saves) return next();
      const request = ++this.lastRequest;
      const goOn = (): void => {
        if (!task.isCancelled) task.keptStep = step;
        next();
      };
      this.saving = { request, goOn };
      this.emit({ type: "saved", runner, position, request, value: encode(step), digest: `${step}` });
    });
  }

  private onTaskEnd(batch: BatchInRunner, task: TaskRecord | undefined, result: number): void {
    this.session.checks.onTaskEnd(batch);
    this.stopTask();
    // Some of what the task has used stays with its runner.
    this.bytes = task?.hunger?.kind === "program" ? RUNNER_BYTES : Math.max(RUNNER_BYTES, this.bytes / 4);
    if (batch.isAborted) return this.finishBatch(batch, { wasAborted: true });
    const vice = takeVice(task);
    if (vice === "crashes") return this.crash();
    if (vice === "kills its worker") return this.session.worker.exit(false);
    if (vice === "throws") task!.throws++;
    const outcome = vice ? { error: thrownBy(task!) } : this.world.values.encode(result, task?.hasLargeResult ?? false);

    batch.outcomes.push(outcome);
    if (batch.outcomes.length === batch.run.items.length) return this.finishBatch(batch);
    this.journal.push(outcome);
    this.session.checks.onJournaled(batch);
    if (this.mayStartAnother(batch)) this.startTask(batch);
    else this.finishBatch(batch);
  }

  private mayStartAnother(batch: BatchInRunner): boolean {
    if (this.world.clock.now - batch.taskStartedAt! >= NOTABLE_TASK_MS) return false;
    return this.world.clock.now < batch.run.deadline && !this.seesStopRequest(batch);
  }

  private seesStopRequest(batch: BatchInRunner): boolean {
    const { now } = this.world.clock;
    if (now - batch.stopCheckedAt < STOP_CHECK_INTERVAL_MS) return false;
    batch.stopCheckedAt = now;
    return this.isStopRequested;
  }

  private finishBatch(
    { outcomes, startedAt, taskStartedAt = startedAt }: BatchInRunner,
    how: Partial<TasksDone> = {},
  ): void {
    this.batch = undefined;
    const busyMs = this.world.clock.now - startedAt!;
    const lastMs = this.world.clock.now - taskStartedAt!;
    this.emit({ type: "done", runner: this.id, outcomes, busyMs, lastMs, memory: this.measure(), ...how });
  }

  private isPastTimeLimit(batch: BatchInRunner): boolean {
    const { sentAt, taskStartedAt } = batch;
    const { timeoutMs = Infinity } = this.session.checks.settingsOf(batch);
    const limitAt = taskStartedAt === undefined ? sentAt + LOADING_LIMIT_MS : taskStartedAt + timeoutMs;
    return timeoutMs < Infinity && this.world.clock.now + ROUNDING_MS >= limitAt;
  }

  /** The task that is running, or is the next to start. */
  private presentTask({ run, outcomes }: BatchInRunner): TaskRecord | undefined {
    return this.session.checks.taskAt(run.items, outcomes.length);
  }

  /** The numbers in an argument. One that is out of the runner's reach is `NaN`. */
  private read(argument: Argument, numbers: number[] = []): number[] {
    const { clock, values } = this.world;
    const { worker, copiedFiles } = this.session;
    if (Array.isArray(argument)) {
      for (const element of argument) this.read(element, numbers);
    } else if (isShared(argument)) {
      this.read(this.shared.get(argument.shared) ?? NaN, numbers);
    } else {
      const needsCopy = isStored(argument) && worker.job.pool.cachesValues;
      const isOutOfReach = needsCopy && (copiedFiles.get(argument.file) ?? Infinity) > clock.now;
      numbers.push(isOutOfReach ? NaN : values.decode(argument as Value));
    }
    return numbers;
  }

  // ---- What its worker sees ----

  /** The pipe keeps messages in order. */
  private emit(event: RunnerEvent): void {
    const { clock } = this.world;
    this.pipeBusyUntil = Math.max(this.pipeBusyUntil, clock.now + eventLoopDelayMs(this.world));
    clock.at(this.pipeBusyUntil, () => {
      if (event.type === "done") {
        this.journal = [];
        this.isStopRequested = false;
      }
      this.session.tellCore(event);
    });
  }

  /** The exit may be seen before the messages that are still in the pipe. The end comes after both. */
  private die(outOfMemory?: MemoryKill): void {
    const { clock, random } = this.world;
    const { id: runner, session } = this;
    this.vanish();
    const exitSeenAt = clock.now + eventLoopDelayMs(this.world);
    clock.at(exitSeenAt, () => {
      this.isExitSeen = true;
      session.tellCore({ type: "runnerExited", runner });
    });
    clock.at(Math.max(exitSeenAt, this.pipeBusyUntil) + random.pick([1, 1, 500]), () => {
      const end: RunnerEnd = outOfMemory
        ? { cause: "outOfMemory" }
        : { cause: "signal", signal: "SIGKILL", output: "", wasReady: this.wasReady };
      session.runners.delete(runner);
      session.tellCore({ type: "runnerEnded", runner, end, journal: this.journal, outOfMemory });
    });
  }
}

function countTimeout(task: TaskRecord): void {
  task.throws++;
  task.hasTimedOut = true;
}

/** What the task does in place of returning, on this run. */
function takeVice(task: TaskRecord | undefined): NonNullable<TaskRecord["vice"]>["kind"] | undefined {
  if (task?.vice === undefined || task.vice.times <= 0) return undefined;
  task.vice.times--;
  return task.vice.kind;
}
