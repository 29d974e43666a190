import type { Queue, WorkerState } from "./state.js";

/** A queue that found no room, and the workers that had the resources but would not do. */
export interface Miss {
  queue: Queue;
  passedOver: WorkerState[];
}

const hasRoom = ({ free, isDraining }: WorkerState): boolean => !isDraining && free.processes > 0 && free.cores > 0;

/** The workers that may have room. The last is tried first, which packs work and lets the others fall idle. */
export class WorkersWithRoom {
  private workers: WorkerState[] = [];
  /** Those that have gained room since the last round of dispatch, and the queues that found none in it. */
  private readonly gained = new Set<WorkerState>();
  private readonly missed = new Map<Queue, WorkerState[]>();

  get size(): number {
    return this.workers.length;
  }

  /** The worker has more room than it had. */
  add(worker: WorkerState): void {
    if (!hasRoom(worker)) return;
    if (this.missed.size > 0) this.gained.add(worker);
    if (worker.isListed) return;
    worker.isListed = true;
    // Tried last, so that tasks without GPUs stay off them while others have room.
    if (worker.hello.resources.gpus > 0) this.workers.unshift(worker);
    else this.workers.push(worker);
  }

  hasAny(): boolean {
    const { workers } = this;
    while (workers.length > 0 && !hasRoom(workers.at(-1)!)) workers.pop()!.isListed = false;
    return workers.length > 0;
  }

  /** Where the queue may find room, best last. One that waits is spared the workers that it knows to be too full. */
  candidatesFor(queue: Queue): readonly WorkerState[] {
    const passedOver = this.missed.get(queue);
    if (passedOver === undefined) return this.workers;
    const candidates = passedOver.filter((worker) => !this.gained.has(worker));
    for (const worker of this.gained) candidates.push(worker);
    return candidates.sort((a, b) => Math.sign(b.hello.resources.gpus) - Math.sign(a.hello.resources.gpus));
  }

  endRound(misses: readonly Miss[]): void {
    if (this.missed.size > 0) [this.gained, this.missed].forEach((known) => known.clear());
    for (const { queue, passedOver } of misses) this.missed.set(queue, passedOver);
  }

  /** Workers that have left may never reach the end of the list. */
  prune(connected: number): void {
    if (this.workers.length > 2 * connected) this.workers = this.workers.filter((one) => (one.isListed = hasRoom(one)));
  }
}
