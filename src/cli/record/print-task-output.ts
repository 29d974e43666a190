// `batchpool logs --task`: prints one task's output, and says why if there is none, or if some is missing.
import { setTimeout as sleep } from "node:timers/promises";
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { formatSize } from "../../common/units.js";
import { notify } from "../../common/notify.js";
import { storageFailed } from "../../host/files.js";
import type { RecordedTask } from "../../monitor/record/format.js";
import type { RunRecord, RunStatus } from "../../monitor/record/run-record.js";
import { TaskOutputReader, type OutputPiece } from "../../monitor/record/task-output.js";
import type { TaskAttempt } from "../../protocol/task-history.js";
import { RunWatch, statusWithMasterJob } from "../run/background/master-job-watch.js";
import { schedulerRecordMissing } from "./list-tasks.js";
import { TaskFinder, type TaskChoice } from "./task-finder.js";

const LOOK_EVERY_MS = 100;
/** The scheduler may record an attempt's end this long before another host sees the last of its output. */
const LAST_OUTPUT_MS = 2000;

interface PrintOptions {
  attempt: number | undefined;
  follow: boolean;
}

export async function printTaskOutput(run: RunRecord, choice: TaskChoice, options: PrintOptions): Promise<void> {
  const source = await run.recordOfTasks();
  if (source === undefined) throw schedulerRecordMissing(run);
  // A write that fails rejects.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  const printer = new TaskPrinter(run, source, new TaskFinder(run, source, choice));
  try {
    await (options.follow ? printer.follow(options.attempt) : printer.print(options.attempt));
  } catch (error) {
    // A reader such as `head` has seen enough.
    if (codeOf((error as Error).cause) !== "EPIPE") throw error;
  }
}

class TaskPrinter {
  readonly #run: RunRecord;
  readonly #source: RunRecord;
  readonly #finder: TaskFinder;

  constructor(run: RunRecord, source: RunRecord, finder: TaskFinder) {
    this.#run = run;
    this.#source = source;
    this.#finder = finder;
  }

  /** Prints what there is now. */
  async print(number: number | undefined): Promise<void> {
    const task = await this.#finder.look();
    if (task === undefined) throw this.#finder.noneFits(this.#run.id, await statusWithMasterJob(this.#run));
    const attempt = chooseAttempt(task, number);
    if (attempt === undefined) return explainNoAttempt(task, number);
    if (number === undefined && attempt.number > 1) {
      notify(`This is attempt ${attempt.number}. For an earlier one, add --attempt ${attempt.number - 1}.`);
    }

    const copy = new AttemptCopy(this.#source, attempt);
    await copy.printNewPart();
    if (attempt.endedAt !== undefined) return copy.finish(attempt.endedAt);
    const { state, progress } = await this.#run.status();
    if (state !== "running") return copy.finish(progress.at);
    notify(
      `The task is still running${copy.isEmpty ? ", and has printed nothing yet" : ""}. To see more, add --follow.`,
    );
    copy.tellIfCut();
  }

  /** Prints the attempt with this number, or else the present one and all after it. */
  async follow(number: number | undefined): Promise<void> {
    const runEnd = new RunEndWatch(this.#run);
    try {
      if (this.#run.header.isQueued) notify("Waiting for the run's master job to start.");
      while (this.#run.header.isQueued && runEnd.status() === undefined) await sleep(LOOK_EVERY_MS);
      await this.#followUntil(runEnd, number);
    } finally {
      runEnd.stop();
    }
  }

  async #followUntil(runEnd: RunEndWatch, number: number | undefined): Promise<void> {
    // A batch runs a task once, so its number tells the task's attempts apart.
    const passedBatches = new Set<number>();
    const { startedAt } = this.#run.header;
    let present: AttemptCopy | undefined;
    for (let isFirstLook = true; ; isFirstLook = false) {
      if (this.#run.header.startedAt !== startedAt) {
        return notify("The run was lost, and has started again with a new record. Run this again to follow that one.");
      }
      // The run's end is noted first, so that the lines that are read next are all that it has.
      const ending = runEnd.status();
      const task = await this.#finder.look();
      const attempts = task?.attempts ?? [];
      const isTaskOver = task !== undefined && task.state !== "running" && task.state !== "waiting";
      const isOver = isTaskOver || ending !== undefined;
      if (isFirstLook && task === undefined) notify(`Waiting for a task that fits ${this.#finder.describeChoice()}.`);
      if (isFirstLook && number === undefined) attempts.slice(0, -1).forEach(({ batch }) => passedBatches.add(batch));

      // An attempt that was given back before it began is dropped from the list.
      if (present !== undefined && !attempts.some(({ batch }) => batch === present!.attempt.batch)) present = undefined;
      for (const attempt of attempts) {
        if (passedBatches.has(attempt.batch) || (number !== undefined && attempt.number !== number)) continue;
        if (present === undefined && attempt.number > 1) notify(`Attempt ${attempt.number}, on ${attempt.host}:`);
        present ??= new AttemptCopy(this.#source, attempt);
        await present.printNewPart();
        if (attempt.endedAt === undefined && !isOver) {
          present.tellIfCut();
          break;
        }
        // Another host's clock is trusted only for an attempt whose end has not been seen here.
        await present.finish(isFirstLook ? (attempt.endedAt ?? Date.now()) : Date.now());
        if (number !== undefined) return;
        passedBatches.add(attempt.batch);
        present = undefined;
      }

      if (isOver) return this.#explainEnd(task, number, isTaskOver ? undefined : ending);
      await sleep(LOOK_EVERY_MS);
    }
  }

  /** `ending` is the run's, if that has come before the task's. */
  #explainEnd(task: RecordedTask | undefined, number: number | undefined, ending: RunStatus | undefined): void {
    if (task === undefined) throw this.#finder.noneFits(this.#run.id, ending!);
    if (ending !== undefined) notify(`The run ${ending.state === "lost" ? "was lost" : "ended"} before the task did.`);
    if (chooseAttempt(task, number) === undefined) explainNoAttempt(task, number);
  }
}

function chooseAttempt({ attempts }: RecordedTask, number: number | undefined): TaskAttempt | undefined {
  return attempts.findLast((attempt) => number === undefined || attempt.number === number);
}

function explainNoAttempt({ state, attempts, isDependent }: RecordedTask, number: number | undefined): void {
  if (attempts.length > 0) {
    const numbers = attempts.map((attempt) => attempt.number).join(", ");
    throw new BatchpoolError("NOT_FOUND", `The record has no attempt ${number} of this task. It has: ${numbers}.`);
  }
  if (state === "cached") notify("The task did not run, because its result was cached. So it has printed nothing.");
  else if (isDependent) notify("The task never ran, because a task that it needs has failed.");
  else if (state === "waiting") notify("The task has not started. To wait for it, add --follow.");
  else notify(`The task is ${state}, and no attempt of it is recorded. So it has no output.`);
}

/** Copies one attempt's output to this process's streams. */
class AttemptCopy {
  readonly attempt: TaskAttempt;
  isEmpty = true;
  readonly #reader: TaskOutputReader;
  #hasToldOfCut = false;

  constructor(source: RunRecord, attempt: TaskAttempt) {
    this.attempt = attempt;
    this.#reader = new TaskOutputReader(source, attempt);
  }

  async printNewPart(): Promise<void> {
    for await (const pieces of this.#reader.read()) {
      this.isEmpty = false;
      for (const piece of pieces) await write(piece);
    }
  }

  /** For an attempt that is running. */
  tellIfCut(): void {
    if (!this.#reader.isCut || this.#reader.isComplete || this.#hasToldOfCut) return;
    this.#hasToldOfCut = true;
    notify("The task has printed more than is kept of its start. The end of its output comes when it has ended.");
  }

  /** Prints the rest of an attempt that is over. */
  async finish(endedAt: number): Promise<void> {
    const reader = this.#reader;
    const deadline = Math.min(endedAt, Date.now()) + LAST_OUTPUT_MS;
    while (!reader.isComplete && Date.now() < deadline) {
      await sleep(LOOK_EVERY_MS);
      await this.printNewPart();
    }

    const { host, jobId } = this.attempt;
    const jobLog = `the log of its ${jobId === undefined ? "worker" : `job ${jobId}`} on ${host}`;
    if (reader.unattributedBytes > 0) {
      const size = formatSize(reader.unattributedBytes);
      notify(`${size} of output is not shown, since it may be this task's or another's. It is in ${jobLog}.`);
    } else if (!reader.isComplete && (!this.isEmpty || reader.hasUnreadableRest)) {
      notify(`The task may have printed more: its worker was killed, or could not write to the record. See ${jobLog}.`);
    } else if (this.isEmpty) {
      notify("The task printed nothing, as far as its worker has recorded.");
    }
  }
}

function write({ stream, bytes }: OutputPiece): Promise<void> {
  return new Promise((resolve, reject) => {
    process[stream].write(bytes, (error) => (error ? reject(storageFailed("write", stream, error)) : resolve()));
  });
}

/** Asks in the background, because from another host an answer may take ten seconds. */
class RunEndWatch {
  #outcome: { ending: RunStatus } | { error: unknown } | undefined;
  #isStopped = false;

  constructor(run: RunRecord) {
    const watch = new RunWatch(run);
    this.#askUntilEnd(watch)
      .finally(() => watch.close())
      .catch((error: unknown) => (this.#outcome = { error }));
  }

  /** Nothing while the run goes on. */
  status(): RunStatus | undefined {
    if (this.#outcome !== undefined && "error" in this.#outcome) throw this.#outcome.error;
    return this.#outcome?.ending;
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #askUntilEnd(watch: RunWatch): Promise<void> {
    while (!this.#isStopped) {
      const status = await watch.status();
      if (status.state !== "running") {
        this.#outcome = { ending: status };
        return;
      }
      await sleep(LOOK_EVERY_MS);
    }
  }
}
