// What a worker knows of one runner, and what that runner must be told before a batch.
import { MiB } from "../../common/units.js";
import type { Batch, Definition, OwnSettings, RunnerContext } from "../../protocol/messages.js";
import type { Holdings, ToRunner } from "../../protocol/pipe/messages.js";
import type { WorkerResources } from "../../protocol/resources.js";
import type { RunnerProfile } from "./events.js";
import { HEAP_SHARE, SMALLEST_HEAP_MIB } from "./tuning.js";

export type DefineMessage = Extract<Definition, { type: "define" }>;

/** What the scheduler has told this worker of one client. */
export interface KnownClient {
  context: RunnerContext;
  /** The driver's client that it descends from, or else its own number. */
  root: number;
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
  /** A runner serves one driver for life, because Node keeps the modules that it has loaded. A spare has none yet. */
  root: number | undefined;
  /** Whose `groups` and `shared` values it has: that driver's client, or one of its descendants. */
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
  /** What it was last told. Until its first batch it has been told nothing. */
  holdings: Holdings | undefined;
  /** Whether `perRunner` has given it something to tear down. */
  needsTearDown: boolean;
  /** The runners that were tearing down when it started. They may hold a GPU or a lock that its task needs. */
  readonly predecessors: number[];
  /** What it and its programs used when they were last measured. */
  bytes: number;
  /** The `memory` of its present or last batch, and what is kept free for that. */
  statedBytes: number;
  reservedBytes: number;
}

export function settingsOf({ batch, group }: AcceptedBatch): OwnSettings {
  return batch.settings ?? group.settings;
}

/** The messages that the runner lacks for the batch. From now on it counts as having them. */
export function briefingFor(runner: Runner, work: AcceptedBatch, resources: WorkerResources): ToRunner[] {
  const { batch, client, group } = work;
  const messages: ToRunner[] = [];
  const { scriptArgs = [] } = client.context;
  if (runner.groups.size === 0 && scriptArgs.length > 0) messages.push({ type: "scriptArgs", args: scriptArgs });

  const { need } = settingsOf(work);
  const { cores } = runner.profile;
  const usualBytes = need.memoryBytes || Math.floor(shareOfMemory(cores, resources));
  const memoryBytes = Math.max(usualBytes, runner.reservedBytes);
  if (runner.holdings?.memoryBytes !== memoryBytes) {
    runner.holdings = { type: "holdings", cores, memoryBytes, gpus: need.gpus };
    messages.push(runner.holdings);
  }

  if (!runner.groups.has(batch.group)) {
    messages.push(group);
    runner.groups.set(batch.group, "sent");
    for (const [key, version] of Object.entries(group.modules?.versions ?? {})) runner.moduleVersions.set(key, version);
  }
  for (const id of batch.shared) {
    const share = client.shared.get(id);
    if (share === undefined || runner.shared.has(id)) continue;
    messages.push(share);
    runner.shared.add(id);
  }
  return messages;
}

/** Each client numbers its groups and values for itself, so the runner must drop those of the last before it serves another. */
export function changeClient(runner: Runner, next: number): ToRunner[] {
  const { client = next, groups, shared } = runner;
  runner.client = next;
  if (client === next) return [];
  const messages: ToRunner[] = [];
  for (const group of groups.keys()) messages.push({ type: "forget", client, group });
  for (const id of shared) messages.push({ type: "release", client, shared: id });
  groups.clear();
  shared.clear();
  return messages;
}

export function holdsOtherCode(runner: Runner, { client, group, modules }: DefineMessage): boolean {
  const { groups, moduleVersions } = runner;
  if (modules === undefined || (runner.client === client && groups.has(group))) return false;
  return Object.entries(modules.versions).some(([key, version]) => (moduleVersions.get(key) ?? version) !== version);
}

/** A runner's memory is in proportion to its cores, unless its task needs more. */
export function heapMiBFor(cores: number, neededBytes: number, resources: WorkerResources): number {
  const shareBytes = shareOfMemory(cores, resources);
  // The share is doubled rather than matched to the need, so that tasks of many sizes can use the same runner.
  const doublings = neededBytes > shareBytes ? Math.ceil(Math.log2(neededBytes / shareBytes)) : 0;
  const memoryBytes = Math.min(resources.memoryBytes, shareBytes * 2 ** doublings);
  return Math.max(SMALLEST_HEAP_MIB, Math.floor((HEAP_SHARE * memoryBytes) / MiB));
}

function shareOfMemory(cores: number, resources: WorkerResources): number {
  return (resources.memoryBytes * cores) / resources.cores;
}
