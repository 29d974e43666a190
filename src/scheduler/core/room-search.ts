import { hasTimeFor, jobOf, requiredLifetime, suits, workersBeside } from "./fit.js";
import { fitsBesidePausedLanes, freeAfterLane, hasRoomForLane } from "./lanes.js";
import { bytesHeldBy, bytesHeldOn } from "./packing.js";
import type { SchedulerState, TaskQueue, WorkerState } from "./state.js";

/**
 * One queue's search for workers with room, during one `dispatch`. Room only shrinks in that time, so each call of
 * `findWorkers` goes on from where the last one stopped.
 *
 * A search that has failed reserves workers for its queue, so that small tasks cannot starve a large one: a queue that
 * comes later may use only the room that the large task will not need. For a task of several nodes, it reserves that
 * many workers of one job at once.
 */
export class RoomSearch {
  readonly queue: TaskQueue;
  /** The workers that had the room, but were not taken. */
  readonly passedOver: WorkerState[] = [];
  /** The workers that were passed over only because their jobs end too soon. */
  readonly endingTooSoon: WorkerState[] = [];
  readonly #state: SchedulerState;
  readonly #now: number;
  readonly #candidates: readonly WorkerState[];
  /** Those with too few workers that have room for a task of several nodes. */
  #narrowJobs?: Set<unknown>;
  #position = Infinity;
  #requiredLifetimeMs?: number;

  constructor(state: SchedulerState, queue: TaskQueue, now: number) {
    this.queue = queue;
    this.#state = state;
    this.#now = now;
    this.#candidates = state.workersWithRoom.candidatesFor(queue);
  }

  /** Gives the workers for one lane. `failedSearches` are those of the queues ahead of this one that found no room. */
  findWorkers(failedSearches: readonly RoomSearch[]): WorkerState[] | undefined {
    const { queue } = this;
    // Full workers may have been dropped from the end of the list since the last call.
    this.#position = Math.min(this.#position, this.#candidates.length - 1);
    for (; this.#position >= 0; this.#position--) {
      const worker = this.#candidates[this.#position]!;
      if (worker.isDraining || !hasRoomForLane(worker, queue)) continue;
      if (this.#suits(worker)) {
        const hasTime = hasTimeFor(this.#state, worker, queue, this.#now);
        if (!hasTime) this.endingTooSoon.push(worker);
        const workers = hasTime ? this.#workersAround(worker, failedSearches) : undefined;
        if (workers !== undefined) return workers;
      }
      this.passedOver.push(worker);
    }
    this.#dropUselessReservations();
    return undefined;
  }

  /** The worker, and as many others of its job as a task needs, if all of those may be taken. */
  #workersAround(worker: WorkerState, failedSearches: readonly RoomSearch[]): WorkerState[] | undefined {
    if (!this.#mayTake(worker, failedSearches)) return undefined;
    const { queue } = this;
    if (queue.nodes === 1) return [worker];
    const job = jobOf(this.#state, worker);
    if (this.#narrowJobs?.has(job)) return undefined;
    const workers = [worker];
    for (const other of workersBeside(this.#state, worker)) {
      if (other === worker || !this.#couldUse(other) || !hasRoomForLane(other, queue)) continue;
      if (this.#mayTake(other, failedSearches)) workers.push(other);
      if (workers.length === queue.nodes) return workers;
    }
    this.#narrowJobs ??= new Set();
    this.#narrowJobs.add(job);
    return undefined;
  }

  /** Lets each failed search reserve the worker, and says whether this queue still fits beside what they need. */
  #mayTake(worker: WorkerState, failedSearches: readonly RoomSearch[]): boolean {
    if (worker.owesCores) return false;
    for (const failed of failedSearches) {
      if (!failed.#reserve(worker)) continue;
      // Room that only the end of a paused lane can free must not be kept from the children which that end waits for.
      if (this.queue.client.parent !== undefined && failed.#waitsForPausedLanes(worker)) continue;
      if (!hasRoomForLane(worker, this.queue, freeAfterLane(worker, failed.queue))) return false;
    }
    return true;
  }

  /** Gives whether room is kept for the queue on this worker. */
  #reserve(worker: WorkerState): boolean {
    const { reservedWorkers, waiting, nodes } = this.queue;
    if (reservedWorkers.has(worker)) return !this.#hasLikeLane(worker);
    // A queue reserves workers for no more tasks than it has waiting.
    if (reservedWorkers.size >= waiting * nodes || !this.#couldUse(worker) || this.#hasLikeLane(worker)) return false;
    const others = nodes === 1 ? [] : this.#othersToReserve(worker);
    if (others.length < nodes - 1) return false;
    for (const each of [worker, ...others.slice(0, nodes - 1)]) reservedWorkers.add(each);
    return true;
  }

  /** The workers of its job that are not reserved yet, those with the most room first. */
  #othersToReserve(worker: WorkerState): WorkerState[] {
    const { reservedWorkers } = this.queue;
    const others = workersBeside(this.#state, worker).filter(
      (other) => other !== worker && !reservedWorkers.has(other),
    );
    return others.filter((other) => this.#couldUse(other)).sort((a, b) => b.free.cores - a.free.cores);
  }

  /** When a lane with the same need closes, it frees exactly what is wanted. Nothing has to be kept free meanwhile. */
  #hasLikeLane(worker: WorkerState): boolean {
    const { needKey } = this.queue;
    for (const lane of worker.lanes.values()) {
      if (lane.queue.needKey !== needKey || lane.pause !== undefined) continue;
      if (bytesHeldBy(lane) >= bytesHeldOn(worker, this.queue)) return true;
    }
    for (const lane of worker.guests.keys()) if (lane.queue.needKey === needKey) return true;
    return false;
  }

  #waitsForPausedLanes(worker: WorkerState): boolean {
    const { queue } = this;
    const workers = queue.nodes === 1 ? [worker] : [...queue.reservedWorkers];
    // If nothing runs there, it is kept out by another queue's reservation, which may itself wait for them.
    if (workers.every(({ lanes, pausedLanes, guests }) => lanes.size === pausedLanes && guests.size === 0)) return true;
    return workers.some((each) => each.pausedLanes > 0 && !fitsBesidePausedLanes(each, queue));
  }

  #dropUselessReservations(): void {
    const { reservedWorkers, waiting, nodes } = this.queue;
    for (const worker of reservedWorkers) {
      if (reservedWorkers.size <= waiting * nodes && this.#couldUse(worker)) continue;
      if (nodes > 1) reservedWorkers.clear();
      else reservedWorkers.delete(worker);
    }
  }

  /** Whether the worker could take the queue's tasks once it had room. */
  #couldUse(worker: WorkerState): boolean {
    return !worker.isDraining && this.#suits(worker) && hasTimeFor(this.#state, worker, this.queue, this.#now);
  }

  #suits(worker: WorkerState): boolean {
    // A worker with no end lives long enough, whatever is required.
    if (worker.endsAt < Infinity) this.#requiredLifetimeMs ??= requiredLifetime(this.#state, this.queue);
    return suits(this.#state, worker, this.queue, this.#requiredLifetimeMs ?? 0);
  }
}
