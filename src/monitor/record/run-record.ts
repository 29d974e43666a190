// Reads one run's record, on any host, during the run or after it.
import { appendFile, truncate } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { readIfPresent, storageFailed } from "../../host/files.js";
import { isBeating } from "../../host/heartbeat.js";
import { isRunning } from "../../host/process-identity.js";
import { parseStoredJson } from "../../host/stored-json.js";
import { isSchedulerListening, recordDirectory } from "../../protocol/connection-file.js";
import { NO_TASKS } from "../../protocol/task-totals.js";
import type { JobView } from "../../protocol/views.js";
import { EXIT_AFTER_CLOSE_MS, RECORD_FILES, RECORD_VERSION } from "./format.js";
import type { RecordedError, RecordedTask, RunEvent, RunHeader, RunProgress } from "./format.js";
import { LineReader } from "./line-reader.js";

/** `lost`: its driver has died without ending the record. */
export type RunState = "running" | "ended" | "lost";

export interface RunStatus {
  state: RunState;
  header: RunHeader;
  /** For a lost run, the tasks that were running count as `cutOff`, and `at` is when its driver was last alive. */
  progress: RunProgress;
}

const HEADER_FORMAT = {
  version: { field: "version", current: RECORD_VERSION },
  schema: v.looseObject({ title: v.string(), startedAt: v.number(), driver: v.looseObject({ pid: v.number() }) }),
  ifDamaged: "Delete that run's directory if you no longer need it.",
};

const LOOK_FOR_EXIT_EVERY_MS = 100;
const JOB_LINE = '{"type":"job",';
const STACK_FRAME = /batchpool:function:\w+:\d+:\d+/g;

export class RunRecord {
  /** The record's own. */
  readonly directory: string;
  /** As it was when it was last read. */
  header: RunHeader;
  readonly #frames = new Map<string, string>();
  readonly #frameReader: LineReader<Record<string, string>>;

  /** Undefined if there is no record in `directory`. */
  static async open(directory: string): Promise<RunRecord | undefined> {
    const header = await readHeader(directory);
    return header && new RunRecord(directory, header);
  }

  constructor(directory: string, header: RunHeader) {
    this.directory = directory;
    this.header = header;
    this.#frameReader = new LineReader(join(directory, RECORD_FILES.frames));
  }

  /** The cluster's own subdirectory, with its job scripts and logs. */
  get clusterDirectory(): string {
    return dirname(this.directory);
  }

  /** The name of `clusterDirectory`. A record that a later one has replaced there has its number at the end. */
  get id(): string {
    return basename(this.clusterDirectory) + this.directory.slice(recordDirectory(this.clusterDirectory).length);
  }

  /** False if a later record has replaced it in `clusterDirectory`. */
  get isLatest(): boolean {
    return this.directory === recordDirectory(this.clusterDirectory);
  }

  /**
   * For a driver on another host that has just died, this takes ten seconds. A run that `isQueued` counts as running:
   * only the batch system knows whether its master job is still there.
   */
  async status(): Promise<RunStatus> {
    const isAlive = !this.header.end && (this.header.isQueued ?? (await this.#isDriverAlive()));
    // The driver may have ended the record, or a master job may have started, since the header was read.
    const { driver } = this.header;
    if (!this.header.end) this.header = (await readHeader(this.directory)) ?? this.header;
    if (this.header.driver.started !== driver.started || this.header.driver.pid !== driver.pid) return this.status();
    const progress = await this.progress();
    if (progress.end) this.header = { ...this.header, end: progress.end };
    const { header } = this;
    if (header.end) return { state: "ended", header, progress };
    if (isAlive) return { state: "running", header, progress };
    const tasks = { ...progress.tasks, cutOff: progress.tasks.running, running: 0 };
    return { state: "lost", header, progress: { ...progress, tasks, at: progress.aliveAt ?? progress.at } };
  }

  /** For a run that has just been closed: waits until its script can no longer add a failed exit to `header`. */
  async awaitFinalHeader(): Promise<void> {
    const { end, driver } = this.header;
    if (end?.reason !== "closed") return;
    // Another host's clock may be ahead of this one's.
    const deadline = Math.min(end.at, Date.now()) + EXIT_AFTER_CLOSE_MS;
    while (Date.now() < deadline && isRunning(driver) !== false) await sleep(LOOK_FOR_EXIT_EVERY_MS);
    const header = await readHeader(this.directory);
    if (header?.end && header.startedAt === this.header.startedAt) this.header = header;
  }

  /** The file is written over in place, so it is read until two readings agree. */
  async progress(): Promise<RunProgress> {
    const path = join(this.directory, RECORD_FILES.progress);
    let text = await readIfPresent(path);
    for (let again = await readIfPresent(path); again !== text; again = await readIfPresent(path)) text = again;
    if (!text) return { at: this.header.startedAt, tasks: NO_TASKS, workers: 0, runners: 0 };
    const schema = v.looseObject({ at: v.number(), tasks: v.record(v.string(), v.number()) });
    return parseStoredJson(path, text, { schema, ifDamaged: HEADER_FORMAT.ifDamaged }) as unknown as RunProgress;
  }

  /** Each call of its `read` gives the events since the call before. Pass a task's error to `locate` before showing it. */
  eventReader(): LineReader<RunEvent> {
    return new LineReader(join(this.directory, RECORD_FILES.events));
  }

  /** The jobs that had not ended when the record was last written. */
  async unendedJobs(): Promise<JobView[]> {
    const jobs = new Map<string, JobView>();
    const reader = new LineReader<RunEvent & { type: "job" }>(join(this.directory, RECORD_FILES.events), JOB_LINE);
    for await (const events of reader.read()) {
      for (const { event, job } of events) {
        if (event === "ended") jobs.delete(job.id);
        else jobs.set(job.id, job);
      }
    }
    return [...jobs.values()];
  }

  /** The record that has this run's tasks, and their output: its own, or else its shared scheduler's. */
  async recordOfTasks(): Promise<RunRecord | undefined> {
    const { tasksIn, startedAt } = this.header;
    if (tasksIn === undefined) return this;
    const lives = await recordsIn(tasksIn.directory);
    return lives.findLast(({ header }) => header.startedAt <= startedAt) ?? lives[0];
  }

  /**
   * Each task that is recorded by itself, once, in the order in which they ended, and then the unfinished ones.
   * `state` is the run's.
   */
  async *tasks(state: RunState, { onlyFailed = false } = {}): AsyncGenerator<RecordedTask[]> {
    const source = await this.recordOfTasks();
    if (source === undefined) return;
    await source.readFrames();
    const client = this.header.tasksIn?.client;
    const unfinished = new Map<number, RecordedTask>();
    const reader = new LineReader<RunEvent>(join(source.directory, RECORD_FILES[onlyFailed ? "failed" : "events"]));
    for await (const events of reader.read()) {
      const ended: RecordedTask[] = [];
      for (const event of events) {
        if (event.type !== "task" || (client !== undefined && event.client !== client)) continue;
        unfinished.delete(event.id);
        if (event.state === "running" || event.state === "waiting") unfinished.set(event.id, event);
        else ended.push(event.error ? { ...event, error: source.locate(event.error) } : event);
      }
      yield ended;
    }
    yield [...unfinished.values()].map((task) => ({ ...task, state: stateInRun(task, state) }));
  }

  /** Reads what `locate` needs, as far as it has been written. */
  async readFrames(): Promise<void> {
    for await (const lines of this.#frameReader.read()) {
      for (const [frame, position] of lines.flatMap((line) => Object.entries(line))) this.#frames.set(frame, position);
    }
  }

  /** Points the stack frames of shipped functions at the user's files. */
  locate(error: RecordedError): RecordedError {
    return {
      ...error,
      stack: error.stack?.replaceAll(STACK_FRAME, (frame) => this.#positionOf(frame)),
      cause: error.cause && this.locate(error.cause),
      errors: error.errors?.map((inner) => this.locate(inner)),
    };
  }

  /** The frame of a function that a task has made leads to one in that task's function, and so on. */
  #positionOf(frame: string): string {
    const chain = new Set([frame]);
    for (const link of chain) chain.add(this.#frames.get(link) ?? link);
    return [...chain].at(-1)!;
  }

  /** The driver looks for this every second. */
  async requestCancel(): Promise<void> {
    const path = join(this.directory, RECORD_FILES.cancel);
    try {
      await appendFile(path, "", { mode: 0o600 });
      // A hole needs no room on the disk.
      await truncate(path, 1);
    } catch (cause) {
      throw storageFailed("write", path, cause);
    }
  }

  async #isDriverAlive(): Promise<boolean> {
    if (!this.isLatest) return false;
    const isRunningHere = isRunning(this.header.driver);
    if (isRunningHere !== undefined) return isRunningHere;
    // A driver whose event loop is blocked stops touching its record, but its port stays open.
    return (
      (await isBeating(join(this.directory, RECORD_FILES.progress))) || isSchedulerListening(this.clusterDirectory)
    );
  }
}

/** The state of a task whose last line says `running` or `waiting`, in a run that may be over. */
export function stateInRun({ state }: Pick<RecordedTask, "state">, runState: RunState): RecordedTask["state"] {
  if (runState === "ended") return "cancelled";
  return runState === "lost" && state === "running" ? "cutOff" : state;
}

/** The records in one cluster's own directory, oldest first. There is more than one only if it was started again. */
export async function recordsIn(clusterDirectory: string): Promise<RunRecord[]> {
  const latest = recordDirectory(clusterDirectory);
  const records: RunRecord[] = [];
  for (let earlier; (earlier = await RunRecord.open(`${latest}.${records.length + 1}`));) records.push(earlier);
  const last = await RunRecord.open(latest);
  return last ? [...records, last] : records;
}

async function readHeader(directory: string): Promise<RunHeader | undefined> {
  const path = join(directory, RECORD_FILES.header);
  const text = await readIfPresent(path);
  return text ? (parseStoredJson(path, text, HEADER_FORMAT) as unknown as RunHeader) : undefined;
}
