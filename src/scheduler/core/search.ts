import { hasTimeFor, requiredLifetime, suits } from "./fit.js";
import { addToFree, copyResources, hasRoomFor } from "./lanes.js";
import type { Queue, State, Worker } from "./state.js";
import type { Miss } from "./workers-with-room.js";

/** One queue's search for room, in one round of dispatch. Room only shrinks in a round, so it never looks back. */
export class Search implements Miss {
  readonly passedOver: Worker[] = [];
  /** Those of them that end too soon. */
  readonly tooOld: Worker[] = [];
  private requiredMs?: number;
  private readonly candidates: readonly Worker[];
  private cursor = Infinity;

  constructor(
    private readonly state: State,
    readonly queue: Queue,
    private readonly now: number,
  ) {
    this.candidates = state.vacancies.candidatesFor(queue);
  }

  /** `ahead` have found nothing, and room is gathered for them: small requests must not starve large ones. */
  findRoom(ahead: readonly Search[]): Worker | undefined {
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

  private keepsOut(smaller: Queue, worker: Worker): boolean {
    if (!this.holds(worker)) return false;
    const rest = copyResources(worker.free);
    addToFree(rest, worker, this.queue, -1);
    return !hasRoomFor(smaller, worker, rest);
  }

  /** A queue holds no more workers than it has tasks waiting. */
  private holds(worker: Worker): boolean {
    const { held, waiting, needKey } = this.queue;
    if (!held.has(worker) && (held.size >= waiting || !this.couldUse(worker))) return false;
    // The end of such a lane frees exactly what is needed.
    for (const lane of worker.lanes.values()) if (lane.queue.needKey === needKey) return false;
    held.add(worker);
    return true;
  }

  private releaseHolds(): void {
    const { held, waiting } = this.queue;
    for (const worker of held) if (held.size > waiting || !this.couldUse(worker)) held.delete(worker);
  }

  private couldUse(worker: Worker): boolean {
    return !worker.isDraining && this.suits(worker) && hasTimeFor(this.state, worker, this.queue, this.now);
  }

  private suits(worker: Worker): boolean {
    const { state, queue } = this;
    // Lifetimes matter only for a worker that has an end.
    const requiredMs = worker.endsAt < Infinity ? (this.requiredMs ??= requiredLifetime(state, queue)) : 0;
    return suits(state, worker, queue, requiredMs);
  }
}
