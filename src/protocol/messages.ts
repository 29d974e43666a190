// What crosses a socket, with worker-messages.ts and chunk-messages.ts. Each hop sends lists of these messages.
//
// What peers send to the scheduler is declared as a schema, from which its type is derived, and the scheduler checks it
// on arrival. Peers trust the scheduler, so what it sends is declared as a type alone.
import * as v from "valibot";
import type { Argument, Failure, Outcome, StoredValue, Value } from "../values/types.js";
import { chunkRequest } from "./chunk-messages.js";
import { mpiSetting, type RankPlacement } from "./mpi.js";
import * as is from "./schemas.js";
import type { TaskProgress } from "./task-totals.js";
import type { JobView, TaskRun, WorkerView } from "./views.js";
import type { ModuleChanged, Output, Speaker } from "./worker-messages.js";

// ---- The first message of a connection, and the scheduler's reply ----

const runnerContext = v.object({
  cwd: v.string(),
  nodeFlags: v.array(v.string()),
  /** What follows the script's path in the driver's `process.argv`. */
  scriptArgs: v.optional(v.array(v.string())),
});

/** Where a client's runners start, how they load its modules, and which arguments its tasks see. */
export type RunnerContext = v.InferOutput<typeof runnerContext>;

/** `worker` is the worker's number at the scheduler. */
const parentTask = v.object({ worker: is.count, batch: is.count, position: is.count });

export type ParentTask = v.InferOutput<typeof parentTask>;

export const helloSchema = v.variant("type", [
  v.object({
    type: v.literal("client"),
    version: v.string(),
    ...runnerContext.entries,
    /** Set for `currentTask().client`: the attempt whose children its tasks are. It then has that task's context. */
    parent: v.optional(parentTask),
    /** Set for a client that a task has made with `connect()`, and that therefore keeps its cores while it waits. */
    isInTask: v.optional(v.boolean()),
  }),
  v.object({
    type: v.literal("worker"),
    version: v.string(),
    jobId: v.optional(v.string()),
    pool: v.optional(v.string()),
    host: v.string(),
    address: v.string(),
    resources: is.workerResources,
    /** Absent on a system that does not show what processes use. */
    memory: v.optional(
      v.object({
        /** What the job may really use: `resources.memoryBytes`, or its cgroup's limit if that is lower. */
        limitBytes: is.count,
        /** The part of that which the worker takes itself. */
        ownBytes: is.count,
      }),
    ),
    /** Time until the worker leaves because of its walltime. Clocks differ between hosts, so peers exchange no dates. */
    leftMs: v.number(),
    /** Time since the worker first joined. */
    ageMs: is.amount,
    /** The worker cannot see the cluster's directory, so it keeps copies of large values. */
    cachesValues: v.boolean(),
    mpi: v.optional(mpiSetting),
    /** For the user, who does not read the logs of jobs that work. */
    warning: v.optional(v.string()),
  }),
  // This shape and `Answer` never change, so that a scheduler of any release can be asked to stop.
  v.object({ type: v.literal("question"), question: v.string() }),
]);

export type Hello = v.InferOutput<typeof helloSchema>;
export type ClientHello = Extract<Hello, { type: "client" }>;
export type WorkerHello = Extract<Hello, { type: "worker" }>;

export type Admission =
  /** `runStartedAt` is as in the header of the run's record, if there is one. */
  | { type: "welcome"; peer: number; runStartedAt?: number }
  /** Trying again would not help. */
  | { type: "refused"; reason: string }
  /** The scheduler has given this peer up. A worker may join again as a new one. */
  | { type: "dropped"; reason: string };

export interface Answer {
  type: "answer";
  data?: unknown;
  problem?: string;
}

// ---- From a client ----

const ownSettings = v.object({ need: is.need, timeoutMs: v.optional(is.amount), durationMs: v.optional(is.amount) });

/** The settings in which a map's tasks may differ. Tasks that have their own use none of the group's values for them. */
export type OwnSettings = v.InferOutput<typeof ownSettings>;

const groupDefinition = v.object({
  /** The group's number among the client's groups. A task is known by this number and its index. */
  group: is.count,
  /** For the tasks that have no name of their own. */
  name: v.string(),
  /** Tells a function that has no name from the others, for people: the start of its source. */
  label: v.optional(v.string()),
  /** The same for all closures of one function. The scheduler learns durations for each key. */
  key: v.string(),
  /**
   * What the group's items are:
   * - `map`: each is the first argument of the group's function. In a map with no function, each is a command.
   * - `calls`: each is a whole list of arguments for that function.
   * - `closures`: the same, for closures that share their code and differ in their variables.
   * - `commands`: each is a program, its arguments and its options.
   * - `digests`: each names a large file whose digest the driver needs.
   *
   * The tasks of all kinds but `map` are futures: other tasks may depend on their outcomes.
   */
  kind: v.picklist(["map", "calls", "closures", "commands", "digests"]),
  /** The shipped function, or the template of the closures. The other kinds have `null`. */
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
  stream: v.optional(
    v.object({
      isOrdered: v.boolean(),
      /** No task starts while the consumer has yet to take an outcome, since any outcome may make it `cancelWaiting`. */
      isInLockstep: v.optional(v.boolean()),
    }),
  ),
  settings: v.object({
    ...ownSettings.entries,
    retries: is.count,
    forwardOutput: v.boolean(),
    keepClasses: v.optional(v.boolean()),
    graceMs: v.optional(is.amount),
    freshRunner: v.optional(v.boolean()),
    /** The client has an `onMessage`. Without one, what tasks send goes nowhere. */
    wantsMessages: v.optional(v.boolean()),
    /**
     * The tasks are steps (step.ts), and are held until a `runHeld` or a `settleHeld`. Each item is a list whose first
     * element is left for the step's order. In a map, the item itself is the second.
     */
    isHeld: v.optional(v.boolean()),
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
    /** In a map, a task's index is its item's. Those of items that need no task are left out. */
    firstIndex: is.count,
    priority: v.pipe(v.number(), v.finite()),
    items: is.argumentList,
    settings: v.optional(ownSettings),
    /** One for each item. */
    names: v.optional(v.array(v.nullable(v.string()))),
  }),
  // `value` becomes the first element of a held task's item, and the task may run.
  v.object({ type: v.literal("runHeld"), group: is.count, index: is.count, value: is.value }),
  v.object({
    type: v.literal("settleHeld"),
    group: is.count,
    index: is.count,
    outcome: is.outcome,
    /** How the run's record counts it. */
    fate: v.picklist(["cached", "failed", "dependent", "cancelled"]),
  }),
  // For the run's record. A stream has so many items yet to take, or with `null` cannot tell. `saved` more items have
  // needed no task, because their results were in a checkpoint.
  v.object({ type: v.literal("countItems"), group: is.count, upcoming: v.nullable(is.count), saved: is.count }),
  // One of those `saved` items is this command, which gets a line of its own in the record.
  v.object({
    type: v.literal("savedCommand"),
    group: is.count,
    index: is.count,
    item: is.value,
    name: v.optional(v.string()),
  }),
  // For the run's record too: where in the user's files these stack frames of shipped functions are.
  v.object({ type: v.literal("frames"), positions: v.record(v.string(), v.string()) }),
  // No outcome is sent for a task that was cancelled.
  v.object({ type: v.literal("cancel"), group: is.count, index: is.count }),
  // The tasks of a map that no worker has are settled with `CANCELLED`. The others go on.
  v.object({ type: v.literal("cancelWaiting"), group: is.count }),
  // The client has these outcomes, and will not name them as dependencies again.
  v.object({ type: v.literal("received"), group: is.count, indices: is.countList }),
  // Nothing more is wanted from the group: what is left of it is cancelled.
  v.object({ type: v.literal("finish"), group: is.count }),
  v.object({ type: v.literal("share"), shared: is.count, value: v.optional(is.value) }),
  v.object({ type: v.literal("release"), shared: is.count }),
  // A stream's consumer has taken so many more outcomes, whose `totalBytes` add up to `bytes`. See back-pressure.ts.
  // `position` is how many items it has been through in all, with those that needed no task.
  v.object({ type: v.literal("consumed"), group: is.count, tasks: is.count, bytes: is.count, position: is.count }),
  // `onMessage` is through with these messages of tasks, or they were not wanted. Their files may be deleted.
  v.object({ type: v.literal("messagesTaken"), ids: is.countList }),
  // These two are answered by `taskStatus` and by `workers`.
  v.object({ type: v.literal("askAboutTask"), request: is.count, group: is.count, index: is.count }),
  v.object({ type: v.literal("askForWorkers"), request: is.count }),
  // Of this client's own tasks, for a client that keeps a record of its own.
  v.object({ type: v.literal("askForProgress") }),
  // From a task's own client: stack frames of code that was sent to that task. Whoever has sent it can place them.
  v.object({ type: v.literal("locateFrames"), frames: v.array(v.string()) }),
  // A task has nothing to do until this client of its own hears more, so its cores may go to others. `heard` is how many
  // messages the client has had that `letsParentGoOn`. `bytes` is the memory that the task's runner uses.
  // `isImpatient`: it has heard nothing for long, and wants what is being held for it, even without its cores.
  v.object({ type: v.literal("parentWaits"), heard: is.count, bytes: is.count, isImpatient: v.optional(v.boolean()) }),
  // For a held task that is about to be cancelled. It is answered by `stopped`.
  v.object({ type: v.literal("askWhenStopped"), request: is.count, group: is.count, index: is.count }),
  // The client's reader has taken so much more of the output from this worker.
  v.object({ type: v.literal("outputTaken"), worker: is.count, bytes: is.count }),
]);

export type FromClient = v.InferOutput<typeof fromClient>;
export type SubmitMessage = Extract<FromClient, { type: "submit" }>;
export type HeldFate = Extract<FromClient, { type: "settleHeld" }>["fate"];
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
  /** The last run of these tasks. Only futures have it, and only if they ran. */
  run?: TaskRun;
}

/** What a task has given to `send`. It comes before the task's outcome, and must be answered with `messagesTaken`. */
export interface TaskMessage {
  type: "message";
  id: number;
  group: number;
  index: number;
  name: string;
  /** A failure if the value was lost on its way. */
  value: Outcome;
}

/** For a task that has settled, this comes after its outcome and says nothing more. */
export interface TaskStatus {
  type: "taskStatus";
  request: number;
  isRunning: boolean;
  /** Its present run, or else its last. */
  run?: TaskRun;
}

/** The client must answer it with `outputTaken`. */
export type ForwardedOutput = Omit<Output, "client"> & { worker: number };

export type ToClient =
  | Extract<FromClient, { type: "locateFrames" }>
  | Settled
  | TaskMessage
  | TaskStatus
  | ForwardedOutput
  | ModuleChanged
  | ({ type: "status" } & ClusterStatus)
  | { type: "workers"; request: number; workers: WorkerView[] }
  | { type: "progress"; progress: TaskProgress }
  | { type: "stopped"; request: number; mayHaveRun: boolean }
  /** Something to tell the user, once: each runner may say the same. */
  | { type: "notice"; text: string }
  | { type: "closed"; error: Value };

// ---- To a worker ----

/** What sets one task of a batch apart from the others. */
export interface TaskDetails {
  name?: string;
  /** Absent for the first. */
  attempt?: number;
  /** What an earlier attempt saved last. */
  state?: Value;
}

/** Tasks of one group, to run in order on one runner. A batch's number is never used again, so it names one attempt. */
export interface Batch {
  type: "run";
  batch: number;
  slot: number;
  client: number;
  group: number;
  items: Argument[];
  /** In a map, the tasks' indices as pairs of numbers: the first of a run of consecutive ones, and how many that has. */
  indexRuns?: number[];
  /** One for each item. Absent if all would be empty. */
  details?: TaskDetails[];
  /** Present if the tasks have their own. */
  settings?: OwnSettings;
  /** For an MPI task, whose `settings` then have what it holds on each node. */
  placement?: RankPlacement;
  /** The memory that the scheduler keeps free for the tasks, going by what it has learned, if that exceeds their need. */
  reservedBytes?: number;
  /** The memory for which the runner's heap is to be sized, if that is more again. It holds no room. */
  heapBytes?: number;
  /** The worker may kill its task when the job is about to run out of memory, so that older tasks can go on. */
  mayYield?: boolean;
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
  /** `root` is set for a task's own client. It names the driver's, which the worker knows, and whose runners it shares. */
  | ({ type: "clientJoined"; client: number; root?: number } & RunnerContext)
  /** An MPI task that has ranks on this worker's node has failed. It is answered with `stillHere`. */
  | { type: "areYouThere"; batch: number }
  /** Another worker of this Slurm job has gone while it ran MPI tasks. Their steps have this name. */
  | { type: "endSteps"; jobId: string; stepName: string }
  | { type: "clientLeft"; client: number }
  /** Without a position, the whole batch is cancelled. */
  | { type: "cancel"; slot: number; batch: number; position?: number }
  /** The slot is to give back all that it has not started. */
  | { type: "recall"; slot: number }
  | { type: "discard"; file: string }
  | { type: "outputTaken"; client: number; bytes: number }
  /** The answers to a task's `sent` and `saved`. `bytes` is the `weightOfMessage`. */
  | ({ type: "messageTaken"; bytes: number } & Speaker)
  | ({ type: "stateKept"; bytes: number; request: number; failure?: Failure } & Speaker)
  | { type: "deadline"; leftMs: number }
  | { type: "leave" };
