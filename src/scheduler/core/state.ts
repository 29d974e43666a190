// All that the scheduler knows. The functions in this folder change it, and touch nothing else.
import type { GroupDefinition, RunnerContext, WorkerHello } from "../../protocol/messages.js";
import type { Need, WorkerResources } from "../../protocol/resources.js";
import type { Argument, Outcome, Value } from "../../values/types.js";
import type { JobView, PoolCapacity } from "../../protocol/views.js";
import type { Backlog } from "./backlog.js";
import type { Estimate } from "./estimate.js";
import { Instructions } from "./instructions.js";
import type { Rank, QueueHeap } from "./queue-heap.js";
import { WorkersWithRoom } from "./workers-with-room.js";

export class State {
  readonly clients = new Map<number, ClientState>();
  readonly workers = new Map<number, WorkerState>();
  readonly workersByJob = new Map<string, Set<WorkerState>>();
  readonly workersWithRoom = new WorkersWithRoom();
  /** Lanes that have changed since the last dispatch, and may take another batch. */
  readonly changedLanes = new Set<Lane>();
  /** How many tasks have begun to wait since then that may outrank some on a worker. */
  readonly urgent = new Map<Queue, number>();
  /** Queues that have yet to be checked against the pools. */
  readonly uncheckedQueues = new Set<Queue>();
  /** Pools or workers have changed, so all queues have. */
  hasSupplyChanged = false;
  readonly files = new Map<string, StoredFile>();

  pools: PoolState[] = [];
  jobs: JobView[] = [];
  /** The ends of jobs, for their workers that have yet to join. */
  readonly jobEnds = new Map<string, number>();
  readonly drainingJobs = new Set<string>();

  slots = 0;
  lanes = 0;
  unfinished = 0;
  completed = 0;
  failed = 0;
  /** Numbers tasks, batches and turns. */
  counter = 0;
  isStatusStale = false;
  instructions = new Instructions();
}

export interface PoolState {
  offer: PoolCapacity;
  /** What its workers turned out to have. */
  resources?: WorkerResources;
  /** How long its latest workers had to live when they joined. */
  lifetimes: Map<number, number>;
  /** The most that a new one can be expected to have. */
  lifetimeMs: number;
}

export interface ClientState {
  id: number;
  context: RunnerContext;
  groups: Map<number, Group>;
  /** Of each function, by its key. */
  latestGroups: Map<string, Group>;
  shared: Map<number, SharedValueState>;
  queues: Map<string, Queue>;
  queueHeap: QueueHeap;
  estimates: Map<string, Estimate>;
  /** Of all tasks that it has had on a worker. */
  lowestPriority: number;
  /** Its lanes that may hold enough unstarted tasks to be recalled. */
  recallableLanes: Set<Lane>;
  /** What its lanes hold. */
  cores: number;
  /** Its last turn, to break ties between clients that hold as much. */
  servedAt: number;
  knownBy: Audience;
}

export interface Group {
  client: ClientState;
  definition: GroupDefinition;
  needKey: string;
  estimate: Estimate;
  /** By index: unsettled tasks but for followers, and settled ones whose outcome is still needed. */
  tasks: Map<number, Task>;
  nextIndex: number;
  /** Where its tasks last waited. */
  queue?: Queue;
  knownBy?: Audience;
}

export class Task {
  phase: "blocked" | "waiting" | "assigned" | "settled" = "blocked";
  /** Its argument; once it has settled, its outcome. */
  value: Argument;
  queue?: Queue = undefined;
  batch?: BatchState = undefined;
  blockers = 0;
  dependents?: Dependent[] = undefined;
  failures?: FailureCounts = undefined;
  /** The tasks after it that have no objects of their own: their items are `items.slice(from, to)`. */
  followers?: { items: Argument[]; from: number; to: number } = undefined;

  constructor(
    readonly group: Group,
    readonly index: number,
    readonly priority: number,
    readonly order: number,
    item: Argument,
  ) {
    this.value = item;
  }
}

/** The place in a task's argument that awaits an outcome. Without a list, it is the argument itself. */
export interface Dependent {
  task: Task;
  list?: Argument[];
  position: number;
}

export interface FailureCounts {
  retries: number;
  crashes: number;
  lostWorkers: number;
  interruptions: number;
  /** Jobs that it seems to have had from start to end. */
  wholeJobs: number;
  /** It wants a worker with this long to live, having been cut off before. */
  wantedMs: number;
  /** It has outlasted a whole job whose worker lived this long. */
  outlastedMs: number;
}

/** One client's ready tasks that fit the same workers. It exists while it has any, waiting or assigned. */
export interface Queue {
  key: string;
  client: ClientState;
  name: string;
  need: Need;
  needKey: string;
  estimate: Estimate;
  durationMs?: number;
  wantedMs: number;
  outlastedMs: number;
  /** Each of its tasks gets a worker to itself. */
  isIsolated: boolean;
  backlog: Backlog;
  rank?: Rank;
  waiting: number;
  assigned: number;
  lanes: Set<Lane>;
  /** Workers on which room is being gathered for it. */
  reservedWorkers: Set<WorkerState>;
}

export interface WorkerState {
  id: number;
  hello: WorkerHello;
  free: WorkerResources;
  /** By slot. */
  lanes: Map<number, Lane>;
  freeSlots: number[];
  startedAt: number;
  joinedAt: number;
  endsAt: number;
  idleSince?: number;
  isDraining: boolean;
  /** It is among the vacancies. */
  isListed: boolean;
  batches: Map<number, BatchState>;
  audiences: Set<Audience>;
}

/** The workers that have been sent something, and must be told when it ends. */
export type Audience = Set<WorkerState>;

/** Resources on a worker, held for one queue's tasks, which run there one after another. */
export interface Lane {
  worker: WorkerState;
  slot: number;
  queue: Queue;
  batches: BatchState[];
  /** Since when its present task has been running, at most. */
  busySince: number;
  isStalled: boolean;
  /** It is giving back what it has not started, and gets nothing more. */
  isRecalled: boolean;
}

export interface BatchState {
  id: number;
  lane: Lane;
  group: Group;
  /** By position, unless it is folded. */
  tasks: Task[];
  /** Some of `tasks` have followers. */
  isFolded: boolean;
  /** How many tasks were sent, and not given back. */
  size: number;
  /** The first position that has not been reported. */
  next: number;
}

export interface SharedValueState {
  value: Value;
  references: number;
  isReleased: boolean;
  knownBy: Audience;
}

export interface StoredFile {
  references: number;
  copiedBy?: Audience;
}

/** A peer has sent what it must not. That ends the peer, and nothing else. */
export class ProtocolError extends Error {}

export const outcomeOf = (task: Task): Outcome => task.value as Outcome;
