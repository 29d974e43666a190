// Everything that crosses a socket. Each hop sends lists of these.
import type { Need, WorkerResources } from "./resources.js";
import type { RunnerEnd } from "./runner-end.js";
import type { Usage } from "./usage.js";
import type { Argument, Outcome, StoredValue, Value } from "../values/types.js";
import type { JobView, LeaveReason } from "./views.js";

export const PROTOCOL_VERSION = 2;

export interface TaskSettings {
  need: Need;
  retries: number;
  timeoutMs?: number;
  durationMs?: number;
  forwardOutput: boolean;
}

/**
 * What a group's items are:
 * - `map`: each is the first argument of the group's function.
 * - `calls`: each is a whole list of arguments for that function.
 * - `closures`: the same, for closures that share their code and differ in their variables.
 * - `commands`: each is a program, its arguments and its options.
 *
 * The tasks of all kinds but `map` are futures: other tasks may depend on their outcomes.
 */
export type GroupKind = "map" | "calls" | "closures" | "commands";

/** What the tasks of one `map`, or of like `submit` calls, have in common. It crosses each hop once. */
export interface GroupDefinition {
  /** Its number among the client's groups. A task is known by this and its index. */
  group: number;
  name: string;
  /** The same for all closures of one function. Durations are learned by it. */
  key: string;
  kind: GroupKind;
  /** The shipped function, or the template of the closures. Commands have `null`. */
  fn: Value;
  /** In a map, what follows the item in each call. For closures, their bindings, unless each item starts with its own. */
  args: Argument[];
  settings: TaskSettings;
}

/** Where a client's runners start, and how they load its modules. */
export interface RunnerContext {
  cwd: string;
  nodeFlags: string[];
}

export interface ClientHello extends RunnerContext {
  type: "client";
  version: string;
}

export interface WorkerHello {
  type: "worker";
  version: string;
  jobId?: string;
  pool?: string;
  host: string;
  address: string;
  resources: WorkerResources;
  /** Time until it leaves because of its walltime. Clocks differ between hosts, so peers exchange no dates. */
  leftMs: number;
  /** Time since it first joined. */
  ageMs: number;
  /** It cannot see the cluster's directory, and keeps copies of large values. */
  cachesValues: boolean;
}

/** Its shape, and its answer's, never change: an old scheduler can always be asked to stop. */
export interface Question {
  type: "question";
  question: string;
}

export interface Answer {
  type: "answer";
  data?: unknown;
  problem?: string;
}

export type Hello = ClientHello | WorkerHello | Question;

export interface UsageReport {
  type: "usage";
  usage: Usage;
}

export type ChunkRequest =
  | { type: "read"; request: number; file: string; offset: number; size: number }
  | { type: "write"; request: number; file: string; offset: number; data: Uint8Array };

export interface ChunkReply {
  type: "chunk";
  request: number;
  data?: Uint8Array;
  problem?: string;
}

export type Admission =
  | { type: "welcome"; peer: number }
  /** Trying again would not help. */
  | { type: "refused"; reason: string }
  /** The scheduler has written this peer off. A worker may join again as a new one. */
  | { type: "dropped"; reason: string };

export type FromClient =
  | ({ type: "define" } & GroupDefinition)
  | { type: "submit"; group: number; firstIndex: number; priority: number; items: Argument[] }
  /** No outcome is sent for what was cancelled. */
  | { type: "cancel"; group: number; index: number }
  /** The client has these outcomes, and will not name them as dependencies again. */
  | { type: "received"; group: number; indices: number[] }
  /** Nothing more is wanted from the group: what is left of it is cancelled. */
  | { type: "finish"; group: number }
  | { type: "share"; shared: number; value: Value }
  | { type: "release"; shared: number };

export interface ClusterStatus {
  workers: number;
  /** The workers' `processes`, added up. */
  slots: number;
  jobs: JobView[];
}

export interface Output {
  type: "output";
  client: number;
  stream: "stdout" | "stderr";
  data: Uint8Array;
}

export interface Settled {
  type: "settled";
  group: number;
  indices: number[];
  outcomes: Outcome[];
}

export type ToClient = Settled | Output | ({ type: "status" } & ClusterStatus) | { type: "closed"; error: Value };

/** Tasks of one group, to run in order on one runner. Its number is their attempt number: it is never used again. */
export interface Batch {
  type: "run";
  batch: number;
  slot: number;
  client: number;
  group: number;
  items: Argument[];
  /** The shared values and the files that it needs, its group's included. */
  shared: number[];
  files: StoredValue[];
  /** How long its runner may go on starting its tasks. After that, those not started are given back. */
  budgetMs: number;
  /** It has crashed a runner before. A new runner cannot crash because of what an earlier task left behind. */
  needsNewRunner: boolean;
}

/** What a worker or a runner remembers between batches. */
export type Definition =
  | ({ type: "define"; client: number } & GroupDefinition)
  | { type: "share"; client: number; shared: number; value: Value }
  | { type: "forget"; client: number; group: number }
  | { type: "release"; client: number; shared: number };

export type ToWorker =
  | Batch
  | Definition
  | ({ type: "clientJoined"; client: number } & RunnerContext)
  | { type: "clientLeft"; client: number }
  /** Without a position, the whole batch. */
  | { type: "cancel"; slot: number; batch: number; position?: number }
  /** The slot is to give back all that it has not started. */
  | { type: "recall"; slot: number }
  | { type: "discard"; file: string }
  | { type: "deadline"; leftMs: number }
  | { type: "leave" };

/** News of a batch. Positions count from its first task. */
export interface Report {
  type: "report";
  batch: number;
  /** The position of the first of `outcomes`. */
  from: number;
  outcomes: Outcome[];
  /** How long the runner took, once it is through with the batch. */
  busyMs?: number;
  /** Why the runner died while it ran the task that follows `outcomes`. */
  crash?: RunnerEnd;
  /** The tasks from this position on are given back, not run. */
  returnFrom?: number;
  /** They are given back because the slot's present task is taking long. */
  isStalled?: boolean;
}

export type FromWorker = Report | Output | { type: "leaving"; reason: Extract<LeaveReason, "walltime" | "signal"> };
