// The adapter through which batchpool uses a batch system, and which a site can write for its own. Rendering, skipping,
// polling and scaling are written once, on top of it. description.ts has what batchpool knows of a system beyond this.
import type { BatchpoolError } from "../common/errors.js";
import type { JobPlacement, JobTag } from "./options/interfaces.js";

/** An adapter for one batch system. Making one does no I/O. */
export interface BatchSystem {
  /** As in `{ system: "slurm" }`. */
  readonly name: string;
  readonly syntax: ScriptSyntax;

  /** Queues a script. A refusal is a result, not a rejection. */
  submit(submission: JobSubmission): Promise<SubmitResult>;

  /**
   * The selected jobs that the queue still lists, from one command, with a row for each element of an array.
   * Rejects when the queue did not answer, or its reply cannot be read: a failed query is never an answer.
   */
  query(selection: JobSelection): Promise<JobStatus[]>;

  /** How ended jobs ended, from the system's records. A job that has no record, or none yet, is left out. */
  outcomes(ids: readonly string[], options?: JobRecordOptions): Promise<Map<string, JobOutcome>>;
  /** How long after a job has left the queue its record can still appear. By default it is there at once. */
  readonly recordsLagMs?: number;

  /** Cancels exactly these jobs or array elements. A job that has gone is no error. Rejects if no answer came. */
  cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void>;
  /** Set if `cancel` honours its option `name`. */
  readonly cancelsByName?: boolean;
  /** Shell commands for the user, each of which cancels these jobs. */
  cancelCommands?(ids: readonly string[]): string[];
  /** Set if a query cannot find a submission whose `jobTag` was `"none"`. */
  readonly needsTag?: boolean;

  /** What another process needs to make this adapter again. It can change with a submission. */
  toJSON(): SystemSpec;
}

/** How a system's job scripts are written. Nothing here does I/O. */
export interface ScriptSyntax {
  /** Starts each directive, such as `#SBATCH`. */
  readonly prefix: string;
  /** The directives for a request, quoted, without the prefix. Throws `INVALID_OPTION` for what it cannot honour. */
  directives(request: JobRequest): string[];
  /** The options that one directive sets. A value may be missing, as it is in `jobDirectivesSkip`. */
  parse(directive: string): DirectiveSetting[];
  /** Throws if the system would misread a user's directive, or if a skip names no option. The message gives the fix. */
  check?(directive: string, use: "extra" | "skip"): void;
  /** The option that makes a job an array. It is refused as an extra directive, since nobody would watch those jobs. */
  readonly arrayOption?: string;
  /** The other options that cannot stand beside this one. */
  excludes?(option: string): readonly string[];
  /** Where a job with this header writes its errors. It may be relative to where the job was submitted. */
  logPath(header: readonly DirectiveSetting[], id: string, request: JobRequest): string | undefined;
  /** Shell text, valid between double quotes, for the running job's id as `submit` gives it. */
  jobId(request: JobRequest): string;
  /** Shell text for the number of a running array element. Absent if the system has no arrays. */
  readonly arrayIndex?: string;
  /** Shell lines that come first in the job, to make up for what directives cannot say. */
  preamble?(request: JobRequest, header: readonly DirectiveSetting[], shebang: string): string[];
  /** The launcher that starts a command once on each node of a job: its name, and its whole line for a header. */
  readonly launcher?: { name: string; words(header: readonly DirectiveSetting[]): ShellWord[] };
}

/** A string stays text. `shell` is written into the script as it is. */
export type ShellWord = string | { shell: string };

/** What a directive sets. */
export interface DirectiveSetting {
  /** One name for all spellings of an option, such as `job-name` for `-J`. A part of one follows a space: `l mem`. */
  option: string;
  value?: string;
}

/** What a job asks for. Amounts are for each node; whatever is absent is left to the site. */
export interface JobRequest extends JobPlacement {
  jobName: string;
  nodes?: number;
  /** In the whole job. Absent means one on each node. `cores` is then for each of them. */
  ntasks?: number;
  cores?: number;
  memoryBytes?: number;
  gpus?: number;
  /** Slurm's generic resources, such as `gpu:a100:2`. */
  gres?: string;
  walltimeSeconds?: number;
  /** Whether the system may run the job again after preemption or the loss of a node. Its log is then appended to. */
  requeue?: boolean;
  /** Keep the job going when one of its nodes fails. */
  surviveNodeLoss?: boolean;
  /** Send SIGUSR1 to the script's shell this long before the walltime. */
  warningSeconds?: number;
  /** Standard output, and standard error too unless `errorLog` is given. */
  log?: LogPath;
  errorLog?: LogPath;
  /** The script will be submitted as an array, if only of one element. */
  array?: boolean;
  /** Grid Engine and LSF: the project to charge. */
  project?: string;
  /** Grid Engine: the parallel environment that grants `cores`. */
  parallelEnvironment?: string;
  /** PBS, Grid Engine and LSF: a resource request in the system's own words. */
  resourceSpec?: string;
  /** HTCondor: scratch space. */
  diskBytes?: number;
  /** HTCondor: share no file system, and copy these files and directories to where the job starts. */
  transferFiles?: readonly string[];
}

/** An absolute path, or the two halves of one that has the job's id between them. */
export type LogPath = string | { beforeId: string; afterId: string };

export interface JobSubmission {
  /** A saved script, which must stay there until its jobs have ended. The directory of its log must exist. */
  scriptPath: string;
  /** Finds the jobs again if the reply is lost. Up to 64 letters, digits and `-`, and never used twice. */
  tag: string;
  /** Where the tag may go. By default `"auto"`. */
  jobTag?: JobTag;
  /** Submit an array with elements 1 to `arraySize`. Given exactly when the script's request has `array`. */
  arraySize?: number;
  /** Where to submit from. By default the working directory. */
  cwd?: string;
}

/**
 * - `accepted`: `ids` has the job, or the array's elements in order. `name` is the name that it was given.
 * - `refused`: it was not queued, and would be refused again.
 *   With `isUnconfirmed` only the queue says so, and that may lag. Look for its tag once more when cleaning up.
 * - `limited`: it was not queued, because the user has too many jobs. Try later, or with a smaller array.
 * - `uncertain`: there was no clear reply. Submit again only after a query for its tag has found nothing.
 *   With `isUntraceable` no query could find it, so never submit it again.
 *
 * `error` is a `SUBMIT_FAILED` with the system's own words. `isQueueEmpty` goes with `limited`, if the queue lists no job
 * of this user whose end could make room.
 */
export type SubmitResult =
  | { status: "accepted"; ids: string[]; name?: string }
  | {
      status: SubmitFailure;
      error: BatchpoolError;
      isQueueEmpty?: boolean;
      isUntraceable?: boolean;
      isUnconfirmed?: boolean;
    };

export type FailedSubmitResult = Exclude<SubmitResult, { status: "accepted" }>;

export type SubmitFailure = "refused" | "limited" | "uncertain";

/** This user's jobs that have one of the ids, or a tag that starts with one of the prefixes. */
export interface JobSelection {
  ids?: readonly string[];
  tagPrefixes?: readonly string[];
  /** All of this user's jobs, also those that batchpool did not submit. Only the built-in adapters are asked for that. */
  everyJob?: boolean;
}

export interface JobRecordOptions {
  /**
   * Job ids come round again. A record of a job that had ended by this time is not the one that is meant.
   * The time is early enough for any difference between our clock and the controller's.
   */
  endedAfter?: number;
}

/**
 * - `pending`: it waits, also when it is held or was requeued.
 * - `running`: it has its nodes, also while it is suspended.
 * - `ending`: it is being stopped or cleaned up after, and may yet be requeued.
 * - `ended`: it is over, though the queue still lists it.
 * - `unknown`: a state that we do not know. The job is not over.
 */
export type JobPhase = "pending" | "running" | "ending" | "ended" | "unknown";

/** Times are epoch milliseconds by the batch system's clock, which need not agree with this machine's. */
export interface JobStatus {
  id: string;
  tag?: string;
  /** These two tell our job from a later one with its id, where the tag is gone. `script` is a path, or empty for none. */
  name?: string;
  script?: string;
  /** Which element of its array it is. */
  arrayIndex?: number;
  phase: JobPhase;
  /** The system's own word, such as `PENDING` or `Eqw`. */
  state: string;
  /** Why it waits, in the system's own words. */
  reason?: string;
  /** Set if the job will never start, however long it waits: a sentence that says why, and what to change. */
  stuck?: string;
  /** With `stuck`, if some sites give this reason to jobs that go on to start: how long to wait for that. */
  mayClearWithinMs?: number;
  /** Set if the system has stopped its run for using too much memory, and now holds it in the queue. */
  isHeldForMemory?: boolean;
  /** The node on which its script runs, or ran. */
  node?: string;
  submittedAt?: number;
  expectedStartAt?: number;
  startedAt?: number;
  /** When a running job reaches its walltime. */
  endsAt?: number;
  /** For an ended job, what the queue itself says of its end. */
  outcome?: JobOutcome;
}

export interface JobOutcome {
  /** `lost`: preempted, or its node failed. */
  result: "completed" | "failed" | "cancelled" | "timeout" | "out-of-memory" | "lost" | "unknown";
  /** The system's own word, such as `FAILED`. */
  state: string;
  exitCode?: number;
  signal?: number;
  /** More about the end, where the state does not say it all. */
  reason?: string;
  /** The node on which its script ran, for an outcome that does not come with a `JobStatus`. */
  node?: string;
}

export interface JobCancelOptions {
  /** Spare jobs that have started. The next query tells which those were. */
  pendingOnly?: boolean;
  /** Spare jobs that are not this user's, or have another name. The other elements of an array need not be spared. */
  name?: string;
  /** An adapter that must pace its commands calls this after each, to show that a long cancellation is getting on. */
  onProgress?: () => void;
}

/** How a site wants its batch commands called. Plain JSON. */
export interface SystemSettings {
  /** A program and its first arguments, in place of `sbatch` or its like. */
  submitCommand?: readonly string[];
  submitArgs?: readonly string[];
  cancelCommand?: readonly string[];
  /** The time limit of each batch command. By default a minute. */
  commandTimeoutMs?: number;
  /** Settings that only one system has. */
  [setting: string]: unknown;
}

export interface SystemSpec {
  name: string;
  settings: SystemSettings;
  /** For a site's own system: the URL of a module whose default export makes it from `settings`. */
  module?: string;
}
