// A task that uses `batchpool/task`, or runs a command. Most tasks do neither, and never get such an object.
import { hostname } from "node:os";
import type { Client } from "../client/client.js";
import { BatchpoolError } from "../common/errors.js";
import type { GroupDefinition, TaskDetails } from "../protocol/messages.js";
import { hostClock, type Holdings, type RunTasks, type SchedulerAccess } from "../protocol/pipe/messages.js";
import { STAYS_HERE, type WhyItStays } from "../values/check.js";
import { decodeInline, encodeValue, type ValueWriter } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import { fileOfOutcome, type Inline, type Outcome } from "../values/types.js";
import type { BatchAbort } from "./abort.js";
import type { ArgumentDecoder } from "./arguments.js";
import { comingSigterm } from "./canary.js";
import type { CurrentTask } from "./current-task.js";
import { mayStartPrograms } from "./may-start-programs.js";
import type { OutputMarker } from "./output-marker.js";
import { OwnClient } from "./own-client.js";
import { askWorker, tellWorker } from "./pipe.js";
import { encodeState } from "./saved-state.js";
import { hasSigtermCome } from "./sigterm.js";

/** What a runner has for all its tasks. */
export interface TaskSurroundings {
  readonly store: ValueWriter & { remove(file: string): void };
  readonly decoder: ArgumentDecoder;
  readonly marker: OutputMarker;
  holdings: Omit<Holdings, "type">;
  /** In epoch milliseconds. */
  endsAt: number;
  /** The worker sends this first of all. */
  scheduler?: SchedulerAccess;
}

export interface TaskPlace {
  group: GroupDefinition;
  batch: RunTasks;
  position: number;
  abort: BatchAbort;
}

// Read at start-up, because a task may change the environment or install fake timers.
const jobId = process.env.BATCHPOOL_JOB_ID || undefined;
const { now: dateNow } = Date;
let host: string | undefined;
/** Those that the user has been told of. */
const lateCalls = new Set<string>();
const WHY_IT_STAYS: WhyItStays = {
  what: "the running task",
  wayOut: "A child calls `currentTask()` for itself. For this task's facts, use `{ ...currentTask() }`.",
};

export function dateOfHostTime(time: number): number {
  return Math.round(dateNow() + time - hostClock());
}

export class RunningTask {
  hasEnded = false;
  /** Whether it has sent or saved anything. */
  hasSpoken = false;
  readonly #place: TaskPlace;
  readonly #surroundings: TaskSurroundings;
  readonly #details: TaskDetails;
  #view: CurrentTask | undefined;
  #ownClient: OwnClient | undefined;
  #resumed: { state: unknown } | undefined;

  constructor(place: TaskPlace, surroundings: TaskSurroundings) {
    this.#place = place;
    this.#surroundings = surroundings;
    this.#details = place.batch.details?.[place.position] ?? {};
  }

  /** What `currentTask()` gives. It can be logged, destructured and spread. */
  get view(): CurrentTask {
    this.#view ??= this.#makeView();
    return this.#view;
  }

  /** Cancels the children that are left. */
  closeClient({ hasReturned }: { hasReturned: boolean }): void {
    this.#ownClient?.close({ hasReturned });
  }

  /** Deletes the file, if any, of an outcome or a state that will not be reported. */
  discard(encoded: Outcome): void {
    const stored = fileOfOutcome(encoded);
    if (stored !== undefined) this.#surroundings.store.remove(stored.file);
  }

  /** Tells the user if so. To throw would crash the runner under a later task, since nothing awaits such a call. */
  isTooLateFor(call: "currentTask" | "send" | "save"): boolean {
    if (!this.hasEnded || lateCalls.has(call)) return this.hasEnded;
    lateCalls.add(call);
    const effect = call === "currentTask" ? "gives `undefined`" : "has no effect";
    const text =
      `\`${call}\` ${effect} in a timer or a callback that \`${this.#place.group.name}\` has left behind, since that task ` +
      "has ended. Await a task's work before it returns, and create what later tasks use too with `perRunner`.";
    tellWorker({ type: "notice", text });
    return true;
  }

  get #name(): string {
    return this.#details.name ?? this.#place.group.name;
  }

  #makeView(): CurrentTask {
    const { batch, position, abort } = this.#place;
    const surroundings = this.#surroundings;
    const { cores, memoryBytes, gpus } = surroundings.holdings;
    host ??= hostname();
    const facts = {
      name: this.#name,
      index: indexAt(batch.indexRuns, position),
      attempt: this.#details.attempt ?? 1,
      host,
      jobId,
      cores,
      memoryBytes,
      gpus,
      get endsAt() {
        return surroundings.endsAt;
      },
    };
    // These are not enumerable, so that `{ ...currentTask() }` is plain data.
    return Object.defineProperties(facts, {
      signal: { get: () => abort.signalFor(position) },
      state: { get: () => this.#resumedState() },
      client: { get: () => this.#client() },
      [STAYS_HERE]: { value: WHY_IT_STAYS },
      send: { value: (message: unknown) => this.#send(message) },
      save: { value: (state: unknown) => this.#save(state) },
    }) as CurrentTask;
  }

  #client(): Client {
    if (this.#ownClient === undefined) {
      const { group, batch, position } = this.#place;
      this.#ownClient = new OwnClient(this, { group, batch: batch.batch, position }, this.#surroundings.scheduler!);
      if (this.hasEnded) this.closeClient({ hasReturned: true });
    }
    return this.#ownClient.client;
  }

  #resumedState(): unknown {
    this.#resumed ??= { state: this.#surroundings.decoder.decode(this.#details.state) };
    return this.#resumed.state;
  }

  #send(message: unknown): void {
    if (this.isTooLateFor("send") || !this.#place.group.settings.wantsMessages) return;
    const value = encodeValue(message, "the message", this.#surroundings.store);
    this.hasSpoken = true;
    tellWorker({ type: "sent", position: this.#place.position, value });
  }

  async #save(state: unknown): Promise<void> {
    if (this.isTooLateFor("save")) return;
    // The file of the resumed state is deleted once a newer state is kept.
    this.#resumedState();
    const { value, digest } = encodeState(state, this.#surroundings.store);
    this.hasSpoken = true;
    // The end of the job may have cut a program's work short, which only a task that has been aborted can know.
    if (mayStartPrograms() && !this.#place.abort.isRequested) {
      const sigterm = comingSigterm();
      if (sigterm !== undefined) await sigterm;
      if (hasSigtermCome()) {
        this.discard(value);
        throw new BatchpoolError("CLOSED", "The state was not saved, because the job ended while the task made it.");
      }
    }
    const answer = await askWorker({ type: "saved", position: this.#place.position, value, digest });
    if (answer === undefined)
      throw new BatchpoolError("CLOSED", "The state was not saved, because the worker has left.");
    if (answer.failure !== undefined) throw rebuildThrown(decodeInline(answer.failure.error as Inline));
  }
}

function indexAt(indexRuns: number[] = [], position: number): number | undefined {
  let skipped = 0;
  for (let at = 0; at < indexRuns.length; at += 2) {
    const length = indexRuns[at + 1]!;
    if (position < skipped + length) return indexRuns[at]! + position - skipped;
    skipped += length;
  }
  return undefined;
}
