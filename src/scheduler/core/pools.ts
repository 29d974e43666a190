// What a pool's workers really have, and how long they live. The options say only part of that: the site fills in the
// rest, its nodes may differ, and prologues take time. Nothing outside the scheduler learns these things.
import { countFitting, fitsOn, type Need, type WorkerResources } from "../../protocol/resources.js";
import type { PoolCapacity } from "../../protocol/views.js";
import { REMEMBERED_LIFETIMES, WORKERS_TO_JUDGE_POOL } from "./tuning.js";

/** A shape is what one worker has. */
export class PoolKnowledge {
  /** The share of its latest worker's memory that runners may really use. */
  usableShare = 1;
  #capacity: PoolCapacity;
  #workersSeen = 0;
  /** Every shape that has been seen, but for those that another one covers. */
  #largestSeen: WorkerResources[] = [];
  /** The least of each amount in any shape that has been seen. */
  #leastSeen?: WorkerResources;
  #shapes: WorkerResources[];
  /** How long each of the latest workers had to live when it started, by its id. */
  readonly #lifetimes = new Map<number, number>();
  #longestRecentLifetimeMs = 0;

  constructor(capacity: PoolCapacity) {
    this.#capacity = capacity;
    this.#shapes = this.#workOutShapes();
  }

  get name(): string {
    return this.#capacity.name;
  }

  /** Set while the pool has stopped. */
  get failure(): Error | undefined {
    return this.#capacity.failure;
  }

  get span(): number {
    return this.#capacity.span;
  }

  get whyNoSpan(): string | undefined {
    return this.#capacity.whyNoSpan;
  }

  get isOneAllocation(): boolean {
    return this.#capacity.isOneAllocation === true;
  }

  /** Whether workers are on their way, or it may yet ask for some. */
  get mayBringWorkers(): boolean {
    return this.#capacity.expectsWorkers || this.#capacity.mayGrow;
  }

  /** Whether it has been asked for no jobs. */
  get isUnused(): boolean {
    return this.#capacity.isUnused === true;
  }

  /** The largest shapes that its jobs are known to get. Until a worker has joined, an unknown amount is `Infinity`. */
  get shapes(): readonly WorkerResources[] {
    return this.#shapes;
  }

  /** 0 until a worker with a known end has joined. */
  get longestRecentLifetimeMs(): number {
    return this.#longestRecentLifetimeMs;
  }

  /** The longest that a new worker can be expected to live. */
  get lifetimeMs(): number {
    return this.#longestRecentLifetimeMs > 0 ? this.#longestRecentLifetimeMs : this.#capacity.walltimeMs;
  }

  onCapacityChanged(capacity: PoolCapacity): void {
    this.#capacity = capacity;
    this.#shapes = this.#workOutShapes();
  }

  onShapeSeen(shape: WorkerResources, usableShare: number): void {
    this.usableShare = usableShare;
    this.#workersSeen++;
    this.#largestSeen = withoutCovered([...this.#largestSeen, shape]);
    this.#leastSeen = leastOfBoth(this.#leastSeen ?? shape, shape);
    this.#shapes = this.#workOutShapes();
  }

  /** A later call for the same worker corrects the earlier one. */
  onLifetimeSeen(workerId: number, lifetimeMs: number): void {
    const lifetimes = this.#lifetimes;
    lifetimes.set(workerId, lifetimeMs);
    if (lifetimes.size > REMEMBERED_LIFETIMES) lifetimes.delete(lifetimes.keys().next().value!);
    this.#longestRecentLifetimeMs = Math.max(0, ...lifetimes.values());
  }

  /** `need` is for each of so many `nodes`. */
  fitsSomeJob(need: Need, nodes: number): boolean {
    if (nodes > this.span) return false;
    const listed = this.#capacity.nodes;
    if (nodes > 1 && listed !== undefined && listed.filter((node) => fitsOn(need, node)).length < nodes) return false;
    return this.#shapes.some((shape) => fitsOn(need, shape));
  }

  /** Whether one of its workers has been too small for the need. */
  hasHadTooSmallNode(need: Need): boolean {
    return this.#leastSeen !== undefined && !fitsOn(need, this.#leastSeen);
  }

  /** Whether a job that is already on its way could be larger than those seen so far, and large enough. */
  mayYetFit(need: Need, span: number): boolean {
    const { worker, nodes = [worker], expectsWorkers } = this.#capacity;
    if (span > this.span) return false;
    return expectsWorkers && this.#workersSeen < WORKERS_TO_JUDGE_POOL && nodes.some((node) => fitsOn(need, node));
  }

  /** How many tasks run at once on the best of its nodes, if each holds what `needOn` gives for the node. */
  tasksPerWorker(needOn: (shape: WorkerResources) => Need): number {
    const counts = this.#shapes.map((shape) => {
      const need = needOn(shape);
      return countFitting(need, withFewestCores(shape, need));
    });
    return Math.max(...counts);
  }

  #workOutShapes(): WorkerResources[] {
    const { worker, nodes } = this.#capacity;
    const seen = this.#largestSeen;
    if (seen.length === 0) return withoutCovered(nodes ?? [worker]);
    // A listed node counts before its worker joins. If its memory is not listed, it is taken to be like the others.
    const memoryBytes = Math.max(...seen.map((shape) => shape.memoryBytes));
    const listed = (nodes ?? []).map((node) => (node.memoryBytes < Infinity ? node : { ...node, memoryBytes }));
    return withoutCovered([...seen, ...listed]);
  }
}

/** What is left is one shape for each kind of node at most, however many workers have come and gone. */
function withoutCovered(shapes: readonly WorkerResources[]): WorkerResources[] {
  let largest: WorkerResources[] = [];
  for (const shape of shapes) {
    if (largest.some((other) => covers(other, shape))) continue;
    largest = largest.filter((other) => !covers(shape, other));
    largest.push(shape);
  }
  return largest;
}

/** Whether `a` has at least as much of everything as `b`. */
function covers(a: WorkerResources, b: WorkerResources): boolean {
  return (
    a.cores >= b.cores &&
    a.processes >= b.processes &&
    a.memoryBytes >= b.memoryBytes &&
    a.gpus >= b.gpus &&
    Object.entries(b.resources).every(([name, amount]) => (a.resources[name] ?? 0) >= amount)
  );
}

function leastOfBoth(a: WorkerResources, b: WorkerResources): WorkerResources {
  const counters = Object.entries(a.resources).map(([name, amount]): [string, number] => [
    name,
    Math.min(amount, b.resources[name] ?? 0),
  ]);
  return {
    cores: Math.min(a.cores, b.cores),
    processes: Math.min(a.processes, b.processes),
    memoryBytes: Math.min(a.memoryBytes, b.memoryBytes),
    gpus: Math.min(a.gpus, b.gpus),
    resources: Object.fromEntries(counters),
  };
}

/** Until a worker has shown how many cores a job gets, count on no more than it must have to run such tasks. */
function withFewestCores(shape: WorkerResources, need: Need): WorkerResources {
  if (shape.cores < Infinity) return shape;
  const processes = shape.processes < Infinity ? shape.processes : 1;
  return { ...shape, processes, cores: processes * (need.cores ?? 1) };
}
