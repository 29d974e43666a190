// All that the scheduler knows. The functions in this folder change it, and touch nothing else.
import type { SchedulerAttempt, TaskNews } from "../../protocol/task-history.js";
import type { GroupDefinition, OwnSettings, RunnerContext, ToClient, WorkerHello } from "../../protocol/messages.js";
import type { MemoryKill, Report, Sent } from "../../protocol/worker-messages.js";
import type { Need, WorkerResources } from "../../protocol/resources.js";
import type { JobView, LeaveReason, TaskRun } from "../../protocol/views.js";
import type { Argument, Outcome, Value } from "../../values/types.js";
import type { DurationEstimate } from "./estimate.js";
import { SchedulerInstructions } from "./instructions.js";
import type { MemoryEstimate, MemorySample } from "./memory-estimate.js";
import type { PoolKnowledge } from "./pools.js";
import type { QueueHeap, QueueHeapEntry, WaitingLine } from "./task-order.js";
import { WorkersWithRoom } from "./workers-with-room.js";

export class SchedulerState {
  readonly clients = new Map<number, ClientState>();
  readonly workers = new Map<number, WorkerState>();
  readonly workersByJob = new Map<string, Set<WorkerState>>();
  /** The workers that belong to no pool. */
  readonly workersByHand = new Set<WorkerState>();
  readonly workersWithRoom = new WorkersWithRoom<WorkerState, TaskQueue>();
  /** The files of large values, by name. */
  readonly files = new Map<string, StoredFile>();

  readonly pools: PoolKnowledge[] = [];
  jobs: JobView[] = [];
  /** When jobs end, kept for their workers that have yet to join. */
  readonly jobEnds = new Map<string, number>();
  readonly drainingJobs = new Set<string>();
  /** What ran in the jobs that have lost a worker, until the batch system says why. The oldest job is first. */
  readonly lostJobs = new Map<string, LostWorker[]>();
  /** A task has been killed for memory, so tasks hold what they use and not only what they state. */
  isPackingByUse = false;
  /** One such kill was the site's, and not V8's. */
  isLimitEnforced = false;

  /** The workers' `processes`, added up. */
  slots = 0;
  /** How many lanes are open. */
  lanes = 0;
  /** Those whose task waits for its children, and has given up its cores. */
  readonly pausedLanes = new Set<Lane>();
  /** Those of them that want their cores back. */
  readonly resumingLanes = new Set<Lane>();
  /** How many lanes run children and are not paused. */
  activeChildLanes = 0;
  /** The queues whose children can start only in another job. */
  stuckQueues: TaskQueue[] = [];
  /** The clients that tasks have made with `connect()`, until they are warned of that. */
  readonly clientsInTasks = new Set<ClientState>();
  /** How many tasks are blocked, waiting or assigned. */
  unfinished = 0;
  /** How many tasks have ended in each way. */
  readonly ended: EndedCounts = { done: 0, cached: 0, failed: 0, cancelled: 0 };
  /** The groups' `upcoming`, added up, and how many of them are `Infinity`, which that sum leaves out. */
  upcoming = 0;
  openEndedStreams = 0;
  /** What the run's record has yet to be told. It is apart from `instructions`, since it is also wanted after the end. */
  history: TaskNews[] = [];
  frames: Record<string, string>[] = [];
  /** The last number given out. Tasks, batches and clients' turns take theirs from this one sequence. */
  sequence = 0;

  // What the events since the last `decide` have left for the next one.

  /** The clients of tasks that wait, and still have their cores. */
  readonly clientsToPause = new Set<ClientState>();
  /** The clients of paused tasks that are to go on without their cores. */
  readonly impatientClients = new Set<ClientState>();
  /** The clients of tasks whose attempt is over. */
  readonly orphanedClients: ClientState[] = [];
  /** Lanes that may have room for another batch. */
  readonly lanesToRefill = new Set<Lane>();
  /** For each queue, how many newly waiting tasks may have a higher priority than some that a worker holds. */
  readonly urgentTasks = new Map<TaskQueue, number>();
  /** Queues that must be checked for tasks that can never run. */
  readonly uncheckedQueues = new Set<TaskQueue>();
  /** A pool or a worker has changed, so every queue needs that check. */
  mustCheckAllQueues = false;
  /** The clients must be sent the workers and the jobs again. */
  isStatusStale = false;
  instructions = new SchedulerInstructions();
}

export function* allQueues(state: SchedulerState): Generator<TaskQueue> {
  for (const client of state.clients.values()) yield* client.queues.values();
}

/** The driver's client that this one descends from, or else itself. A root and its descendants count as one client. */
export function rootOf(client: ClientState): ClientState {
  return client.root ?? client;
}

/** A peer has sent what it must not. The message continues the sentence "It sent ...". */
export class ProtocolError extends Error {}

// Clients and their tasks

export type EndedCounts = Record<"done" | "cached" | "failed" | "cancelled", number>;

export interface ClientState {
  id: number;
  context: RunnerContext;
  /** Set if it is a task's own client, whose tasks are that task's children. */
  parent: Parent | undefined;
  /** The driver's client that it descends from, if it has a `parent`. `rootOf` reads this. */
  root: ClientState | undefined;
  /** How many tasks it descends from. */
  depth: number;
  groups: Map<number, GroupState>;
  /** The newest group of each function, by the function's key. */
  latestGroups: Map<string, GroupState>;
  shared: Map<number, SharedValueState>;
  queues: Map<string, TaskQueue>;
  queueHeap: QueueHeap<TaskQueue>;
  /** By the function's key and depth, the least recently defined first. Only a root has any. */
  estimates: Map<string, FunctionEstimates>;
  /** The lowest priority of any task that it has had on a worker. Only a task above it can cause a recall. */
  lowestPriority: number;
  /** Its lanes that may hold enough unstarted tasks to be worth a recall. */
  recallableLanes: Set<Lane>;
  /** The cores that its lanes hold, and those of its descendants. This and `lastTurn` count only in a root. */
  cores: number;
  /** Its share of the scheduler's counts of these names. */
  unfinished: number;
  ended: EndedCounts;
  /** The `sequence` number of its latest lane. It breaks ties between clients that hold as many cores. */
  lastTurn: number;
  /** The forwarded output that it has been sent and has not answered. */
  untakenOutputBytes: number;
  /** Likewise the messages of its tasks, by their ids. */
  untakenMessages: Map<number, UntakenMessage>;
  /** It has been told that memory keeps cores idle. */
  knowsOfThrottling: boolean;
  knownBy: KnownBy;
}

/** A running task that has a client of its own. */
export interface Parent {
  task: SingleTask;
  lane: Lane;
  /** How many messages the client has been sent that `letsParentGoOn`. */
  told: number;
  /** Such messages, while they wait for the task to have its cores again. */
  heldMessages: ToClient[];
  /** The memory that the task's runner last said that it uses. */
  bytes: number;
}

/** What has been learned of one function's tasks. */
export interface FunctionEstimates {
  duration: DurationEstimate;
  memory: MemoryEstimate;
}

/** A task's message on its way to `onMessage`, and who waits to hear that it has been taken. */
export interface UntakenMessage {
  worker: number;
  sent: Sent;
}

/** The settings that apply to a task: its group's, or its own. Tasks with equal ones mostly share this object. */
export interface AppliedSettings extends OwnSettings {
  /** Equal for equal needs. */
  needKey: string;
}

/** The tasks of one `map`, or of like `submit` calls. */
export interface GroupState {
  client: ClientState;
  definition: GroupDefinition;
  /** For its tasks that have none of their own. */
  settings: AppliedSettings;
  estimate: DurationEstimate;
  memory: MemoryEstimate;
  /** All of its tasks that are not forgotten, by the `index` of each range. */
  ranges: Map<number, TaskRange>;
  nextIndex: number;
  /** For a stream: the items that it has yet to take, or `Infinity` if it cannot tell. */
  upcoming: number;
  /** The queue that its tasks last waited in, whose key is nearly always the one for the next. It may have ended. */
  lastQueue?: TaskQueue;
  /** The settings and the priority of the task that went into `lastQueue`. */
  lastSettings?: AppliedSettings;
  lastPriority?: number;
  knownBy?: KnownBy;
  stream: StreamState | undefined;
}

/** How far a stream's consumer has come. An outcome is unconsumed from its delivery until the client says otherwise. */
export interface StreamState {
  readonly isOrdered: boolean;
  readonly isInLockstep: boolean;
  /** How many items the consumer has been through. */
  position: number;
  /** How many of its tasks are assigned, from any of its queues. */
  assigned: number;
  unconsumedTasks: number;
  unconsumedBytes: number;
  /** A moving average of the size of its outcomes. */
  recentOutcomeBytes: number;
}

/**
 * Tasks with consecutive indices that are all in the same state. Neighbours in a map usually wait, travel and settle
 * together, so they share one object until something happens to only some of them. That makes a map of a million
 * small tasks about 1.7 times as fast, and costs 8 bytes for a waiting task in place of some 300.
 *
 * Only a map's tasks whose items refer to nothing share a range.
 */
export interface TaskRange {
  readonly group: GroupState;
  /** The index of its first task in the group. */
  index: number;
  size: number;
  readonly priority: number;
  readonly settings: AppliedSettings;
  /** The `sequence` number of its first task. Among equal priorities, the lowest goes first. */
  order: number;
  /** Its tasks' items are the `size` elements from `offset` on. They are let go when the tasks finish. */
  items: Argument[];
  offset: number;
  /** The names of those that have one, at the same places as their items. */
  readonly names: (string | null)[] | undefined;
  state: TaskState;
  /** The blocked tasks that need its outcome. Only a single task has any. */
  dependents: Dependent[] | undefined;
  /** Only a single task has these, and only once a run of it has gone wrong. */
  failures: FailureCounts | undefined;
  /** Only a single task has this, from its first `save` until it finishes. */
  saved: SavedState | undefined;
  /** Only a single task has these, and only if the run's record has it by itself. */
  attempts: SchedulerAttempt[] | undefined;
  /** Only a single task has this, and only while it is assigned: the client through which it submits its children. */
  ownClient: ClientState | undefined;
}

/** What a task has saved last. */
export interface SavedState {
  value: Value;
  digest: string;
  /** The digest of the state that its present run started from. */
  resumedDigest: string | undefined;
  /** When it last saved a state that differed from the one before. */
  changedAt: number;
  /** The longest that it has worked to reach such a state. */
  longestStepMs: number;
}

/** A range of size 1. */
export type SingleTask = TaskRange;

/** scheduler.ts explains the states. */
export type TaskState =
  | { readonly phase: "blocked"; missingOutcomes: number; isHeld?: boolean }
  | { readonly phase: "waiting"; readonly queue: TaskQueue }
  | { readonly phase: "assigned"; readonly batch: AssignedBatch }
  | { readonly phase: "settled"; readonly outcome: Outcome }
  | { readonly phase: "forgotten" };

/** A blocked task, and the place among its arguments for the outcome that it needs: `list[position]`. */
export interface Dependent {
  task: SingleTask;
  list: Argument[];
  position: number;
}

/** What has gone wrong in a task's runs so far. */
export interface FailureCounts {
  /** How many of its runs have ended. When a worker is lost, a task that may have begun counts as one that has. */
  endedRuns: number;
  /** Only for a future. */
  lastRun: TaskRun | undefined;
  retries: number;
  crashes: number;
  /** Workers that vanished while they held it. */
  lostWorkers: number;
  /** Jobs with no known end that were stopped while it ran. */
  interruptions: number;
  /** Jobs that it seems to have had from start to end. */
  wholeJobs: number;
  /** Kills for memory that have raised its `reservedBytes`. */
  memoryKills: number;
  lastKill: KilledRun | undefined;
  /** Runs that its worker has killed to make room for older tasks. */
  yields: number;
  /** Jobs that seem to have been ended for its use of memory, while it had a worker to itself. */
  filledJobs: number;
  /** It shared a batch that may have made the batch system end the job for memory. */
  wasInFullJob: boolean;
  /** What these failures call for in its next worker. */
  placement: Placement;
}

/** A run that ended for want of memory. */
export interface KilledRun extends Omit<MemoryKill, "cause"> {
  /** `job`: the batch system says that it ended the whole job for memory. `suspected`: it only looks that way. */
  cause: MemoryKill["cause"] | "job" | "suspected";
  host: string;
  jobId: string | undefined;
  /** The task is taken to need more than this. */
  tooLittleBytes: number;
  /** Its worker's `memoryBytes`. */
  workerBytes: number;
  /** It had a new runner, and no other task was let on the worker. */
  hadWholeWorker: boolean;
  /** What it has added to its function's estimate. The next run corrects that, so that the task counts once. */
  sample?: MemorySample;
  /** What the task ends with if it cannot be given more, in place of an error of the scheduler's. */
  ownOutcome?: { outcome: Outcome };
}

/** A worker that went before its time while it had tasks. */
export interface LostWorker {
  id: number;
  lanes: number;
  /** Its job was seen to be nearly full. */
  wasFull: boolean;
  /** Its tasks were charged with a lost worker. */
  hasVanished: boolean;
  hasHadKernelKill: boolean;
  runs: LostRun[];
}

/** A task that was running on a lost worker. It is named by numbers, so that this keeps nothing alive. */
export interface LostRun {
  task: { client: number; group: number; index: number };
  run: KilledRun;
  /** If its worker used too much memory, the task had a part in that, for all that is known. */
  isBlamed: boolean;
}

/** What a task asks of a worker because of earlier runs, on top of its group's settings. */
export interface Placement {
  /** The time that the worker should have left, since a walltime has stopped the task before. */
  readonly wantedMs: number;
  /** It resumes from a saved state, so `wantedMs` is all that it needs, however long the whole task takes. */
  readonly isResuming: boolean;
  /** The task has outlasted a whole job whose worker lived this long. */
  readonly outlastedMs: number;
  /** The task gets a worker to itself, since it may be what makes workers vanish. */
  readonly isIsolated: boolean;
  /** The memory to keep free for the task, or all that the worker has, since it was killed with less. */
  readonly reservedBytes: number;
  /** The task was killed although it had a worker with this much memory to itself. */
  readonly outgrownBytes: number;
}

/** How a queue's `memory` and `duration` were rounded up from those of its tasks. rounding.ts says why. */
export interface Rounding {
  /** The higher, the finer. */
  level: number;
  /** Its tasks state more than these. */
  aboveBytes: number;
  aboveMs: number;
}

/** One client's tasks of one function that can run on the same workers. It exists while any is waiting or assigned. */
export interface TaskQueue {
  key: string;
  client: ClientState;
  /** The function's name. */
  name: string;
  /** The settings of its tasks, which are rounded up if it has `rounding`. For MPI tasks, the need is one node's share. */
  stated: AppliedSettings;
  /** For MPI tasks: what they ask for in all. */
  wholeNeed: Need | undefined;
  /** How many workers each of its lanes holds resources on. spreading.ts chooses that. */
  nodes: number;
  rounding: Rounding | undefined;
  /** The stated need, with more memory if its tasks have outgrown a worker. */
  need: Need;
  /** Equal for queues whose lanes hold the same resources. */
  needKey: string;
  placement: Placement;
  estimate: DurationEstimate;
  memory: MemoryEstimate;
  graceMs?: number;
  /** A queue is held back as a whole, so a stream has queues of its own, and so have tasks that forward their output. */
  stream: StreamState | undefined;
  forwardsOutput: boolean;
  /** Its waiting tasks, in the order in which they go. */
  line: WaitingLine<TaskRange>;
  heapEntry: QueueHeapEntry<TaskQueue> | undefined;
  /** How many of its tasks are in each of these states. Only task-states.ts changes the counts. */
  waiting: number;
  assigned: number;
  lanes: Set<Lane>;
  /** The workers on which room is kept for its tasks as it comes free. */
  reservedWorkers: Set<WorkerState>;
}

// Workers and what they hold

export interface WorkerState {
  id: number;
  hello: WorkerHello;
  /** The resources that no `Hold` includes. */
  free: WorkerResources;
  /** A copy of the scheduler's `isPackingByUse`. If it is set, only `freeOn` knows how much memory is free. */
  isPackedByUse: boolean;
  /** The memory that it last said that its job uses, less that of the batches which have ended since. */
  usedBytes: number;
  hasHadKernelKill: boolean;
  /** By slot. */
  lanes: Map<number, Lane>;
  /** The lanes of other workers that hold some of its resources. */
  guests: Map<Lane, Hold>;
  /** How many of its `lanes` are paused. */
  pausedLanes: number;
  /** One of those must have the next cores that come free. */
  owesCores: boolean;
  /** Slots that have had a lane and have none now. They are used first, since their runners have started. */
  freeSlots: number[];
  /** When its process first joined, which is before `joinedAt` if it has had to connect again. */
  startedAt: number;
  joinedAt: number;
  /** When it leaves because of its walltime, or `Infinity`. */
  endsAt: number;
  idleSince?: number;
  /** It gets no more tasks. This is also set once it has left. */
  isDraining: boolean;
  /** It has said that it is `ending`, and so is draining too. */
  isEnding: boolean;
  /** It is in the list of `WorkersWithRoom`. */
  isListed: boolean;
  batches: Map<number, AssignedBatch>;
  /** The `knownBy` sets that it is in, so that it can be taken out of them without a search. */
  knows: Set<KnownBy>;
}

/** What a lane has taken out of one worker's `free`. Only holds.ts changes it. */
export interface Hold {
  readonly worker: WorkerState;
  amounts: WorkerResources;
  /** For an MPI task: which of the worker's cores it has, from 0. */
  coreNumbers: number[] | undefined;
}

/**
 * Why a worker has left. `vanished`: its connection closed, and neither it nor the batch system had said why. `bug`: it
 * met a bug in batchpool, and this is its message. Others see both as `lost`.
 */
export type Departure = LeaveReason | "vanished" | { bug: string };

export interface WorkerLoss {
  worker: WorkerState;
  departure: Departure;
}

/** Resources that are held for one queue's tasks, which run one after another on one worker's runner. */
export interface Lane {
  worker: WorkerState;
  /** Which of the worker's slots runs it. There are more than its `processes` only if lanes are paused. */
  slot: number;
  queue: TaskQueue;
  /** The first is on its own worker. Only an MPI task has more. */
  holds: Hold[];
  /** Set while its task waits for its children: their client, and since when. */
  pause: { client: ClientState; since: number } | undefined;
  /** The time of its first batch's earlier pauses. */
  waitedMs: number;
  /** Set once one of its other workers has left. Its own worker is then stopping the task. */
  loss: WorkerLoss | undefined;
  /** The report of its task's failure, while these of its other workers have yet to say that they are still there. */
  doubt: { report: Report; workers: Set<WorkerState> } | undefined;
  /** The first is running, and any other waits on the worker. A lane closes with its last batch. */
  batches: AssignedBatch[];
  /** When its first batch became the first. Its running task cannot have started earlier. */
  busySince: number;
  /** What its tasks were expected to use when it was last sent some, or 0 if they were packed without regard to that. */
  expectedBytes: number;
  /** The memory that its first batch was last seen to use, and the most. */
  usedBytes: number;
  peakBytes: number;
  /** What its first batch has added to its function's estimate. */
  sample: MemorySample | undefined;
  /** Its running task is taking far longer than expected. */
  isStalled: boolean;
  /** It is giving back the tasks that it has not started, and gets no more. */
  isRecalled: boolean;
  /** The `peakBytes` of its latest report. */
  lastPeakBytes: number | undefined;
}

export interface AssignedBatch {
  id: number;
  lane: Lane;
  group: GroupState;
  /** Its tasks in order, those that have finished included. It is never empty while the batch is in its lane. */
  ranges: TaskRange[];
  /** How many tasks were sent and not given back. */
  size: number;
  /** How many of them the worker has reported. */
  reported: number;
  /** For futures: the run of the tasks whose end is being dealt with, as if it was their first. */
  endedRun: TaskRun | undefined;
  /** The numbers of its client's `askWhenStopped` questions about its tasks. */
  stopRequests: number[] | undefined;
  /** The run's record has been told that its last task is running. */
  isAnnounced: boolean;
}

// Values that tasks refer to

/** The workers that have been sent something, and must be told when to forget it. */
export type KnownBy = Set<WorkerState>;

export interface SharedValueState {
  value: Value;
  references: number;
  /** The client has given up its own reference. */
  isReleased: boolean;
  knownBy: KnownBy;
}

export interface StoredFile {
  references: number;
  /** The workers that keep a copy, because they cannot see the cluster's directory. */
  knownBy?: KnownBy;
}
