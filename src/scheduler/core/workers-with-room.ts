import type { WorkerResources } from "../../protocol/resources.js";

/** What this file needs to know of a `WorkerState`. */
interface Listable {
  readonly hello: { readonly resources: WorkerResources };
  readonly free: WorkerResources;
  readonly isDraining: boolean;
  isListed: boolean;
}

/**
 * The workers that may have room for a lane. A search tries the last one first, which packs the work onto few workers
 * and lets the others fall idle. Workers with GPUs are at the front, so that other tasks stay off them if they can.
 *
 * A worker that fills up or leaves is not searched for. It is dropped when it is found at the end of the list.
 */
export class WorkersWithRoom<Worker extends Listable, Queue> {
  #workers: Worker[] = [];
  /** For each queue that found no room in the last dispatch: the workers that had the room but were passed over. */
  readonly #passedOver = new Map<Queue, Worker[]>();
  /** The workers that have gained room since then. */
  readonly #gainedRoom = new Set<Worker>();

  get size(): number {
    return this.#workers.length;
  }

  onRoomGained(worker: Worker): void {
    if (!hasRoom(worker)) return;
    if (this.#passedOver.size > 0) this.#gainedRoom.add(worker);
    if (worker.isListed) return;
    worker.isListed = true;
    if (hasGpus(worker)) this.#workers.unshift(worker);
    else this.#workers.push(worker);
  }

  /** Workers that have left may never reach the end of the list, so it is filtered once they could be half of it. */
  onWorkerLeft(remainingWorkers: number): void {
    if (this.#workers.length <= 2 * remainingWorkers) return;
    for (const worker of this.#workers) worker.isListed = hasRoom(worker);
    this.#workers = this.#workers.filter((worker) => worker.isListed);
  }

  /** The next searches look at every worker again. Tasks that are now expected to use less may fit any of them. */
  forgetFailedSearches(): void {
    if (this.#passedOver.size === 0) return;
    this.#passedOver.clear();
    this.#gainedRoom.clear();
  }

  onDispatchEnded(failedSearches: readonly { queue: Queue; passedOver: Worker[] }[]): void {
    this.forgetFailedSearches();
    for (const { queue, passedOver } of failedSearches) this.#passedOver.set(queue, passedOver);
  }

  hasAny(): boolean {
    for (let last = this.#workers.at(-1); last !== undefined; last = this.#workers.at(-1)) {
      if (hasRoom(last)) return true;
      last.isListed = false;
      this.#workers.pop();
    }
    return false;
  }

  /**
   * The workers on which the queue may find room, the best last. A queue that found none last time skips those that
   * were too full and still are. Otherwise each decision would look at every worker that has a core but no memory free.
   */
  candidatesFor(queue: Queue): readonly Worker[] {
    const passedOver = this.#passedOver.get(queue);
    if (passedOver === undefined) return this.#workers;
    const candidates = passedOver.filter((worker) => !this.#gainedRoom.has(worker));
    for (const worker of this.#gainedRoom) candidates.push(worker);
    return candidates.sort((a, b) => Number(hasGpus(b)) - Number(hasGpus(a)));
  }
}

function hasRoom({ free, isDraining }: Listable): boolean {
  return !isDraining && free.processes > 0 && free.cores > 0;
}

function hasGpus({ hello }: Listable): boolean {
  return hello.resources.gpus > 0;
}
