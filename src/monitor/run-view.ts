// Reads a run's record for the dashboard and the report, which have no other source.
import { stripVTControlCharacters } from "node:util";
import { KiB } from "../common/units.js";
import { logTail } from "../host/log-tail.js";
import { NO_TASKS } from "../protocol/task-totals.js";
import type { FailureExample } from "./fold/failures.js";
import { RunHistory, timeOfEvent } from "./fold/run-history.js";
import type { RunEvent } from "./record/format.js";
import type { LineReader } from "./record/line-reader.js";
import type { RunRecord, RunStatus } from "./record/run-record.js";
import { readOutputTails } from "./record/task-output.js";
import type { SavedReport, Snapshot } from "./snapshot.js";
import { takeSnapshot } from "./take-snapshot.js";

const LOG_LINES = 40;
const OUTPUT_BYTES = 4 * KiB;
/** How many jobs' logs a report holds. */
const MAX_LOGS = 100;

/** What the dashboard's server and a report ask of a run. */
export class RunView {
  readonly history: RunHistory;
  readonly #record: RunRecord;
  readonly #readStatus: () => Promise<RunStatus | undefined>;
  readonly #events: LineReader<RunEvent>;
  /** For a client of a shared scheduler: the scheduler's record, which has the client's tasks among others. */
  #scheduler?: { record: RunRecord; events: LineReader<RunEvent> };
  #status: RunStatus;
  #updating: Promise<unknown> = Promise.resolve();

  /** `readStatus` gives `undefined` while the run has not begun to write its record. */
  constructor(record: RunRecord, readStatus: () => Promise<RunStatus | undefined> = () => record.status()) {
    this.history = new RunHistory(record.header.startedAt);
    this.#record = record;
    this.#readStatus = readStatus;
    this.#events = record.eventReader();
    this.#status = statusBeforeStart(record);
  }

  /** Reads what has been added to the record, a part at a time, so that the process can do other work in between. */
  update(): Promise<void> {
    const update = this.#updating.then(() => this.#readNews());
    // The caller gets the error. The next update starts all the same.
    this.#updating = update.catch(() => undefined);
    return update;
  }

  async snapshot(): Promise<Snapshot> {
    await this.update();
    const locate = this.#recordOfTasks.locate.bind(this.#recordOfTasks);
    return takeSnapshot(this.history, { status: this.#status, clock: Date.now(), locate });
  }

  /** A snapshot, with all that a page would otherwise ask its server for. */
  async report(): Promise<SavedReport> {
    const snapshot = await this.snapshot();
    // Not all logs are kept: those of troubled jobs come first, and then the newest.
    const jobs = snapshot.jobs.toReversed().sort((a, b) => Number(b.isTroubled) - Number(a.isTroubled));
    const logs: SavedReport["logs"] = await Promise.all(
      jobs.slice(0, MAX_LOGS).map(async ({ id }) => [id, (await this.jobLog(id)) ?? ""]),
    );
    return { snapshot, logs, outputs: await this.#outputsOf(this.#examples()) };
  }

  /** The end of a job's log, or why there is none. Gives `undefined` for a job that is not this run's. */
  async jobLog(jobId: string): Promise<string | undefined> {
    await this.update();
    const job = this.history.fleet.jobs.get(jobId);
    if (job === undefined) return undefined;
    const { logPath } = job.view;
    const tail = logPath === undefined ? undefined : await logTail(logPath, LOG_LINES);
    return stripVTControlCharacters(tail ?? "(This job has written no log.)") || "(The log is empty.)";
  }

  /** The end of what a task printed in the attempt that went wrong. Gives `undefined` for one that is not shown. */
  async taskOutput(taskId: number): Promise<string | undefined> {
    const [output] = await this.#outputsOf(this.#examples().filter(({ task }) => task.id === taskId));
    return output?.[1];
  }

  get #recordOfTasks(): RunRecord {
    return this.#scheduler?.record ?? this.#record;
  }

  #examples(): FailureExample[] {
    return this.history.failures.all().flatMap(({ examples }) => [...examples.values()]);
  }

  async #outputsOf(examples: FailureExample[]): Promise<SavedReport["outputs"]> {
    const ran = examples.filter(({ attempt }) => attempt !== undefined);
    const attempts = ran.map(({ attempt }) => attempt!);
    const tails = await readOutputTails(this.#recordOfTasks, attempts, OUTPUT_BYTES);
    return ran.map(({ task }, at) => [task.id, stripVTControlCharacters(tails[at]!)]);
  }

  async #readNews(): Promise<void> {
    // The status comes first: if it says that the run is over, the events are complete.
    const status = await this.#readStatus();
    this.#status = status ?? statusBeforeStart(this.#record);
    if (status === undefined) return;
    for await (const events of this.#events.read()) {
      for (const event of events) this.history.add(event);
    }
    if (status.header.tasksIn) await this.#readSchedulerNews(status, status.header.tasksIn.client);
    await this.#recordOfTasks.readFrames();
  }

  async #readSchedulerNews({ state, header, progress }: RunStatus, client: number): Promise<void> {
    const record = this.#scheduler?.record ?? (await this.#record.recordOfTasks());
    if (record === undefined) return;
    this.#scheduler ??= { record, events: record.eventReader() };
    const endedAt = state === "running" ? Infinity : (header.end?.at ?? progress.at);
    for await (const events of this.#scheduler.events.read()) {
      for (const event of events) {
        const isOfTasks = event.type === "task" || event.type === "span";
        const isWanted = isOfTasks
          ? event.client === client
          : event.type !== "progress" && timeOfEvent(event) <= endedAt;
        if (isWanted) this.history.add(event);
      }
    }
  }
}

function statusBeforeStart({ header }: RunRecord): RunStatus {
  const progress = { at: header.startedAt, tasks: NO_TASKS, workers: 0, runners: 0 };
  return { state: header.end ? "ended" : "running", header, progress };
}
