// Writes a cluster's record as the run goes. A task that is recorded by itself is written before its client hears of it.
// All else is written twice a second.
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { thisProcess } from "../../host/process-identity.js";
import type { TaskNews } from "../../protocol/task-history.js";
import { NO_TASKS, type TaskProgress } from "../../protocol/task-totals.js";
import type { Usage } from "../../protocol/usage.js";
import type { JobView, LeaveReason, Shortage, Span, WorkerView } from "../../protocol/views.js";
import type { StoredValue } from "../../values/types.js";
import { TaskDescriber } from "./describe-task.js";
import { EXIT_AFTER_CLOSE_MS, RECORD_VERSION } from "./format.js";
import type { RunEnd, RunEvent, RunHeader, RunProgress } from "./format.js";
import { RecordFiles } from "./record-files.js";
import { SpanSums } from "./span-sums.js";

const TICK_MS = 500;
/** The progress is written this often even if it has not changed, so that a lost run shows how long it lasted. */
const ALIVE_EVERY_MS = 1000;
/** The history of the progress has about this many points for each doubling of the run's length, at first. */
const PROGRESS_POINTS = 400;
const LONGEST_PROGRESS_GAP_MS = 10_000;
/** A worker's usage is written this often, and when its peak has grown by this factor. */
const USAGE = { everyMs: 30_000, growth: 1.05 };
/** More is not kept in memory before it is written. */
const MAX_UNWRITTEN_CHARACTERS = 1_000_000;

/** What the writer asks its cluster. */
export interface RecordSource {
  progress(): TaskProgress;
  /** Leads to a call of `onTasks` with all that the scheduler has yet to tell, and with the tasks that are running. */
  tellOfTasks(): void;
  readValue(stored: StoredValue): Uint8Array[];
  onCancelRequest(): void;
}

type UsageEvent = Extract<RunEvent, { type: "usage" }>;

/** `problem` is absent if the process exits with 0. */
type ExitHandler = (problem: string | undefined) => void;

/** One listener serves them all at the exit of the process, since Node warns of a leak at more than ten. */
const exitHandlers = new Set<ExitHandler>();

function callExitHandlers(code: number): void {
  const problem = code === 0 ? undefined : `The script exited with code ${code}.`;
  for (const handler of exitHandlers) handler(problem);
}

/** Gives the function that removes the handler. */
function onExit(handler: ExitHandler): () => void {
  if (exitHandlers.size === 0) process.on("exit", callExitHandlers);
  exitHandlers.add(handler);
  return () => {
    exitHandlers.delete(handler);
    if (exitHandlers.size === 0) process.off("exit", callExitHandlers);
  };
}

/** What unfinished tasks reject with, once somebody has asked for the run to be cancelled. */
export function runCancelledError(): BatchpoolError {
  return new BatchpoolError("CANCELLED", "The run was cancelled with `batchpool cancel`.");
}

/** How a run has ended, from what closed it. */
export function runEndFor(cause: Error): Omit<RunEnd, "at"> {
  if (codeOf(cause) === "CLOSED") return { reason: "closed" };
  return codeOf(cause) === "CANCELLED" ? { reason: "cancelled" } : { reason: "failed", message: cause.message };
}

export class RunWriter {
  /** It stays true after `close`. */
  hasOpened = false;
  readonly #source: RecordSource;
  readonly #header: RunHeader;
  readonly #describer: TaskDescriber;
  readonly #spans = new SpanSums((span) => this.#add({ type: "span", ...span }));
  /** Absent before `open` and after `close`. */
  #files?: RecordFiles;
  #timer?: NodeJS.Timeout;
  #removeExitHandler?: () => void;
  #earlyEnd?: Omit<RunEnd, "at">;
  #unwritten = { events: "", failed: "" };
  /** What was last written of each job and worker that has not ended, to tell what has changed. */
  readonly #jobs = new Map<string, string>();
  readonly #workers = new Map<string, string>();
  readonly #usage = new Map<string, { written?: UsageEvent; unwritten?: UsageEvent }>();
  /** The progress as JSON, as it last was in its own file, and among the events. */
  #progressInFile = { json: "", at: 0 };
  #progressInEvents = { json: "", at: 0 };
  #progress: RunProgress = { at: Date.now(), tasks: NO_TASKS, workers: 0, runners: 0 };

  /** Touches no file yet. */
  constructor(about: Pick<RunHeader, "name" | "title" | "tasksIn">, source: RecordSource) {
    this.#source = source;
    this.#describer = new TaskDescriber((stored) => source.readValue(stored));
    const command = process.argv.slice(1);
    this.#header = { version: RECORD_VERSION, ...about, command, driver: thisProcess(), startedAt: Date.now() };
  }

  /** Has the run's end after `close`, even if that could not be written. */
  get header(): RunHeader {
    return this.#header;
  }

  /** As it was last written, even if its file is gone. */
  get progress(): RunProgress {
    return this.#progress;
  }

  get startedAt(): number {
    return this.#header.startedAt;
  }

  get isOpen(): boolean {
    return this.#files !== undefined;
  }

  /** `directory` is the cluster's own, and must exist. */
  open(directory: string): void {
    this.#files = new RecordFiles(directory, this.#header, () => this.#source.onCancelRequest());
    this.hasOpened = true;
    this.#timer = setInterval(() => this.#tick(), TICK_MS).unref();
    this.#removeExitHandler = onExit((message) => this.close({ reason: "exited", message }));
    this.#write();
  }

  /** Brings the files fully up to date, for a reader in this process. */
  flush(): void {
    for (const id of this.#usage.keys()) this.#addUsageOf(id);
    this.#tick();
  }

  /** Unfinished tasks count as cancelled from here on. Jobs and workers end with the run, without an event for each. */
  close(end: Omit<RunEnd, "at">): void {
    this.#header.end ??= { at: Date.now(), ...(this.#earlyEnd ?? end) };
    if (this.#files === undefined) return;
    this.flush();
    const { tasks, ...rest } = this.#source.progress();
    const cancelled = tasks.cancelled + tasks.running + tasks.waiting;
    const last = {
      ...rest,
      at: Date.now(),
      tasks: { ...tasks, cancelled, running: 0, waiting: 0 },
      isOpenEnded: false,
    };
    this.#files.append("events", `${JSON.stringify({ type: "progress", ...last })}\n`);
    this.#header.end.at = last.at;
    this.#files.close(this.#header, last);
    this.#progress = last;
    clearInterval(this.#timer);
    this.#removeExitHandler?.();
    const looksSuccessful = this.#header.end.reason === "closed" && tasks.failed === 0;
    if (looksSuccessful) this.#noteFailedExit(this.#files, this.#header.end);
    this.#files = undefined;
  }

  /** A script that closes its cluster in a `finally` dies of its error only after the run has ended. */
  #noteFailedExit(files: RecordFiles, end: RunEnd): void {
    const removeHandler = onExit((message) => {
      if (message !== undefined) files.amendHeader({ ...this.#header, end: { ...end, message } });
    });
    setTimeout(removeHandler, EXIT_AFTER_CLOSE_MS).unref();
  }

  /** A script often dies of `cause` before its cluster has closed. That is then still why the run has ended. */
  onClosing(cause: Error): void {
    const end = runEndFor(cause);
    if (end.reason !== "closed") this.#earlyEnd = end;
    this.#add({ type: "closing", at: Date.now() });
  }

  onTasks(tasks: readonly TaskNews[]): void {
    const now = Date.now();
    for (const news of tasks) {
      const line = this.#add({ type: "task", ...this.#describer.describe(news, now) });
      if (news.state === "failed") this.#unwritten.failed += line;
      if (this.#unwritten.events.length > MAX_UNWRITTEN_CHARACTERS) this.#write();
    }
    this.#write();
  }

  onSpans(spans: readonly Span[]): void {
    for (const span of spans) this.#spans.add(span);
  }

  onFrames(positions: Record<string, string>): void {
    this.#files?.append("frames", `${JSON.stringify(positions)}\n`);
  }

  onShortages(shortages: readonly Shortage[]): void {
    for (const shortage of shortages) this.#add({ type: "shortage", at: Date.now(), shortage });
  }

  onJob(event: "submitted" | "started" | "changed" | "ended", job: JobView): void {
    const json = JSON.stringify(job);
    if (event === "changed" && (this.#jobs.get(job.id) ?? json) === json) return;
    if (event === "ended") this.#jobs.delete(job.id);
    else this.#jobs.set(job.id, json);
    this.#add({ type: "job", at: Date.now(), event, job });
  }

  /** For a worker that has joined, or that may have changed. */
  onWorker({ id, jobId, pool, host, resources, joinedAt, endsAt, draining }: WorkerView): void {
    const status = `${endsAt} ${draining}`;
    if (this.#workers.get(id) === status) return;
    this.#workers.set(id, status);
    const worker = {
      id,
      jobId,
      pool,
      host,
      resources,
      joinedAt,
      draining,
      endsAt: endsAt < Infinity ? endsAt : undefined,
    };
    this.#add({ type: "worker", at: Date.now(), worker });
  }

  onWorkerLeft(workerId: string, reason: LeaveReason): void {
    this.#addUsageOf(workerId);
    this.#usage.delete(workerId);
    this.#workers.delete(workerId);
    this.#add({ type: "workerLeft", at: Date.now(), workerId, reason });
  }

  onUsage(workerId: string, usage: Usage): void {
    const at = Date.now();
    const { written } = this.#usage.get(workerId) ?? {};
    this.#usage.set(workerId, { written, unwritten: { type: "usage", at, workerId, usage } });
    const isDue =
      !written || at - written.at >= USAGE.everyMs || usage.peakBytes > USAGE.growth * written.usage.peakBytes;
    if (isDue || !this.#workers.has(workerId)) this.#addUsageOf(workerId);
  }

  #addUsageOf(workerId: string): void {
    const { unwritten } = this.#usage.get(workerId) ?? {};
    if (unwritten === undefined) return;
    this.#add(unwritten);
    this.#usage.set(workerId, { written: unwritten });
  }

  #add(event: RunEvent): string {
    const line = `${JSON.stringify(event)}\n`;
    this.#unwritten.events += line;
    return line;
  }

  #tick(): void {
    if (this.#files === undefined) return;
    this.#source.tellOfTasks();
    this.#spans.completeAll();
    this.#addProgressIfDue();
    this.#write();
  }

  #addProgressIfDue(): void {
    const at = Date.now();
    const progress = this.#source.progress();
    const json = JSON.stringify(progress);
    const gapMs = Math.min(LONGEST_PROGRESS_GAP_MS, (at - this.#header.startedAt) / PROGRESS_POINTS);
    if (json === this.#progressInEvents.json || at - this.#progressInEvents.at < gapMs) return;
    this.#progressInEvents = { json, at };
    this.#add({ type: "progress", at, ...progress });
  }

  /** The totals go with the lines, so that the two agree whenever the driver is killed. */
  #write(): void {
    const files = this.#files;
    if (files === undefined) return;
    const { events, failed } = this.#unwritten;
    this.#unwritten = { events: "", failed: "" };
    files.append("events", events);
    files.append("failed", failed);
    this.#writeProgressIfDue(files);
  }

  #writeProgressIfDue(files: RecordFiles): void {
    const now = Date.now();
    const progress = this.#source.progress();
    const json = JSON.stringify(progress);
    const hasChanged = json !== this.#progressInFile.json;
    if (!hasChanged && now - this.#progressInFile.at < ALIVE_EVERY_MS) return;
    if (hasChanged) this.#progress = { at: now, ...progress };
    this.#progressInFile = { json, at: now };
    files.writeProgress({ ...this.#progress, aliveAt: now });
  }
}
