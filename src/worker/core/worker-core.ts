// A worker's decisions, as a state machine that touches no socket, process, file or clock. `handle` takes an event and
// the time, and gives instructions (both are in events.ts). ../session.ts carries them out, and so does the simulation.
//
// The scheduler sends each batch to a numbered slot (slot.ts). A slot works on one batch, and the others wait behind
// it. The batch borrows a runner process from the pool (runner-pool.ts), and goes through these states:
//
//   State      The batch waits for                    Then
//   fetching   its large values, if they are copied   `filesFetched`: starting, or running if an idle runner suits it
//   starting   a new runner                           the runner is `ready`: running
//   running    the runner, which starts task after    the runner is `done`: the batch is over
//              task until the budget is spent         `wake` at the budget's end, then `journalRead`: stalled
//   stalled    the one task that is still running     the runner is `done`: the batch is over
//                                                     `cancel`, or `wake` at the `timeout`: killing. A task with a
//                                                     `grace` is first aborted, and stays stalled for that long
//   killing    the end of the runner                  `runnerEnded`: the batch is over
//
// Most batches only ever see `running`, and get one report. A batch that stalls gets two: the first has the outcomes in
// the runner's journal, and gives back the tasks that have not started, so that none waits behind a long one.
//
// - Cancelling or recalling a batch gives back what has not started. A runner is asked to stop through its journal,
//   and is killed only if a cancelled task is still running when the batch has stalled.
// - A task's `timeout` counts from when the runner has `loaded` its modules. Loading has a limit of its own. The
//   runner may pause the `timeout`, which then starts again in full.
// - A batch gets no runner that has been sent another version of one of its modules. A runner that finds itself
//   `outdated` all the same is killed, and its batch is given back with no blame.
// - When a runner ends unasked, the tasks in its journal are reported as finished, and the next one gets the blame.
// - Shortly before the worker leaves, its stalled tasks are aborted. Those that listen for that are reported as cut off.
// - When the worker must leave, it reports what the journals hold, so that finished work is not done again. After a
//   signal, it first stays for the tasks that have a `grace`.
// - While a batch is stalled, memory is sampled (memory-use.ts).
//
// Two rules make this safe. A runner writes each outcome to its journal before it looks at the clock, and starts no
// further task after the deadline: so a journal that is read after the deadline shows the last task that can run.
// And a task is given back only when it cannot start here any more: so no task runs in two places.
import type { Batch } from "../../protocol/messages.js";
import type { EndOfJob } from "./batch-state.js";
import type { RunnerEvent, WorkerEvent, WorkerInstruction } from "./events.js";
import { MemoryUseWatcher } from "./memory-use.js";
import { RunnerPool, type WorkerCoreSettings } from "./runner-pool.js";
import type { KnownClient, Runner } from "./runner.js";
import { WorkerSlot } from "./slot.js";
import { FREE_MEMORY_AFTER_MS } from "./tuning.js";

export class WorkerCore {
  readonly clients = new Map<number, KnownClient>();
  readonly #slots: WorkerSlot[] = [];
  readonly #runners: RunnerPool;
  readonly #memory: MemoryUseWatcher | undefined;
  readonly #jobEnd: EndOfJob = { leavesAt: Infinity, isSignalled: false };
  /** After a signal: when the longest `grace` is over. */
  #staysUntil = Infinity;
  #instructions: WorkerInstruction[] = [];
  /** A while after a runner last finished a batch. */
  #freeMemoryAt = Infinity;

  constructor(settings: WorkerCoreSettings) {
    this.#runners = new RunnerPool(settings, this.#instruct);
    const { memory } = settings;
    this.#memory = memory && new MemoryUseWatcher(memory.limitBytes, this.#runners, this.#slots, this.#instruct);
  }

  /** When the core next needs a `wake` event. Any event may change it. */
  get wakeAt(): number {
    const ownAt = Math.min(this.#freeMemoryAt, this.#staysUntil, this.#memory?.wakeAt ?? Infinity);
    return this.#slots.reduce((earliest, slot) => Math.min(earliest, slot.wakeAt), ownAt);
  }

  get isIdle(): boolean {
    return this.#slots.every((slot) => slot.isIdle);
  }

  forwardsOutputOf(runner: number): boolean {
    return this.#runners.get(runner).forwardsOutput;
  }

  /** The runners that get a little time to tear down when the worker leaves. */
  get runnersWithTearDown(): number[] {
    return this.#runners.withTearDown();
  }

  /** The `grace` of the runner's task, if it runs one that has any. */
  graceOf(runner: number): number | undefined {
    const { slot } = this.#runners.get(runner);
    return slot === undefined ? undefined : this.#slot(slot).owedGraceMs;
  }

  /** `now` is on the clock that the runners read. An exception is always a bug, and leaves the core unusable. */
  handle(event: WorkerEvent, now: number): WorkerInstruction[] {
    this.#instructions = [];
    this.#onEvent(event, now);
    if (this.#jobEnd.isSignalled && event.type !== "mustLeave" && !this.#mustStay(now)) {
      this.#instruct({ type: "askToLeave" });
    }
    return this.#instructions;
  }

  readonly #instruct = (instruction: WorkerInstruction): void => {
    this.#instructions.push(instruction);
  };

  #onEvent(event: WorkerEvent, now: number): void {
    switch (event.type) {
      case "run":
        return this.#onBatch(event, now);
      case "cancel":
        return this.#slot(event.slot).cancel(event.batch, event.position, now);
      case "recall":
        return this.#slot(event.slot).recall(now);
      case "filesFetched":
        return this.#slot(event.slot).onFilesFetched(event.batch, event.failure, now);
      case "wake":
        return this.#onWake(now);
      case "clientJoined":
        this.clients.set(event.client, {
          context: event.context,
          root: event.root ?? event.client,
          groups: new Map(),
          shared: new Map(),
        });
        if (event.root === undefined) this.#runners.onDriverJoined(event.client, event.context, event.runnersInCwd);
        return;
      case "clientLeft":
        this.#slots.forEach((slot) => slot.onClientLeft(event.client, now));
        if (this.#client(event.client).root === event.client) this.#runners.onDriverLeft(event.client);
        this.clients.delete(event.client);
        return;
      case "define":
        this.#client(event.client).groups.set(event.group, event);
        return;
      case "share":
        this.#client(event.client).shared.set(event.shared, event);
        return;
      case "forget":
        this.#client(event.client).groups.delete(event.group);
        this.#runners.dropDefinition(event);
        return;
      case "release":
        this.#client(event.client).shared.delete(event.shared);
        this.#runners.dropDefinition(event);
        return;
      case "memorySampled":
        return this.#memory?.onSampled(event, now);
      case "deadline":
        this.#jobEnd.leavesAt = now + event.leftMs;
        return this.#runners.onLeaveTimeKnown(this.#jobEnd.leavesAt);
      case "mustLeave":
        return this.#onMustLeave(event, now);
      default:
        return this.#onRunnerEvent(this.#runners.get(event.runner), event, now);
    }
  }

  #onRunnerEvent(runner: Runner, event: RunnerEvent, now: number): void {
    const slot = runner.slot === undefined ? undefined : this.#slot(runner.slot);
    switch (event.type) {
      case "ready":
        if (runner.phase !== "starting") return;
        runner.phase = "ready";
        slot?.onRunnerReady(now);
        return;
      case "needsTearDown":
        runner.needsTearDown = true;
        return;
      case "sent":
      case "saved": {
        // A runner speaks only for a task, and its slot keeps the batch until the runner is done or has ended.
        const { batch, slot: id } = slot!.batch!;
        return this.#instruct({ type: "passOn", slot: id, message: { ...event, batch } });
      }
      case "loaded":
        // The group is missing if it was forgotten while the runner loaded it.
        if (runner.groups.has(event.group)) runner.groups.set(event.group, "loaded");
        slot?.onLoaded(now);
        return;
      case "timeoutPaused":
        return slot?.onTimeoutPaused();
      case "timeoutRestarted":
        return slot?.onTimeoutRestarted(now);
      case "outdated":
        return slot?.onRunnerOutdated(now);
      case "moduleChanged": {
        const { type, group, file, runs } = event;
        const { client } = runner;
        if (client !== undefined) this.#instruct({ type: "tellClient", message: { type, client, group, file, runs } });
        return;
      }
      case "notice": {
        const { client } = runner;
        if (client !== undefined)
          this.#instruct({ type: "tellClient", message: { type: "notice", client, text: event.text } });
        return;
      }
      case "done":
        this.#freeMemoryAt = now + FREE_MEMORY_AFTER_MS;
        runner.bytes = event.memory?.bytes ?? 0;
        return slot?.onDone(event, now);
      case "journalRead":
        slot?.onJournalRead(event.journal, now);
        return this.#memory?.markIdleRunners();
      case "runnerOutput":
        if (runner.forwardsOutput && runner.client !== undefined) {
          const { stream, data } = event;
          const output = { type: "output", client: runner.client, stream, data } as const;
          this.#instruct({ type: "forwardOutput", runner: runner.id, output });
        }
        return;
      case "runnerExited":
        runner.phase = "dying";
        return;
      case "runnerEnded":
        runner.phase = "dying";
        slot?.onRunnerEnded(event, now);
        this.#runners.remove(runner);
        // Other runners may have waited for this one to tear down.
        if (runner.needsTearDown) this.#slots.forEach((other) => other.onRunnerReady(now));
        return;
    }
  }

  #onBatch(batch: Batch, now: number): void {
    const client = this.#client(batch.client);
    const group = client.groups.get(batch.group);
    if (group === undefined) throw new Error(`Group ${batch.group} of client ${batch.client} is unknown.`);
    this.#slot(batch.slot).add({ batch, client, group }, now);
  }

  #onMustLeave({ reason, journals }: Extract<WorkerEvent, { type: "mustLeave" }>, now: number): void {
    if (reason === "signal" && !this.#jobEnd.isSignalled) this.#onSignalled(now);
    if (reason === "signal" && this.#mustStay(now)) return;
    this.#slots.forEach((slot) => slot.salvage(journals));
    this.#instruct({ type: "leave", reason });
  }

  #onSignalled(now: number): void {
    const graces = this.#slots.flatMap((slot) => slot.owedGraceMs ?? []);
    if (graces.length === 0) return;
    this.#jobEnd.isSignalled = true;
    this.#staysUntil = now + Math.max(...graces);
    this.#instruct({ type: "tellScheduler", message: { type: "ending" } });
    this.#slots.forEach((slot) => slot.recall(now));
    this.#slots.forEach((slot) => slot.onWake(now));
  }

  #mustStay(now: number): boolean {
    return now < this.#staysUntil && this.#slots.some((slot) => slot.owedGraceMs !== undefined);
  }

  #onWake(now: number): void {
    this.#slots.forEach((slot) => slot.onWake(now));
    this.#memory?.onWake(now);
    if (now < this.#freeMemoryAt) return;
    this.#freeMemoryAt = Infinity;
    if (!this.isIdle) return;
    this.#runners.freeMemory();
    this.#instruct({ type: "freeMemory" });
  }

  #client(id: number): KnownClient {
    const client = this.clients.get(id);
    if (client === undefined) throw new Error(`Client ${id} is unknown.`);
    return client;
  }

  #slot(id: number): WorkerSlot {
    this.#slots[id] ??= new WorkerSlot(this.#runners, this.#jobEnd, this.#instruct);
    return this.#slots[id];
  }
}
