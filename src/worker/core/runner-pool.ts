// Which runner a batch gets, and when runners start and end.
import type { Definition, RunnerContext, WorkerHello } from "../../protocol/messages.js";
import type { ToRunner } from "../../protocol/pipe/messages.js";
import { coresFor, type WorkerResources } from "../../protocol/resources.js";
import { holdsCommands } from "../../protocol/task-history.js";
import type { InstructShell, RunnerProfile, SentBatch } from "./events.js";
import { briefingFor, changeClient, heapMiBFor, holdsOtherCode, settingsOf } from "./runner.js";
import type { AcceptedBatch, DefineMessage, Runner } from "./runner.js";
import { EXTRA_RUNNERS } from "./tuning.js";

export interface WorkerCoreSettings {
  resources: WorkerResources;
  /** If this is absent, memory is not watched. */
  memory?: WorkerHello["memory"];
  /** The job's GPUs, as `visibleGpus` names them. */
  devices: string[];
  /** The flags that Node gets in every runner, from the `nodeOptions` option and from `NODE_OPTIONS`. */
  nodeFlags: string[];
}

/** Flags with which Node reads the user's files as it starts. */
const PRELOADING_FLAG = /(^|\s)(-r|--require|--import|--(experimental[-_])?loader|--env[-_]file)/;

/** A worker's runners. A runner starts when a batch needs it, and stays for later batches. */
export class RunnerPool {
  readonly #settings: WorkerCoreSettings;
  readonly #instruct: InstructShell;
  /** Among the idle runners, the one that has been idle for longest comes first. */
  readonly #runners: Runner[] = [];
  /** The ids of the runners that have been asked to end in good order, and have yet to. */
  readonly #tearingDown = new Set<number>();
  /** The clients that have no parent, and have not left. */
  readonly #drivers = new Set<number>();
  #lastId = 0;
  #leavesAt = Infinity;

  constructor(settings: WorkerCoreSettings, instruct: InstructShell) {
    this.#settings = settings;
    this.#instruct = instruct;
  }

  get areAllIdle(): boolean {
    return this.#runners.every((runner) => runner.slot === undefined);
  }

  get all(): readonly Runner[] {
    return this.#runners;
  }

  idle(): Runner[] {
    return this.#runners.filter((runner) => runner.phase !== "dying" && runner.slot === undefined);
  }

  get(id: number): Runner {
    const runner = this.#runners.find((candidate) => candidate.id === id);
    if (runner === undefined) throw new Error(`Runner ${id} is unknown.`);
    return runner;
  }

  /** Gives the batch's slot the runner that suits it and was used last, or else a new one. */
  acquire(work: AcceptedBatch): Runner {
    const { batch, client, group } = work;
    const { forwardOutput, freshRunner } = group.settings;
    const { need } = settingsOf(work);
    const reservedBytes = Math.max(need.memoryBytes, batch.reservedBytes ?? 0);
    // The ranks of an MPI task inherit their runner's count of threads.
    const cores = batch.placement?.coresPerRank ?? coresFor(need, this.#settings.resources);
    const heapMiB = heapMiBFor(cores, Math.max(reservedBytes, batch.heapBytes ?? 0), this.#settings.resources);
    const suits = (runner: Runner): boolean =>
      runner.root === client.root &&
      runner.profile.cores === cores &&
      runner.profile.heapMiB === heapMiB &&
      runner.profile.devices.length === need.gpus &&
      !(freshRunner && runner.holdings !== undefined) &&
      !holdsOtherCode(runner, group);

    const suitable = batch.needsNewRunner ? [] : this.idle().filter(suits);
    let runner = suitable.findLast((candidate) => candidate.client === batch.client) ?? suitable.at(-1);
    if (runner === undefined) this.#endSuperseded(client.root, group);
    runner ??= this.#start(client.context, { cores, heapMiB, devices: this.#claimDevices(need.gpus) });
    runner.root = client.root;
    const farewells = changeClient(runner, batch.client);
    if (farewells.length > 0) this.#tell(runner, farewells);
    runner.slot = batch.slot;
    runner.forwardsOutput = forwardOutput;
    runner.statedBytes = need.memoryBytes;
    runner.reservedBytes = reservedBytes;
    if (reservedBytes > 0) this.#makeRoomForReservations();
    return runner;
  }

  canRun({ phase, predecessors }: Runner): boolean {
    return phase === "ready" && !predecessors.some((id) => this.#tearingDown.has(id));
  }

  release(runner: Runner, { client, group }: AcceptedBatch): void {
    runner.slot = undefined;
    this.#runners.splice(this.#runners.indexOf(runner), 1);
    this.#runners.push(runner);
    // A task may have been cleaning up since its driver left.
    if (group.settings.freshRunner || !this.#drivers.has(client.root)) this.retire(runner);
  }

  /** Ends a runner that has no task. */
  retire(runner: Runner): void {
    if (!runner.needsTearDown || runner.phase === "dying") return this.kill(runner);
    runner.phase = "dying";
    this.#tearingDown.add(runner.id);
    this.#instruct({ type: "endRunner", runner: runner.id });
  }

  /** Ends idle runners, the largest first, until all runners together use at most `bytes`. */
  freeIdleMemory(bytes: number, bytesOfBusy: (runner: Runner) => number): void {
    const idle = this.idle().sort((a, b) => b.bytes - a.bytes);
    const busy = this.#living().filter((runner) => runner.slot !== undefined);
    let total = idle.reduce((sum, runner) => sum + runner.bytes, 0);
    for (const runner of busy) total += bytesOfBusy(runner);
    for (const runner of idle) {
      if (total <= bytes) return;
      total -= runner.bytes;
      this.retire(runner);
    }
  }

  /** Those that are tearing down, and the idle ones that have something to tear down. */
  withTearDown(): number[] {
    const idle = this.idle().filter((runner) => runner.needsTearDown);
    return [...this.#tearingDown, ...idle.map(({ id }) => id)];
  }

  onLeaveTimeKnown(leavesAt: number): void {
    this.#leavesAt = leavesAt;
    for (const runner of this.#runners) {
      if (runner.holdings !== undefined) this.#tell(runner, [{ type: "leavesAt", at: leavesAt }]);
    }
  }

  kill(runner: Runner, { hasTimedOutCommand }: { hasTimedOutCommand?: boolean } = {}): void {
    if (runner.phase === "dying") return;
    runner.phase = "dying";
    this.#instruct({ type: "killRunner", runner: runner.id, hasTimedOutCommand });
  }

  remove(runner: Runner): void {
    this.#runners.splice(this.#runners.indexOf(runner), 1);
    this.#tearingDown.delete(runner.id);
  }

  sendBatch(runner: Runner, work: AcceptedBatch, sentAt: number, deadline: number): void {
    const isFirstBatch = runner.holdings === undefined;
    const messages = briefingFor(runner, work, this.#settings.resources);
    if (isFirstBatch && this.#leavesAt < Infinity) messages.push({ type: "leavesAt", at: this.#leavesAt });
    const { batch, group, items, placement, indexRuns, details, maxOutcomeBytes } = work.batch;
    const { timeoutMs } = settingsOf(work);
    messages.push({
      type: "run",
      batch,
      group,
      items,
      placement,
      indexRuns,
      details,
      sentAt,
      deadline,
      maxOutcomeBytes,
      timeoutMs,
    });
    this.#tell(runner, messages, {
      id: batch,
      size: items.length,
      holdsCommands: holdsCommands(work.group),
    });
  }

  /** Tells the runners that hold a group or a shared value that it is not needed any more. */
  dropDefinition(message: Extract<Definition, { type: "forget" | "release" }>): void {
    for (const runner of this.#runners) {
      if (runner.client !== message.client) continue;
      const held = message.type === "forget" ? runner.groups : runner.shared;
      const id = message.type === "forget" ? message.group : message.shared;
      if (!held.has(id)) continue;
      held.delete(id);
      this.#tell(runner, [message]);
    }
  }

  freeMemory(): void {
    // Tasks that waited for their children may have left more runners than the worker can use.
    this.#endIdleBeyond(this.#settings.resources.processes + EXTRA_RUNNERS);
    for (const runner of this.idle()) this.#tell(runner, [{ type: "freeMemory" }]);
  }

  /** Gives the client the spare runner, if that was started just as one of the client's own would be. */
  onDriverJoined(client: number, context: RunnerContext, runnersInCwd: number[]): void {
    this.#drivers.add(client);
    const spare = this.idle().find((runner) => runner.root === undefined);
    if (spare === undefined || !runnersInCwd.includes(spare.id)) return;
    const howItStarts = ({ cwd, nodeFlags }: RunnerContext): string => JSON.stringify([cwd, nodeFlags]);
    if (howItStarts(spare.context) === howItStarts(context)) spare.root = client;
  }

  /**
   * Ends the client's idle runners, and `release` ends its busy ones. If no others are left, starts a spare, because a
   * script is often run again.
   */
  onDriverLeft(client: number): void {
    this.#drivers.delete(client);
    const lastUsed = this.idle().findLast((runner) => runner.root === client && runner.profile.devices.length === 0);
    for (const runner of this.idle()) {
      if (runner.root === client) this.retire(runner);
    }
    if (lastUsed === undefined || this.#living().length > 0) return;

    // A file that Node loads as it starts might be edited before the spare is used.
    const flags = [...lastUsed.context.nodeFlags, ...this.#settings.nodeFlags];
    if (!PRELOADING_FLAG.test(flags.join(" "))) this.#start(lastUsed.context, lastUsed.profile);
  }

  #makeRoomForReservations(): void {
    const { memory } = this.#settings;
    if (memory === undefined) return;
    this.freeIdleMemory(memory.limitBytes - memory.ownBytes, ({ bytes, reservedBytes }) =>
      Math.max(bytes, reservedBytes),
    );
  }

  #start(context: RunnerContext, profile: RunnerProfile): Runner {
    this.#endIdleBeyond(this.#settings.resources.processes + EXTRA_RUNNERS - 1);
    const runner: Runner = {
      id: ++this.#lastId,
      context,
      profile,
      root: undefined,
      client: undefined,
      slot: undefined,
      phase: "starting",
      forwardsOutput: false,
      groups: new Map(),
      shared: new Set(),
      moduleVersions: new Map(),
      holdings: undefined,
      needsTearDown: false,
      predecessors: [...this.#tearingDown],
      bytes: 0,
      statedBytes: 0,
      reservedBytes: 0,
    };
    this.#runners.push(runner);
    this.#instruct({ type: "startRunner", runner: runner.id, context, profile });
    return runner;
  }

  /** A runner with other code than `group` is spared while it has a group, whose tasks may alternate with this one's. */
  #endSuperseded(root: number, group: DefineMessage): void {
    for (const runner of this.idle()) {
      if (runner.root === root && runner.groups.size === 0 && holdsOtherCode(runner, group)) this.retire(runner);
    }
  }

  /** Ends the runners that have been idle for longest, until only so many live. */
  #endIdleBeyond(count: number): void {
    for (const runner of this.idle()) {
      if (this.#living().length <= count) return;
      this.retire(runner);
    }
  }

  /** Chooses GPUs that no busy runner has, and of those first the ones that no idle runner has either. */
  #claimDevices(count: number): string[] {
    const busy = this.#runners.filter((runner) => runner.slot !== undefined);
    const idle = this.idle();
    const isHeldBy = (runners: Runner[], device: string): boolean =>
      runners.some(({ profile }) => profile.devices.includes(device));

    const available = this.#settings.devices.filter((device) => !isHeldBy(busy, device));
    const unused = available.filter((device) => !isHeldBy(idle, device));
    const heldByIdle = available.filter((device) => isHeldBy(idle, device));
    const devices = [...unused, ...heldByIdle].slice(0, count);
    // An idle runner may still hold memory on its GPUs.
    for (const runner of idle) {
      if (runner.profile.devices.some((device) => devices.includes(device))) this.retire(runner);
    }
    return devices;
  }

  #tell(runner: Runner, messages: ToRunner[], batch?: SentBatch): void {
    if (runner.phase !== "dying") this.#instruct({ type: "tellRunner", runner: runner.id, messages, batch });
  }

  #living(): Runner[] {
    return this.#runners.filter((runner) => runner.phase !== "dying");
  }
}
