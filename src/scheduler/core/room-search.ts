import { hasTimeFor, requiredLifetime, suits } from "./fit.js";
import { freeAfterLane, hasRoomForLane } from "./lanes.js";
import { bytesHeldBy, bytesHeldOn } from "./packing.js";
import type { SchedulerState, TaskQueue, WorkerState } from "./state.js";

/**
 * One queue's search for workers with room, during one `dispatch`. Room only shrinks in that time, so each call of
 * `findWorker` goes on from where the last one stopped.
 *
 * A search that has failed reserves workers for its queue, so that small tasks cannot starve a large one: a queue that
 * comes later may use only the room that the large task will not need.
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
  #position = Infinity;
  #requiredLifetimeMs?: number;

  constructor(state: SchedulerState, queue: TaskQueue, now: number) {
    this.queue = queue;
    this.#state = state;
    this.#now = now;
    this.#candidates = state.workersWithRoom.candidatesFor(queue);
  }

  /** `failedSearches` are those of the queues that are ahead of this one and have found no room. */
  findWorker(failedSearches: readonly RoomSearch[]): WorkerState | undefined {
    const { queue } = this;
    // Full workers may have been dropped from the end of the list since the last call.
    this.#position = Math.min(this.#position, this.#candidates.length - 1);
    for (; this.#position >= 0; this.#position--) {
      const worker = this.#candidates[this.#position]!;
      if (worker.isDraining || !hasRoomForLane(worker, queue)) continue;
      if (this.#suits(worker)) {
        if (!hasTimeFor(this.#state, worker, queue, this.#now)) this.endingTooSoon.push(worker);
        else if (this.#respectsReservations(worker, failedSearches)) return worker;
      }
      this.passedOver.push(worker);
    }
    this.#dropUselessReservations();
    return undefined;
  }

  /** Lets each failed search reserve the worker, and says whether this queue still fits beside what they need. */
  #respectsReservations(worker: WorkerState, failedSearches: readonly RoomSearch[]): boolean {
    for (const failed of failedSearches) {
      if (!failed.#wantsToReserve(worker)) continue;
      failed.queue.reservedWorkers.add(worker);
      if (!hasRoomForLane(worker, this.queue, freeAfterLane(worker, failed.queue))) return false;
    }
    return true;
  }

  #wantsToReserve(worker: WorkerState): boolean {
    const { reservedWorkers, waiting, needKey } = this.queue;
    if (!reservedWorkers.has(worker)) {
      // A queue reserves no more workers than it has tasks waiting.
      if (reservedWorkers.size >= waiting || !this.#couldUse(worker)) return false;
    }
    // When a lane with the same need closes, it frees exactly what is wanted. Nothing has to be kept free meanwhile.
    for (const lane of worker.lanes.values()) {
      if (lane.queue.needKey === needKey && bytesHeldBy(lane) >= bytesHeldOn(worker, this.queue)) return false;
    }
    return true;
  }

  #dropUselessReservations(): void {
    const { reservedWorkers, waiting } = this.queue;
    for (const worker of reservedWorkers) {
      if (reservedWorkers.size > waiting || !this.#couldUse(worker)) reservedWorkers.delete(worker);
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
