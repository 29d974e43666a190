// Which runner a batch gets, and what each runner has been told.
import { MiB } from "../../common/units.js";
import type { Batch, Definition, RunnerContext } from "../../protocol/messages.js";
import type { ToRunner } from "../../protocol/pipe/messages.js";
import { coresFor, type Need, type WorkerResources } from "../../protocol/resources.js";
import type { InstructShell, RunnerProfile } from "./events.js";
import { EXTRA_RUNNERS, HEAP_SHARE, SMALLEST_HEAP_MIB } from "./tuning.js";

export interface WorkerCoreSettings {
  resources: WorkerResources;
  /** The job's GPUs, as `visibleGpus` names them. */
  devices: string[];
  /** The flags that Node gets in every runner, from the `nodeOptions` option and from `NODE_OPTIONS`. */
  nodeFlags: string[];
}

type DefineMessage = Extract<Definition, { type: "define" }>;

/** What the scheduler has told this worker of one client. */
export interface KnownClient {
  context: RunnerContext;
  groups: Map<number, DefineMessage>;
  shared: Map<number, Extract<Definition, { type: "share" }>>;
}

/** A batch, with the client and the group that it names. */
export interface AcceptedBatch {
  batch: Batch;
  client: KnownClient;
  group: DefineMessage;
}

export interface Runner {
  readonly id: number;
  readonly context: RunnerContext;
  readonly profile: RunnerProfile;
  /** A runner serves one client for life, because Node keeps the modules that it has loaded. A spare has none yet. */
  client: number | undefined;
  /** The slot that uses the runner. An idle runner has none. */
  slot: number | undefined;
  /** A runner is `dying` from when it is killed or exits until `runnerEnded`. */
  phase: "starting" | "ready" | "dying";
  /** Whether the group of its latest batch asked for `forwardOutput`. */
  forwardsOutput: boolean;
  /** The groups that the runner has been sent, and whether it has loaded their functions. */
  readonly groups: Map<number, "sent" | "loaded">;
  /** The shared values that the runner has been sent. */
  readonly shared: Set<number>;
  /** The `versions` of all groups that it has ever been sent, since Node cannot unload a module. */
  readonly moduleVersions: Map<string, string>;
}

/** Flags with which Node reads the user's files as it starts. */
const PRELOADING_FLAG = /(^|\s)(-r|--require|--import|--(experimental[-_])?loader|--env[-_]file)/;

/** A worker's runners. A runner starts when a batch needs it, and stays for later batches. */
export class RunnerPool {
  readonly #settings: WorkerCoreSettings;
  readonly #instruct: InstructShell;
  /** Among the idle runners, the one that has been idle for longest comes first. */
  readonly #runners: Runner[] = [];
  #lastId = 0;

  constructor(settings: WorkerCoreSettings, instruct: InstructShell) {
    this.#settings = settings;
    this.#instruct = instruct;
  }

  get areAllIdle(): boolean {
    return this.#runners.every((runner) => runner.slot === undefined);
  }

  get(id: number): Runner {
    const runner = this.#runners.find((candidate) => candidate.id === id);
    if (runner === undefined) throw new Error(`Runner ${id} is unknown.`);
    return runner;
  }

  /** Gives the batch's slot the runner that suits it and was used last, or else a new one. */
  acquire({ batch, client, group }: AcceptedBatch): Runner {
    const { need, forwardOutput } = group.settings;
    const cores = coresFor(need, this.#settings.resources);
    const heapMiB = heapMiBFor(need, this.#settings.resources);
    const suits = (runner: Runner): boolean =>
      runner.client === batch.client &&
      runner.profile.cores === cores &&
      runner.profile.heapMiB === heapMiB &&
      runner.profile.devices.length === need.gpus &&
      !holdsOtherCode(runner, group);

    let runner = batch.needsNewRunner ? undefined : this.#idle().findLast(suits);
    if (runner === undefined) this.#killSuperseded(batch.client, group);
    runner ??= this.#start(client.context, { cores, heapMiB, devices: this.#claimDevices(need.gpus) });
    runner.client = batch.client;
    runner.slot = batch.slot;
    runner.forwardsOutput = forwardOutput;
    return runner;
  }

  release(runner: Runner): void {
    runner.slot = undefined;
    this.remove(runner);
    this.#runners.push(runner);
  }

  kill(runner: Runner): void {
    if (runner.phase === "dying") return;
    runner.phase = "dying";
    this.#instruct({ type: "killRunner", runner: runner.id });
  }

  remove(runner: Runner): void {
    this.#runners.splice(this.#runners.indexOf(runner), 1);
  }

  /** Sends a batch to its runner, after the definitions that the runner lacks. */
  sendBatch(runner: Runner, { batch, client, group }: AcceptedBatch, sentAt: number, deadline: number): void {
    const messages: ToRunner[] = [];
    const { scriptArgs = [] } = client.context;
    if (runner.groups.size === 0 && scriptArgs.length > 0) messages.push({ type: "scriptArgs", args: scriptArgs });
    if (!runner.groups.has(batch.group)) {
      messages.push(group);
      runner.groups.set(batch.group, "sent");
      for (const [key, version] of Object.entries(group.modules?.versions ?? {}))
        runner.moduleVersions.set(key, version);
    }
    for (const id of batch.shared) {
      const share = client.shared.get(id);
      if (share === undefined || runner.shared.has(id)) continue;
      messages.push(share);
      runner.shared.add(id);
    }
    const { items, maxOutcomeBytes } = batch;
    messages.push({ type: "run", group: batch.group, items, sentAt, deadline, maxOutcomeBytes });
    this.#tell(runner, messages);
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
    for (const runner of this.#idle()) this.#tell(runner, [{ type: "freeMemory" }]);
  }

  /** Gives the client the spare runner, if that was started just as one of the client's own would be. */
  onClientJoined(client: number, context: RunnerContext, runnersInCwd: number[]): void {
    const spare = this.#idle().find((runner) => runner.client === undefined);
    if (spare === undefined || !runnersInCwd.includes(spare.id)) return;
    const howItStarts = ({ cwd, nodeFlags }: RunnerContext): string => JSON.stringify([cwd, nodeFlags]);
    if (howItStarts(spare.context) === howItStarts(context)) spare.client = client;
  }

  /** Kills the client's runners. If no others are left, starts a spare, because a script is often run again. */
  onClientLeft(client: number): void {
    const lastUsed = this.#idle().findLast((runner) => runner.client === client && runner.profile.devices.length === 0);
    for (const runner of this.#runners) {
      if (runner.client === client) this.kill(runner);
    }
    if (lastUsed === undefined || this.#living().length > 0) return;

    // A file that Node loads as it starts might be edited before the spare is used.
    const flags = [...lastUsed.context.nodeFlags, ...this.#settings.nodeFlags];
    if (!PRELOADING_FLAG.test(flags.join(" "))) this.#start(lastUsed.context, lastUsed.profile);
  }

  #start(context: RunnerContext, profile: RunnerProfile): Runner {
    this.#makeRoom();
    const runner: Runner = {
      id: ++this.#lastId,
      context,
      profile,
      client: undefined,
      slot: undefined,
      phase: "starting",
      forwardsOutput: false,
      groups: new Map(),
      shared: new Set(),
      moduleVersions: new Map(),
    };
    this.#runners.push(runner);
    this.#instruct({ type: "startRunner", runner: runner.id, context, profile });
    return runner;
  }

  /** A runner with other code than `group` is spared while it has a group, whose tasks may alternate with this one's. */
  #killSuperseded(client: number, group: DefineMessage): void {
    for (const runner of this.#idle()) {
      if (runner.client === client && runner.groups.size === 0 && holdsOtherCode(runner, group)) this.kill(runner);
    }
  }

  /** Kills the runners that have been idle for longest, until there is room for one more. */
  #makeRoom(): void {
    const limit = this.#settings.resources.processes + EXTRA_RUNNERS;
    for (const runner of this.#idle()) {
      if (this.#living().length < limit) return;
      this.kill(runner);
    }
  }

  /** Chooses GPUs that no busy runner has, and of those first the ones that no idle runner has either. */
  #claimDevices(count: number): string[] {
    const busy = this.#runners.filter((runner) => runner.slot !== undefined);
    const idle = this.#idle();
    const isHeldBy = (runners: Runner[], device: string): boolean =>
      runners.some(({ profile }) => profile.devices.includes(device));

    const available = this.#settings.devices.filter((device) => !isHeldBy(busy, device));
    const unused = available.filter((device) => !isHeldBy(idle, device));
    const heldByIdle = available.filter((device) => isHeldBy(idle, device));
    const devices = [...unused, ...heldByIdle].slice(0, count);
    // An idle runner may still hold memory on its GPUs.
    for (const runner of idle) {
      if (runner.profile.devices.some((device) => devices.includes(device))) this.kill(runner);
    }
    return devices;
  }

  #tell(runner: Runner, messages: ToRunner[]): void {
    if (runner.phase !== "dying") this.#instruct({ type: "tellRunner", runner: runner.id, messages });
  }

  #living(): Runner[] {
    return this.#runners.filter((runner) => runner.phase !== "dying");
  }

  #idle(): Runner[] {
    return this.#runners.filter((runner) => runner.phase !== "dying" && runner.slot === undefined);
  }
}

function holdsOtherCode({ groups, moduleVersions }: Runner, { group, modules }: DefineMessage): boolean {
  if (modules === undefined || groups.has(group)) return false;
  return Object.entries(modules.versions).some(([key, version]) => (moduleVersions.get(key) ?? version) !== version);
}

/** A runner's memory is in proportion to its cores, unless its task needs more. */
function heapMiBFor(need: Need, resources: WorkerResources): number {
  const shareBytes = (resources.memoryBytes * coresFor(need, resources)) / resources.cores;
  // The share is doubled rather than matched to the need, so that tasks of many sizes can use the same runner.
  const doublings = need.memoryBytes > shareBytes ? Math.ceil(Math.log2(need.memoryBytes / shareBytes)) : 0;
  const memoryBytes = Math.min(resources.memoryBytes, shareBytes * 2 ** doublings);
  return Math.max(SMALLEST_HEAP_MIB, Math.floor((HEAP_SHARE * memoryBytes) / MiB));
}
