// Finds the one task that `batchpool logs` is asked about, and follows its lines in the record.
import { BatchpoolError } from "../../common/errors.js";
import { formatCount } from "../../common/figures.js";
import type { RecordedTask, RunEvent } from "../../monitor/record/format.js";
import type { LineReader } from "../../monitor/record/line-reader.js";
import type { RunRecord, RunStatus } from "../../monitor/record/run-record.js";
import { taskTable } from "./task-text.js";

const LISTED_MATCHES = 10;

/** A task must fit all that is given. */
export interface TaskChoice {
  /** An index or a name. */
  task?: string;
  name?: string;
  id?: number;
}

export class TaskFinder {
  readonly #choice: TaskChoice;
  readonly #index: number | undefined;
  readonly #client: number | undefined;
  readonly #events: LineReader<RunEvent>;
  #found: RecordedTask | undefined;

  /** `source` is the run's `recordOfTasks`. */
  constructor(run: RunRecord, source: RunRecord, choice: TaskChoice) {
    this.#choice = choice;
    this.#index = /^\d+$/.test(choice.task ?? "") ? Number(choice.task) : undefined;
    this.#client = run.header.tasksIn?.client;
    this.#events = source.eventReader();
  }

  /** The task as it is now. Throws if several fit. Once one is found, others that come to fit are passed over. */
  async look(): Promise<RecordedTask | undefined> {
    const ids = new Set<number>();
    const listed = new Map<number, RecordedTask>();
    for await (const events of this.#events.read()) {
      for (const event of events) {
        if (event.type !== "task" || !this.#fits(event)) continue;
        ids.add(event.id);
        if (listed.size < LISTED_MATCHES || listed.has(event.id)) listed.set(event.id, event);
      }
    }
    const tasks = [...listed.values()].sort((a, b) => a.id - b.id);
    if (ids.size > 1) throw this.#severalFit(ids.size, tasks);
    this.#found = tasks[0] ?? this.#found;
    return this.#found;
  }

  /** Such as `--task 15`. */
  describeChoice(): string {
    const given = Object.entries(this.#choice).filter(([, value]) => value !== undefined);
    const word = (value: unknown): string => (/^[\w.-]+$/.test(String(value)) ? String(value) : JSON.stringify(value));
    return given.map(([flag, value]) => `--${flag} ${word(value)}`).join(" ");
  }

  /** Gives the reasons that can hold in this run. */
  noneFits(runId: string, { state, progress }: RunStatus): BatchpoolError {
    const { done, cached, waiting, cancelled } = progress.tasks;
    const reasons = [
      done > 0 &&
        "A function that succeeds in under 100 ms is too quick to be recorded by itself: its job's log has its output.",
      cached > 0 && "A task whose result was cached has not run, and has printed nothing.",
      state === "running" && "If the task has yet to start, --follow waits for it.",
      state !== "running" && waiting + cancelled > 0 && "Some tasks of this run never started.",
      this.#index !== undefined && "Only the tasks of a map have an index, from 0.",
      progress.isIncomplete && "The record is incomplete, since not all of it could be written.",
    ].filter(Boolean);
    const lines = [
      `The run ${runId} has recorded no task that fits ${this.describeChoice()}.`,
      ...reasons,
      `\`batchpool tasks ${runId}\` lists those that it has.`,
    ];
    return new BatchpoolError("NOT_FOUND", lines.join("\n  "));
  }

  #fits({ id, client, name, index }: RecordedTask): boolean {
    if (this.#found !== undefined) return id === this.#found.id;
    const choice = this.#choice;
    if (this.#client !== undefined && client !== this.#client) return false;
    if (choice.id !== undefined && id !== choice.id) return false;
    if (choice.name !== undefined && name !== choice.name) return false;
    return choice.task === undefined || name === choice.task || (index !== undefined && index === this.#index);
  }

  #severalFit(count: number, tasks: RecordedTask[]): BatchpoolError {
    const heading = `${formatCount(count)} tasks fit ${this.describeChoice()}.`;
    const fix = "Choose one with --id ID, or with --task INDEX --name NAME.";
    const more = count > tasks.length ? `\nand ${formatCount(count - tasks.length)} more` : "";
    return new BatchpoolError("INVALID_OPTION", `${heading} ${fix}\n${taskTable(tasks)}${more}`);
  }
}
