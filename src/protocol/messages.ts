// Everything that crosses a socket. Each hop sends lists of these messages.
//
// What peers send to the scheduler is declared as a schema, from which its type is derived, and the scheduler checks it
// on arrival. Peers trust the scheduler, so what it sends is declared as a type alone.
import * as v from "valibot";
import { FRAME_BYTES } from "../values/limits.js";
import type { Argument, Outcome, StoredValue, Value } from "../values/types.js";
import * as is from "./schemas.js";
import type { Usage } from "./usage.js";
import type { JobView } from "./views.js";

// ---- The first message of a connection, and the scheduler's reply ----

const runnerContext = v.object({
  cwd: v.string(),
  nodeFlags: v.array(v.string()),
  /** What follows the script's path in the driver's `process.argv`. */
  scriptArgs: v.optional(v.array(v.string())),
});

/** Where a client's runners start, how they load its modules, and which arguments its tasks see. */
export type RunnerContext = v.InferOutput<typeof runnerContext>;

export const helloSchema = v.variant("type", [
  v.object({ type: v.literal("client"), version: v.string(), ...runnerContext.entries }),
  v.object({
    type: v.literal("worker"),
    version: v.string(),
    jobId: v.optional(v.string()),
    pool: v.optional(v.string()),
    host: v.string(),
    address: v.string(),
    resources: is.workerResources,
    /** Time until the worker leaves because of its walltime. Clocks differ between hosts, so peers exchange no dates. */
    leftMs: v.number(),
    /** Time since the worker first joined. */
    ageMs: is.amount,
    /** The worker cannot see the cluster's directory, so it keeps copies of large values. */
    cachesValues: v.boolean(),
    /** For the user, who does not read the logs of jobs that work. */
    warning: v.optional(v.string()),
  }),
  // This shape and `Answer` never change, so that a scheduler of any release can be asked to stop.
  v.object({ type: v.literal("question"), question: v.string() }),
]);

export type Hello = v.InferOutput<typeof helloSchema>;
export type WorkerHello = Extract<Hello, { type: "worker" }>;

export type Admission =
  | { type: "welcome"; peer: number }
  /** Trying again would not help. */
  | { type: "refused"; reason: string }
  /** The scheduler has given this peer up. A worker may join again as a new one. */
  | { type: "dropped"; reason: string };

export interface Answer {
  type: "answer";
  data?: unknown;
  problem?: string;
}

// ---- Large values, for a peer that cannot see the cluster's directory ----

const chunkPlace = { request: is.count, file: is.fileName, offset: is.count };

const chunkRequest = v.variant("type", [
  v.object({ type: v.literal("read"), ...chunkPlace, size: v.pipe(is.count, v.maxValue(FRAME_BYTES)) }),
  v.object({ type: v.literal("write"), ...chunkPlace, data: is.bytes }),
]);

export type ChunkRequest = v.InferOutput<typeof chunkRequest>;

export interface ChunkReply {
  type: "chunk";
  request: number;
  data?: Uint8Array;
  problem?: string;
}

// ---- From a client ----

const groupDefinition = v.object({
  /** The group's number among the client's groups. A task is known by this number and its index. */
  group: is.count,
  name: v.string(),
  /** The same for all closures of one function. The scheduler learns durations for each key. */
  key: v.string(),
  /**
   * What the group's items are:
   * - `map`: each is the first argument of the group's function.
   * - `calls`: each is a whole list of arguments for that function.
   * - `closures`: the same, for closures that share their code and differ in their variables.
   * - `commands`: each is a program, its arguments and its options.
   *
   * The tasks of all kinds but `map` are futures: other tasks may depend on their outcomes.
   */
  kind: v.picklist(["map", "calls", "closures", "commands"]),
  /** The shipped function, or the template of the closures. Commands have `null`. */
  fn: is.value,
  /** In a map, what follows the item in each call. For closures, their bindings, unless each item starts with its own. */
  args: is.argumentList,
  /** Absent if the function loads none of the project's modules. functions/module-snapshot.ts has an overview. */
  modules: v.optional(
    v.object({
      /** A runner that has been sent another value for any of these keys must not get the group. */
      versions: v.record(v.string(), v.string()),
      snapshot: v.object({ shared: is.count }),
      /** By the driver's clock. Unlike other dates this is sent, since it is compared with the times of files. */
      submittedAt: is.amount,
    }),
  ),
  /** For a map whose client takes the results at its own pace, and says so with `consumed` messages. */
  stream: v.optional(v.object({ isOrdered: v.boolean() })),
  settings: v.object({
    need: is.need,
    retries: is.count,
    timeoutMs: v.optional(is.amount),
    durationMs: v.optional(is.amount),
    forwardOutput: v.boolean(),
    keepClasses: v.optional(v.boolean()),
  }),
});

/** What the tasks of one `map`, or of like `submit` calls, have in common. It crosses each hop once. */
export type GroupDefinition = v.InferOutput<typeof groupDefinition>;
export type GroupModules = NonNullable<GroupDefinition["modules"]>;
export type TaskSettings = GroupDefinition["settings"];

const fromClient = v.variant("type", [
  v.object({ type: v.literal("define"), ...groupDefinition.entries }),
  v.object({
    type: v.literal("submit"),
    group: is.count,
    firstIndex: is.count,
    priority: v.pipe(v.number(), v.finite()),
    items: is.argumentList,
  }),
  // No outcome is sent for a task that was cancelled.
  v.object({ type: v.literal("cancel"), group: is.count, index: is.count }),
  // The client has these outcomes, and will not name them as dependencies again.
  v.object({ type: v.literal("received"), group: is.count, indices: is.countList }),
  // Nothing more is wanted from the group: what is left of it is cancelled.
  v.object({ type: v.literal("finish"), group: is.count }),
  v.object({ type: v.literal("share"), shared: is.count, value: is.value }),
  v.object({ type: v.literal("release"), shared: is.count }),
  // A stream's consumer has taken so many more outcomes, whose `totalBytes` add up to `bytes`. See back-pressure.ts.
  v.object({ type: v.literal("consumed"), group: is.count, tasks: is.count, bytes: is.count }),
  // The client's reader has taken so much more of the output from this worker.
  v.object({ type: v.literal("outputTaken"), worker: is.count, bytes: is.count }),
  // While a client is paused, none of its tasks is sent to a worker.
  v.object({ type: v.literal("setPaused"), isPaused: v.boolean() }),
]);

export type FromClient = v.InferOutput<typeof fromClient>;
export type OutputTaken = Extract<FromClient, { type: "outputTaken" }>;

/** All that a client may send after its hello. */
export const clientMessageSchemas = [...fromClient.options, ...chunkRequest.options];

// ---- To a client ----

export interface ClusterStatus {
  workers: number;
  /** The workers' `processes`, added up. */
  slots: number;
  jobs: JobView[];
}

export interface Settled {
  type: "settled";
  group: number;
  indices: number[];
  outcomes: Outcome[];
}

/** The client must answer it with `outputTaken`. */
export type ForwardedOutput = Omit<Output, "client"> & { worker: number };

export type ToClient =
  Settled | ForwardedOutput | ModuleChanged | ({ type: "status" } & ClusterStatus) | { type: "closed"; error: Value };

// ---- To a worker ----

/** Tasks of one group, to run in order on one runner. A batch's number is never used again, so it names one attempt. */
export interface Batch {
  type: "run";
  batch: number;
  slot: number;
  client: number;
  group: number;
  items: Argument[];
  /** The shared values and the files that the batch needs, its group's included. */
  shared: number[];
  files: StoredValue[];
  /** How long the runner may go on starting tasks. After that, those not started are given back. */
  budgetMs: number;
  /** Likewise, the runner starts no more tasks once the `totalBytes` of the batch's outcomes come to this much. */
  maxOutcomeBytes?: number;
  /** A task here has crashed a runner before. A new runner cannot crash because of what an earlier task left behind. */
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
  /** Without a position, the whole batch is cancelled. */
  | { type: "cancel"; slot: number; batch: number; position?: number }
  /** The slot is to give back all that it has not started. */
  | { type: "recall"; slot: number }
  | { type: "discard"; file: string }
  | { type: "outputTaken"; client: number; bytes: number }
  | { type: "deadline"; leftMs: number }
  | { type: "leave" };

// ---- From a worker ----

const lastMoments = {
  /** The end of what the runner wrote to stderr during its last batch. */
  output: v.string(),
  /** Whether the runner had started up. */
  wasReady: v.boolean(),
};

const runnerEnd = v.variant("cause", [
  v.object({ cause: v.literal("exit"), code: v.number(), ...lastMoments }),
  v.object({ cause: v.literal("signal"), signal: v.string(), ...lastMoments }),
  v.object({ cause: v.literal("outOfMemory") }),
  // No process was started, or it never got ready.
  v.object({ cause: v.literal("notStarted"), problem: v.string() }),
]);

/** How a runner process ended. */
export type RunnerEnd = v.InferOutput<typeof runnerEnd>;

const fromWorker = v.variant("type", [
  // News of a batch. Positions count from its first task.
  v.object({
    type: v.literal("report"),
    batch: is.count,
    /** The position of the first of `outcomes`. */
    from: is.count,
    outcomes: is.outcomeList,
    /** How long the runner took, once it is through with the batch. */
    busyMs: v.optional(is.amount),
    /** How the runner ended while it ran the task that follows `outcomes`. */
    crash: v.optional(runnerEnd),
    /** The tasks from this position on are given back, not run. */
    returnFrom: v.optional(is.count),
    /** Those tasks are given back because the slot's present task is taking long. */
    isStalled: v.optional(v.boolean()),
  }),
  // What a task has printed. The scheduler passes it on to the client.
  v.object({ type: v.literal("output"), client: is.count, stream: v.picklist(["stdout", "stderr"]), data: is.bytes }),
  // A module of a group has been edited since it was submitted. This comes before the outcomes that it concerns.
  v.object({
    type: v.literal("moduleChanged"),
    client: is.count,
    group: is.count,
    file: v.string(),
    /** The version that the group's tasks run. */
    runs: v.picklist(["submitted", "edited"]),
  }),
  v.object({ type: v.literal("leaving"), reason: v.picklist(["walltime", "signal"]) }),
  // The worker ends because of a bug in batchpool. `problem` says so, with the stack.
  v.object({ type: v.literal("failed"), problem: v.string() }),
]);

const usageReport = v.object({
  type: v.literal("usage"),
  usage: v.object({
    cpuMs: is.amount,
    rssBytes: is.amount,
    peakBytes: is.amount,
    runnerPeakBytes: is.amount,
  } satisfies is.EntriesOf<Usage>),
});

export type FromWorker = v.InferOutput<typeof fromWorker>;
export type Report = Extract<FromWorker, { type: "report" }>;
export type Output = Extract<FromWorker, { type: "output" }>;
export type ModuleChanged = Extract<FromWorker, { type: "moduleChanged" }>;
export type UsageReport = v.InferOutput<typeof usageReport>;

/** All that a worker may send after its hello. */
export const workerMessageSchemas = [...fromWorker.options, usageReport, ...chunkRequest.options];
