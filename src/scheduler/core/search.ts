import { hasTimeFor, requiredLifetime, suits } from "./fit.js";
import { addToFree, copyResources, hasRoomFor } from "./lanes.js";
import type { Queue, State, WorkerState } from "./state.js";
import type { Miss } from "./workers-with-room.js";

/** One queue's search for room, in one round of dispatch. Room only shrinks in a round, so it never looks back. */
export class Search implements Miss {
  readonly passedOver: WorkerState[] = [];
  /** Those of them that end too soon. */
  readonly tooOld: WorkerState[] = [];
  private requiredMs?: number;
  private readonly candidates: readonly WorkerState[];
  private cursor = Infinity;

  constructor(
    private readonly state: State,
    readonly queue: Queue,
    private readonly now: number,
  ) {
    this.candidates = state.workersWithRoom.candidatesFor(queue);
  }

  /** `ahead` have found nothing, and room is gathered for them: small requests must not starve large ones. */
  findRoom(ahead: readonly Search[]): WorkerState | undefined {
    const { state, queue, candidates, now } = this;
    for (this.cursor = Math.min(this.cursor, candidates.length - 1); this.cursor >= 0; this.cursor--) {
      const worker = candidates[this.cursor]!;
      if (worker.isDraining || !hasRoomFor(queue, worker)) continue;
      if (this.suits(worker)) {
        if (!hasTimeFor(state, worker, queue, now)) this.tooOld.push(worker);
        else if (!ahead.some((other) => other.keepsOut(queue, worker))) return worker;
      }
      this.passedOver.push(worker);
    }
    this.releaseHolds();
    return undefined;
  }

  private keepsOut(smaller: Queue, worker: WorkerState): boolean {
    if (!this.holds(worker)) return false;
    const rest = copyResources(worker.free);
    addToFree(rest, worker, this.queue, -1);
    return !hasRoomFor(smaller, worker, rest);
  }

  /** A queue holds no more workers than it has tasks waiting. */
  private holds(worker: WorkerState): boolean {
    const { reservedWorkers, waiting, needKey } = this.queue;
    if (!reservedWorkers.has(worker) && (reservedWorkers.size >= waiting || !this.couldUse(worker))) return false;
    // The end of such a lane frees exactly what is needed.
    for (const lane of worker.lanes.values()) if (lane.queue.needKey === needKey) return false;
    reservedWorkers.add(worker);
    return true;
  }

  private releaseHolds(): void {
    const { reservedWorkers, waiting } = this.queue;
    for (const worker of reservedWorkers)
      if (reservedWorkers.size > waiting || !this.couldUse(worker)) reservedWorkers.delete(worker);
  }

  private couldUse(worker: WorkerState): boolean {
    return !worker.isDraining && this.suits(worker) && hasTimeFor(this.state, worker, this.queue, this.now);
  }

  private suits(worker: WorkerState): boolean {
    const { state, queue } = this;
    // Lifetimes matter only for a worker that has an end.
    const requiredMs = worker.endsAt < Infinity ? (this.requiredMs ??= requiredLifetime(state, queue)) : 0;
    return suits(state, worker, queue, requiredMs);
  }
}
