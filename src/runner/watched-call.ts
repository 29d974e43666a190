// The slower way to run a task, for one that may be aborted, lose a program, or use `batchpool/task`. Doing all this for
// every task would slow a map of trivial ones by a tenth.
import { hostClock, type KillSign } from "../protocol/pipe/messages.js";
import { holdsCommands } from "../protocol/task-history.js";
import type { MemoryKill } from "../protocol/worker-messages.js";
import { encodeValue } from "../values/codec.js";
import { encodeFailure } from "../values/failure.js";
import type { Outcome } from "../values/types.js";
import { comingSigterm } from "./canary.js";
import { outOfMemoryError, SHORTEST_KILLED_WORK_MS } from "./out-of-memory.js";
import { askWorker } from "./pipe.js";
import { RunningTask, type TaskPlace, type TaskSurroundings } from "./running-task.js";
import { whenSigtermIsSettled } from "./sigterm.js";

/** Node starts no program in less time, so quicker functions are spared a look at the canary, which reads a file. */
const SHORTEST_PROGRAM_MS = 1;

/** How a task's function has ended. */
export type Ending = { result: unknown } | { thrown: unknown };

/** An aborted task has no outcome, but a command that has timed out has its own error for that. */
export type Conclusion =
  { wasAborted: true; timeoutFailure?: Outcome } | { wasAborted: false; outcome: Outcome; outOfMemory?: MemoryKill };

export class WatchedCall {
  readonly task: RunningTask;
  readonly place: TaskPlace;
  /** A command sets these two: once its program has started, and if it has timed out. */
  killCommand: (() => void) | undefined;
  timeoutError: Error | undefined;
  readonly #store: TaskSurroundings["store"];
  readonly #startedAt: number;
  #memoryKill: MemoryKill | undefined;

  constructor(place: TaskPlace, surroundings: TaskSurroundings, startedAt: number) {
    this.task = new RunningTask(place, surroundings);
    this.place = place;
    this.#store = surroundings.store;
    this.#startedAt = startedAt;
  }

  /** Asks whether one of its programs was killed for memory. If so, its outcome must say that. */
  async findMemoryKill(sign: KillSign): Promise<MemoryKill | undefined> {
    if (sign !== "killed" && !this.#isSlow) return undefined;
    const answer = await askWorker({ type: "askAboutKill", sign });
    this.#memoryKill = answer?.kill;
    return this.#memoryKill;
  }

  /** Waits only where it has to. Otherwise `onConcluded` is called before this returns. */
  async conclude(ending: Ending, onConcluded: (conclusion: Conclusion) => void): Promise<void> {
    const { group, batch, position, abort } = this.place;
    // Before any wait, during which a timer could change the value.
    let outcome = this.#encode(ending);
    const sigterm = this.#mayHaveLostProgram ? comingSigterm() : undefined;
    if (sigterm !== undefined) await sigterm;
    // A command has asked for itself.
    if (!holdsCommands(group) && this.#isSlow) outcome = await this.#unlessKilled(outcome, ending);
    if (group.settings.graceMs !== undefined) {
      abort.checkJournal();
      await whenSigtermIsSettled();
    }
    const wasAborted = abort.spoilsOutcome;
    this.task.hasEnded = true;
    this.task.closeClient({ hasReturned: "result" in ending && !wasAborted });
    const isTimeoutFailure = this.timeoutError !== undefined && "thrown" in ending;
    const timeoutFailure = isTimeoutFailure ? outcome : undefined;
    if (wasAborted && !isTimeoutFailure) this.task.discard(outcome);
    // The worker may read the journal before the pipe, and must have a task's messages before its outcome.
    const isLast = position === batch.items.length - 1;
    if (this.task.hasSpoken && !isLast) await askWorker({ type: "catchUp" });
    onConcluded(wasAborted ? { wasAborted, timeoutFailure } : { wasAborted, outcome, outOfMemory: this.#memoryKill });
  }

  get #mayHaveLostProgram(): boolean {
    return holdsCommands(this.place.group) || hostClock() - this.#startedAt >= SHORTEST_PROGRAM_MS;
  }

  get #isSlow(): boolean {
    return hostClock() - this.#startedAt >= SHORTEST_KILLED_WORK_MS;
  }

  /** A result may be cut short although the task has noticed nothing, as after `execSync("a | b")`. */
  async #unlessKilled(outcome: Outcome, ending: Ending): Promise<Outcome> {
    const kill = await this.findMemoryKill("thrown" in ending ? "failed" : "none");
    if (kill === undefined) return outcome;
    this.task.discard(outcome);
    const cause = "thrown" in ending ? ending.thrown : undefined;
    return this.#encode({ thrown: outOfMemoryError("TASK_CRASHED", this.task.view, kill, { cause }) });
  }

  #encode(ending: Ending): Outcome {
    if ("thrown" in ending) return encodeFailure(ending.thrown, this.#store);
    try {
      return encodeValue(ending.result, "the result", this.#store);
    } catch (error) {
      return encodeFailure(error, this.#store);
    }
  }
}
