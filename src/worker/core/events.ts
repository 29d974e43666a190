// What goes into the worker's core, and what comes out. The core numbers the runners, and never uses a number twice.
import type { RunnerContext, ToWorker } from "../../protocol/messages.js";
import type {
  FromWorker,
  MemoryKill,
  MemoryUse,
  ModuleChanged,
  Output,
  Report,
  RunnerEnd,
  RunnerNotice,
  Saved,
  Sent,
} from "../../protocol/worker-messages.js";
import type { AbortReason, FromRunner, TasksDone, ToRunner } from "../../protocol/pipe/messages.js";
import type { Failure, Outcome, StoredValue } from "../../values/types.js";

/** Why a worker leaves of its own accord. */
export type DepartureReason = Extract<FromWorker, { type: "leaving" }>["reason"];

export type WorkerEvent = SchedulerEvent | RunnerEvent | HostEvent;

/** The scheduler's messages, but for those that concern only the shell. */
type SchedulerEvent =
  | Exclude<
      ToWorker,
      {
        type:
          | "clientJoined"
          | "areYouThere"
          | "endSteps"
          | "discard"
          | "outputTaken"
          | "messageTaken"
          | "stateKept"
          | "deadline"
          | "leave";
      }
    >
  /**
   * `runnersInCwd` were started in the very directory that the client's `cwd` names. Comparing paths would not do,
   * because a directory that was deleted and made again has the same path.
   */
  | { type: "clientJoined"; client: number; root?: number; context: RunnerContext; runnersInCwd: number[] };

/** What a runner and its programs use, and have used at most during its present or last batch. */
export interface RunnerMemory {
  readonly bytes: number;
  readonly peakBytes: number;
}

/** `hasLeftPrograms` says whether a task that was aborted has programs that still run. */
export type BatchDone = TasksDone & { memory?: RunnerMemory; hasLeftPrograms?: boolean };

export interface RunnerEnded {
  type: "runnerEnded";
  end: RunnerEnd;
  journal: Outcome[];
  outOfMemory?: MemoryKill;
  memory?: RunnerMemory;
}

/** The runner's messages that concern only the shell. */
type ShellMessageType =
  | "storing"
  | "catchUp"
  | "askAboutKill"
  | "openLog"
  | "closeLog"
  | "launcherStarted"
  | "commandOutput"
  | "noCommand"
  | "jobIsEnding";

export type RunnerEvent = { runner: number } & (
  | Exclude<FromRunner, { type: ShellMessageType | "done" }>
  | BatchDone
  | { type: "runnerOutput"; stream: Output["stream"]; data: Uint8Array }
  /** The answer to `readJournal`. */
  | { type: "journalRead"; journal: Outcome[] }
  /** The process is gone, but its last messages and output may still be in the pipes. */
  | { type: "runnerExited" }
  /** The last event of every runner, also of one that could not be started. */
  | RunnerEnded
);

type HostEvent =
  /** The answer to `fetchFiles`. */
  | { type: "filesFetched"; slot: number; batch: number; failure?: Failure }
  /** The core's `wakeAt` has come. To send this early or twice does no harm. */
  | { type: "wake" }
  /** The answer to `sampleMemory`, by runner. One with `isLast` comes unasked, before `mustLeave`. */
  | { type: "memorySampled"; runners: Map<number, RunnerMemory>; ownBytes: number; tookMs: number; isLast?: boolean }
  /** The time until the worker must leave because of its walltime. */
  | { type: "deadline"; leftMs: number }
  /** The worker's job is ending. `journals` has the journal of each runner. No event follows the answer `leave`. */
  | { type: "mustLeave"; reason: DepartureReason; journals: Map<number, Outcome[]> };

/** What is fixed when a runner starts, because V8 and numerical libraries read their settings only once. */
export interface RunnerProfile {
  cores: number;
  heapMiB: number;
  /** Its GPUs, as `visibleGpus` names them. */
  devices: string[];
}

/**
 * How long a report may wait for others to share its message:
 * - `none`: nothing else can come. Sending at once takes some 3% off a lone task's round trip.
 * - `turn`: to the end of this turn of the event loop, which may bring other slots' reports.
 * - `moment`: a few milliseconds, because the slot has another batch to run meanwhile.
 */
export type ReportDelay = "none" | "turn" | "moment";

/** What the shell needs to know of a batch, to put its output into the run's record. */
export interface SentBatch {
  id: number;
  size: number;
  holdsCommands: boolean;
}

export type WorkerInstruction =
  | { type: "report"; slot: number; report: Report; delay: ReportDelay }
  /** Send this in order with the slot's reports. */
  | { type: "passOn"; slot: number; message: Sent | Saved }
  | { type: "tellScheduler"; message: MemoryUse | { type: "ending" } }
  | { type: "forwardOutput"; runner: number; output: Output }
  /** Send this before any later report. */
  | { type: "tellClient"; message: ModuleChanged | RunnerNotice }
  /** Copy these large values to this node. */
  | { type: "fetchFiles"; slot: number; batch: number; files: StoredValue[] }
  | { type: "startRunner"; runner: number; context: RunnerContext; profile: RunnerProfile }
  /** `batch` is set if the last of the messages is a `run`. */
  | { type: "tellRunner"; runner: number; messages: ToRunner[]; batch?: SentBatch }
  /** Ask the runner, through its journal, to start no more tasks of its present batch. */
  | { type: "requestStop"; runner: number }
  /** Answer with `journalRead`, before any other news of that runner. A runner's `done` empties its journal. */
  | { type: "readJournal"; runner: number }
  | { type: "abortTask"; runner: number; reason: AbortReason }
  /** With `hasTimedOutCommand`, the runner first gets a moment to hand over what that has printed, in a `done`. */
  | { type: "killRunner"; runner: number; hasTimedOutCommand?: boolean }
  /** Let it tear down first, for a limited time. */
  | { type: "endRunner"; runner: number }
  /** Until its next batch, make it the kernel's first choice for a kill, or a late one. yielding.ts has the scores. */
  | { type: "markIdle" | "markSettled"; runner: number }
  | { type: "sampleMemory" }
  /** Shrink the worker's own heap. */
  | { type: "freeMemory" }
  /** The tasks that the worker stayed for have ended. Answer with `mustLeave`. */
  | { type: "askToLeave" }
  /** Send the reports so far, tell the scheduler why the worker leaves, and end all runners. */
  | { type: "leave"; reason: DepartureReason };

/** How the parts of the core give an instruction. */
export type InstructShell = (instruction: WorkerInstruction) => void;
