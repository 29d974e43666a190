// How a batch moves through its states, and what the scheduler is told of it.
import { formatDuration } from "../../common/units.js";
import type { Batch } from "../../protocol/messages.js";
import type { Report } from "../../protocol/worker-messages.js";
import type { AbortReason } from "../../protocol/pipe/messages.js";
import { isTaskUnfinished } from "../../protocol/runner-end.js";
import { holdsCommands } from "../../protocol/task-history.js";
import type { Failure, Outcome } from "../../values/types.js";
import { dueAt, timeoutAt, timeoutFailure, timeoutOf, timingOfLoading, timingOfTask } from "./batch-state.js";
import type { BatchProgress, EndOfJob, Running, Stalled, Starting } from "./batch-state.js";
import type { BatchDone, InstructShell, ReportDelay, RunnerEnded } from "./events.js";
import type { RunnerPool } from "./runner-pool.js";
import type { AcceptedBatch, Runner } from "./runner.js";
import { RUNNER_START_LIMIT_MS, SHORT_BATCH_MS } from "./tuning.js";

/** What the last report of a batch says of the tasks that were not reported before. */
type BatchEnding = Pick<
  Report,
  "outcomes" | "busyMs" | "lastMs" | "crash" | "isCutOff" | "hasYielded" | "outOfMemory" | "peakBytes"
>;
/** Whether tasks are given back because the slot's present task is taking long. */
type GiveBackReason = Pick<Report, "isStalled">;
type KillCause = { isYielding?: boolean; hasTimedOutCommand?: boolean };

/** One of a worker's `processes`. It runs its batches in order, and keeps none waiting behind a long task. */
export class WorkerSlot {
  readonly #runners: RunnerPool;
  readonly #instruct: InstructShell;
  readonly #jobEnd: EndOfJob;
  #state: BatchProgress | undefined;
  readonly #waiting: AcceptedBatch[] = [];

  constructor(runners: RunnerPool, jobEnd: EndOfJob, instruct: InstructShell) {
    this.#runners = runners;
    this.#jobEnd = jobEnd;
    this.#instruct = instruct;
  }

  get isIdle(): boolean {
    return this.#state === undefined;
  }

  get wakeAt(): number {
    return this.#state === undefined ? Infinity : dueAt(this.#state, this.#jobEnd);
  }

  /** The batch that its runner has. */
  get batch(): Batch | undefined {
    return this.#state?.work.batch;
  }

  get isStalled(): boolean {
    return this.#state?.phase === "stalled";
  }

  /** When its task started, if that has stalled and is not being stopped. */
  get longTaskStartedAt(): number | undefined {
    const state = this.#state;
    if (state?.phase !== "stalled" || state.runner.phase === "dying") return undefined;
    return state.aborted === undefined ? state.timing.startedAt : undefined;
  }

  /** The `grace` of the task that it runs, if that has one. */
  get owedGraceMs(): number | undefined {
    const state = this.#state;
    return state?.phase === "running" || state?.phase === "stalled" ? graceOf(state) : undefined;
  }

  // ---- What the scheduler asks ----

  add(work: AcceptedBatch, now: number): void {
    const phase = this.#state?.phase;
    if (this.#jobEnd.isSignalled) this.#giveBack(work, { isStalled: false });
    else if (phase === undefined) this.#begin(work, now);
    else if (phase === "stalled" || phase === "killing") this.#giveBack(work, { isStalled: true });
    else this.#waiting.push(work);
  }

  /**
   * Cancels one task, or without a `position` the whole batch. Either way the slot gives back all of the batch that has
   * not started, and the scheduler sends out again what it still wants.
   */
  cancel(batch: number, position: number | undefined, now: number): void {
    const state = this.#state;
    if (state?.work.batch.batch !== batch) {
      const at = this.#waiting.findIndex((work) => work.batch.batch === batch);
      if (at >= 0) this.#giveBack(this.#waiting.splice(at, 1)[0]!, { isStalled: false });
    } else if (state.phase === "fetching" || state.phase === "starting") {
      this.#finish(state, { outcomes: [] }, now);
    } else if (state.phase === "running") {
      // Until the budget is spent, a task that is running gets the chance to end by itself, which spares the runner.
      if (position === undefined) state.cancelled = "all";
      else if (state.cancelled !== "all") state.cancelled.push(position);
      this.#instruct({ type: "requestStop", runner: state.runner.id });
    } else if (state.phase === "stalled" && (position === undefined || position === state.position)) {
      this.#stop(state, "cancelled", now);
    }
  }

  /** Gives back all tasks that have not started. */
  recall(now: number): void {
    this.#giveBackWaiting({ isStalled: false });
    const state = this.#state;
    if (state?.phase === "fetching" || state?.phase === "starting") {
      this.#finish(state, { outcomes: [] }, now);
    } else if (state?.phase === "running" && state.work.batch.items.length > 1) {
      this.#instruct({ type: "requestStop", runner: state.runner.id });
    }
  }

  /** The scheduler has cancelled all of the client's batches before it says this, so only a running one can be left. */
  onClientLeft(client: number, now: number): void {
    const state = this.#state;
    if (state?.phase !== "running" || state.work.batch.client !== client) return;
    // A task with a `grace` is aborted once its batch has stalled.
    if (graceOf(state) === undefined) this.#kill(state, [], now);
  }

  // ---- What the slot's runner does ----

  onRunnerReady(now: number): void {
    const state = this.#state;
    if (state?.phase === "starting" && this.#runners.canRun(state.runner)) this.#run(state.work, state.runner, now);
  }

  onLoaded(now: number): void {
    const state = this.#state;
    if (state?.phase === "running" || state?.phase === "stalled") state.timing = timingOfTask(state.work, now);
  }

  onTimeoutPaused(): void {
    const state = this.#state;
    if (state?.phase === "running" || state?.phase === "stalled") state.timing.isPaused = true;
  }

  onTimeoutRestarted(now: number): void {
    const state = this.#state;
    if (state?.phase !== "running" && state?.phase !== "stalled") return;
    state.timing.isPaused = false;
    state.timing.timeoutAt = now + timeoutOf(state.work);
  }

  onRunnerOutdated(now: number): void {
    const state = this.#state;
    if (state?.phase === "running" || state?.phase === "stalled") this.#kill(state, [], now);
  }

  onDone(done: BatchDone, now: number): void {
    const { busyMs, wasAborted, memory } = done;
    const state = this.#busyState();
    const outcomes = done.outcomes.slice(firstUnreported(state));
    if (state.phase === "killing") {
      // A runner may finish just before it is killed. Its outcomes are true, and may name files that nobody else knows.
      if (!wasAborted) state.outcomes = outcomes;
      else if (done.timeoutFailure !== undefined) state.outcomes = [done.timeoutFailure];
      state.isYielding = false;
      return;
    }
    const peakBytes = memory?.peakBytes;
    if (wasAborted && state.phase === "stalled") {
      if (done.hasLeftPrograms) this.#runners.retire(state.runner);
      const ending = done.timeoutFailure === undefined ? endingAfterAbort(state) : { outcomes: [done.timeoutFailure] };
      return this.#finish(state, { ...ending, busyMs, peakBytes }, now);
    }
    const outOfMemory = outcomes.length > 0 ? done.outOfMemory : undefined;
    this.#finish(state, { outcomes, busyMs, lastMs: done.lastMs, peakBytes, outOfMemory }, now);
  }

  onRunnerEnded({ end, journal, outOfMemory, memory }: RunnerEnded, now: number): void {
    const state = this.#busyState();
    const finished = journal.slice(firstUnreported(state));
    if (state.phase === "killing") {
      const outcomes = finished.length > 0 ? finished : state.outcomes;
      const hasYielded = state.isYielding && outcomes.length === 0;
      return this.#finish(state, { outcomes, busyMs: state.busyMs, hasYielded }, now);
    }
    // The task after the finished ones is blamed. In a stalled batch, that task may have been given back and never run.
    if (state.phase === "stalled" && finished.length > 0) return this.#finish(state, { outcomes: finished }, now);
    const peakBytes = memory?.peakBytes;
    if (state.phase === "stalled" && state.aborted !== undefined && outOfMemory === undefined) {
      return this.#finish(state, { ...endingAfterAbort(state), peakBytes }, now);
    }
    // The signal that is ending the job has reached the runner too.
    if (this.#jobEnd.isSignalled) return this.#finish(state, { outcomes: finished, isCutOff: true }, now);
    this.#finish(state, { outcomes: finished, crash: end, outOfMemory, peakBytes }, now);
  }

  /** The budget is spent, so the journal shows the last task that the runner can have started. */
  onJournalRead(journal: Outcome[], now: number): void {
    const state = this.#state;
    if (state?.phase !== "running") return;
    const { work, runner, timing, cancelled } = state;
    const position = journal.length;
    // Nobody knows when a later task than the first started, so its whole `timeout` counts from here.
    if (position > 0) timing.timeoutAt = timingOfTask(work, now).timeoutAt;
    const stalled: Stalled = { phase: "stalled", work, runner, timing, position };
    this.#state = stalled;

    this.#reportProgress(work, journal, { isStalled: true });
    this.#giveBackWaiting({ isStalled: true });
    if (cancelled === "all" || cancelled.includes(position)) this.#stop(stalled, "cancelled", now);
  }

  // ---- What happens on the node ----

  onFilesFetched(batch: number, failure: Failure | undefined, now: number): void {
    const state = this.#state;
    if (state?.phase !== "fetching" || state.work.batch.batch !== batch) return;
    if (failure === undefined) this.#acquireRunner(state.work, now);
    else this.#finish(state, { outcomes: [failure] }, now);
  }

  onWake(now: number): void {
    const state = this.#state;
    if (state === undefined || now < dueAt(state, this.#jobEnd)) return;
    if (state.phase === "starting") this.#giveUpStarting(state, now);
    else if (state.phase === "running") this.#instruct({ type: "readJournal", runner: state.runner.id });
    else if (state.phase === "stalled") this.#onStalledTaskDue(state, now);
  }

  #onStalledTaskDue(state: Stalled, now: number): void {
    if (now >= timeoutAt(state)) this.#stop(state, "timeout", now);
    else if (state.aborted === undefined) this.#abort(state, "jobEnding", Infinity);
    else this.#killFor(state, state.aborted.reason, now);
  }

  /** Kills its task to make room for others. There is no time for a `grace`. */
  yieldMemory(now: number): void {
    if (this.#state?.phase === "stalled") this.#kill(this.#state, [], now, { isYielding: true });
  }

  /** Reports what the runner has finished, because the worker is about to leave. */
  salvage(journals: Map<number, Outcome[]>): void {
    const state = this.#state;
    if (state?.phase !== "running" && state?.phase !== "stalled") return;
    const { batch } = state.work.batch;
    const journal = journals.get(state.runner.id) ?? [];
    if (state.phase === "running") {
      this.#reportProgress(state.work, journal, { isStalled: false });
    } else if (journal.length > state.position) {
      this.#report(state.work, {
        type: "report",
        batch,
        from: state.position,
        outcomes: journal.slice(state.position),
      });
    }
  }

  // ---- Steps from one state to the next ----

  #begin(work: AcceptedBatch, now: number): void {
    const { slot, batch, files } = work.batch;
    if (files.length === 0) return this.#acquireRunner(work, now);
    this.#state = { phase: "fetching", work };
    this.#instruct({ type: "fetchFiles", slot, batch, files });
  }

  #acquireRunner(work: AcceptedBatch, now: number): void {
    const runner = this.#runners.acquire(work);
    if (this.#runners.canRun(runner)) this.#run(work, runner, now);
    else this.#state = { phase: "starting", work, runner, giveUpAt: now + RUNNER_START_LIMIT_MS };
  }

  #giveUpStarting(state: Starting, now: number): void {
    this.#runners.kill(state.runner);
    const problem = `Node was still starting after ${formatDuration(RUNNER_START_LIMIT_MS)}`;
    this.#finish(state, { outcomes: [], crash: { cause: "notStarted", problem } }, now);
  }

  #run(work: AcceptedBatch, runner: Runner, now: number): void {
    const { batch } = work;
    // Only a stalled batch can time out, so a budget may not outlast the `timeout`.
    const budgetMs = Math.min(batch.budgetMs, timeoutOf(work));
    // Whole numbers are quicker to send.
    const deadline = Math.ceil(now + budgetMs);
    const isLoaded = runner.groups.get(batch.group) === "loaded";
    const timing = isLoaded ? timingOfTask(work, now) : timingOfLoading(work, now);
    this.#state = { phase: "running", work, runner, timing, deadline, cancelled: [] };
    this.#runners.sendBatch(runner, work, Math.floor(now), deadline);
  }

  /** Kills the task's runner, at once or after the task's `grace`. */
  #stop(state: Stalled, reason: "cancelled" | "timeout", now: number): void {
    const graceMs = graceOf(state);
    if (graceMs === undefined) this.#killFor(state, reason, now);
    else this.#abort(state, reason, Math.min(now + graceMs, state.aborted?.killAt ?? Infinity));
  }

  #abort(state: Stalled, reason: AbortReason, killAt: number): void {
    state.aborted = { reason, killAt };
    this.#instruct({ type: "abortTask", runner: state.runner.id, reason });
  }

  #killFor(state: Stalled, reason: AbortReason, now: number): void {
    if (reason !== "timeout") return this.#kill(state, [], now);
    const isCommand = holdsCommands(state.work.group) && state.timing.startedAt !== undefined;
    this.#kill(state, [timeoutFailure(state)], now, isCommand ? { hasTimedOutCommand: true } : {});
  }

  #kill(
    state: Running | Stalled,
    outcomes: Outcome[],
    now: number,
    { isYielding = false, hasTimedOutCommand }: KillCause = {},
  ): void {
    const { work, runner, timing } = state;
    const busyMs = timing.startedAt === undefined ? undefined : now - timing.startedAt;
    this.#state = { phase: "killing", work, runner, position: firstUnreported(state), outcomes, busyMs, isYielding };
    this.#runners.kill(runner, { hasTimedOutCommand });
  }

  /** Sends the batch's last report, which gives back every task that it does not account for, and begins the next. */
  #finish(state: BatchProgress, ending: BatchEnding, now: number): void {
    const { outcomes, busyMs, lastMs, crash, isCutOff, hasYielded, outOfMemory, peakBytes } = ending;
    const { batch } = state.work.batch;
    const from = firstUnreported(state);
    const returnFrom = from + outcomes.length + (isTaskUnfinished(ending) ? 1 : 0);
    if (state.phase !== "fetching") this.#runners.release(state.runner, state.work);
    const report: Report = { type: "report", batch, from, outcomes, busyMs, crash, returnFrom, peakBytes };
    if (lastMs !== undefined) report.lastMs = lastMs;
    if (isCutOff) report.isCutOff = true;
    if (hasYielded) report.hasYielded = true;
    if (outOfMemory !== undefined) report.outOfMemory = outOfMemory;
    this.#report(state.work, report);

    this.#state = undefined;
    const next = this.#waiting.shift();
    if (next !== undefined) this.#begin(next, now);
  }

  #busyState(): BatchProgress {
    if (this.#state === undefined) throw new Error("A slot that has no batch has heard from its runner.");
    return this.#state;
  }

  // ---- Reports ----

  /** Reports the tasks in the journal, keeps the one that is running, and gives back the rest. */
  #reportProgress(work: AcceptedBatch, journal: Outcome[], { isStalled }: GiveBackReason): void {
    const { batch, items } = work.batch;
    if (items.length === 1) return;
    const returnFrom = journal.length + 1;
    this.#report(work, { type: "report", batch, from: 0, outcomes: journal, returnFrom, isStalled });
  }

  #giveBackWaiting({ isStalled }: GiveBackReason): void {
    for (const work of this.#waiting.splice(0)) this.#giveBack(work, { isStalled });
  }

  #giveBack(work: AcceptedBatch, { isStalled }: GiveBackReason): void {
    this.#report(work, { type: "report", batch: work.batch.batch, from: 0, outcomes: [], returnFrom: 0, isStalled });
  }

  #report(work: AcceptedBatch, report: Report): void {
    this.#instruct({ type: "report", slot: work.batch.slot, report, delay: this.#delayOf(report) });
  }

  /** A report waits for others only while that keeps no runner idle. `ReportDelay` explains each case. */
  #delayOf({ busyMs = 0 }: Report): ReportDelay {
    if (this.#waiting.length > 0 && busyMs >= SHORT_BATCH_MS) return "moment";
    return this.#runners.areAllIdle ? "none" : "turn";
  }
}

function firstUnreported(state: BatchProgress): number {
  return state.phase === "stalled" || state.phase === "killing" ? state.position : 0;
}

/** A runner that is still loading modules has no task that could clean up. */
function graceOf({ work, timing }: Running | Stalled): number | undefined {
  return timing.startedAt === undefined ? undefined : work.group.settings.graceMs;
}

/** What to report of a task that has ended after its signal was aborted, whatever it did then. */
function endingAfterAbort(state: Stalled): BatchEnding {
  const reason = state.aborted?.reason;
  return { outcomes: reason === "timeout" ? [timeoutFailure(state)] : [], isCutOff: reason === "jobEnding" };
}
