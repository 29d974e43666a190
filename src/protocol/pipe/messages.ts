// What a worker and its runners say to each other, and the file descriptors that carry it.
import type { Argument, Failure, Outcome, Value } from "../../values/types.js";
import type { StreamName } from "../command.js";
import type { Connection } from "../connection-file.js";
import type { Definition, TaskDetails } from "../messages.js";
import type { RankPlacement } from "../mpi.js";
import type { MemoryKill, ModuleChanged } from "../worker-messages.js";

export const TO_RUNNER_DESCRIPTOR = 3;
/** Each direction has a pipe of its own, so that the runner can write with a blocking call. */
export const FROM_RUNNER_DESCRIPTOR = 4;
export const JOURNAL_DESCRIPTOR = 5;
/** The worker never writes to this pipe. The runner's watchdog waits for it to close. */
export const WATCHDOG_DESCRIPTOR = 6;
/** Copies of stdout and stderr, for output-marks.ts. A task may point the originals at a file, which must get no marks. */
export const MARK_DESCRIPTORS = { stdout: 7, stderr: 8 };

export interface RunTasks {
  type: "run";
  batch: number;
  group: number;
  items: Argument[];
  /** These three are as in a `Batch`. */
  placement?: RankPlacement;
  indexRuns?: number[];
  details?: TaskDetails[];
  /** When the worker sent this. No stop request can be older. Both times are on `hostClock`. */
  sentAt: number;
  /** After this time no task but the first may start, so the worker can give the others back. */
  deadline: number;
  maxOutcomeBytes?: number;
  /** The `timeout` of each task. The worker enforces it. */
  timeoutMs?: number;
  /** The start of each task is to be marked in these streams, since the runner's last batch printed into them. */
  markedStreams?: StreamName[];
}

/** What a runner's tasks hold from now on. It is sent only when it changes. */
export interface Holdings {
  type: "holdings";
  cores: number;
  memoryBytes: number;
  gpus: number;
}

/** How a task's own client reaches the scheduler. It has the keys, which a command line or a variable would give away. */
export interface SchedulerAccess {
  type: "scheduler";
  /** Its one host is that at which the worker has joined. */
  connection: Connection;
  /** The worker's number at the scheduler. */
  worker: number;
  /** The cluster's directory of large values, if this node can see it. */
  valuesDirectory: string | undefined;
}

export type AbortReason = "cancelled" | "timeout" | "jobEnding";

/** The worker's answer to a runner's message with this `request`. */
export interface WorkerAnswer {
  type: "answer";
  request: number;
  /** To `saved`: why the state could not be kept. */
  failure?: Failure;
  /** To `askAboutKill`. */
  kill?: MemoryKill;
  /** To `openLog` and `closeLog`: why the file could not be opened or written. */
  logProblem?: string;
}

export type ToRunner =
  | Definition
  | RunTasks
  | Holdings
  | SchedulerAccess
  | WorkerAnswer
  /** Sent only by a worker that has one (worker/canary.ts). */
  | { type: "canary"; pid: number }
  /** When the worker leaves because of its walltime, on `hostClock`. */
  | { type: "leavesAt"; at: number }
  /** For the running task. The journal says so too, for a task that does not let this be read. */
  | { type: "abort"; reason: AbortReason }
  /**
   * The running command has had its `timeout` and any `grace`, and the runner is about to be killed. It answers with a
   * `done` that has what the command has printed, or with `noCommand`.
   */
  | { type: "killCommand" }
  /** The runner is to tear down what `perRunner` has set up, after any task that is running, and exit. */
  | { type: "end" }
  /** The driver's arguments. They are not on the runner's command line, which all users of the node can read. */
  | { type: "scriptArgs"; args: string[] }
  /** The worker has had no work for a while. */
  | { type: "freeMemory" };

export interface TasksDone {
  type: "done";
  /** One for each task that the runner started. */
  outcomes: Outcome[];
  /** The time that the tasks took, without the loading of their modules. */
  busyMs: number;
  /** The time that the last of `outcomes` took. A task that takes `NOTABLE_TASK_MS` is always the last. */
  lastMs?: number;
  /** The task after `outcomes` has ended after an `abort`. What it gave may be half done, and is dropped. */
  wasAborted?: boolean;
  /** If the aborted task is a command that has timed out: its error, with what it has printed. */
  timeoutFailure?: Outcome;
  /** The last of `outcomes` is that of a task which lost a program for want of memory. */
  outOfMemory?: MemoryKill;
}

/** A message that the worker answers. */
export type RunnerQuestion =
  | { type: "saved"; position: number; value: Value; digest: string }
  /** The answer shows that the worker has read all earlier messages. */
  | { type: "catchUp" }
  /** Whether the kernel has killed one of the task's programs for memory. `sign` is how the task's work ended. */
  | { type: "askAboutKill"; sign: KillSign }
  /** The running task has a `log`. With `takesRunnerOutput`, it gets all that the runner prints until `closeLog`. */
  | { type: "openLog"; path: string; append: boolean; takesRunnerOutput: boolean }
  | { type: "closeLog" };

export type KillSign = "killed" | "failed" | "none";

export type FromRunner =
  /** Node has started, and the runner reads its pipe. */
  | { type: "ready" }
  /** The runner has loaded a group's function and modules, which it does in the group's first batch. */
  | { type: "loaded"; group: number }
  /** The runner holds another version of a module than its batch needs, so it has started no task, and never will. */
  | { type: "outdated" }
  | Omit<ModuleChanged, "client">
  /** The runner is about to write a large outcome to this file. */
  | { type: "storing"; file: string }
  | { type: "sent"; position: number; value: Value }
  | (RunnerQuestion & { request: number })
  /** The runner has a launcher, which is no program of any task. It takes the place of any earlier one. */
  | { type: "launcherStarted"; pid: number }
  /** What a command has just printed into a pipe of its own. It goes into the record, and into the `log` if one is open. */
  | { type: "commandOutput"; position: number; stream: StreamName; data: Uint8Array }
  | { type: "noCommand" }
  /** Slurm has said so, and the worker may get no signal in time (runner/mpi/job-end.ts). */
  | { type: "jobIsEnding" }
  /** The running task's `timeout` stops, and starts again in full. */
  | { type: "timeoutPaused" }
  | { type: "timeoutRestarted" }
  /** For the user. */
  | { type: "notice"; text: string }
  /** From now on the runner has something to tear down. */
  | { type: "needsTearDown" }
  | TasksDone;

// Read at start-up, because a task may install fake timers.
const { hrtime } = process;

/** Milliseconds on the monotonic clock that all processes of a host share. */
export function hostClock(): number {
  const time = hrtime();
  return time[0] * 1e3 + time[1] / 1e6;
}
