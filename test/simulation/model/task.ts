import type { TaskSettings } from "../../../src/protocol/messages.js";
import type { Outcome } from "../../../src/values/types.js";
import { mix } from "../random.js";

/** The truth about one task, against which the scheduler's account of it is checked. */
export interface TaskRecord {
  /** Its place in `world.tasks`, and the first of its arguments. */
  id: number;
  group: number;
  index: number;
  settings: TaskSettings;
  durationMs: number;
  hasLargeResult: boolean;
  /** What it does in place of returning, and on how many of its runs. */
  vice?: { kind: "throws" | "crashes" | "kills its worker"; times: number };
  /** After `atShare` of its run it comes to use `bytes`. A `program` is a child process, whose kill the task outlives. */
  hunger?: { bytes: number; atShare: number; kind: "buffers" | "heap" | "fixedHeap" | "program" };
  /** Its duration is divided into `steps`. After each it sends a message, saves how far it is, or both. */
  talk?: { steps: number; sends: boolean; saves: boolean };
  /** Halfway through, it submits tasks and waits for them. */
  hasChildren?: boolean;
  /** How long it takes to end once its signal is aborted. Absent if it does not listen. */
  cleanUpMs?: number;
  dependencies: TaskRecord[];
  expected: number;

  /** Timeouts included. */
  throws: number;
  /** Its runner was killed when it, or the loading of its modules, had taken too long. */
  hasTimedOut?: boolean;
  crashes: number;
  /** Workers that had been sent it when they vanished without a word. */
  vanishings: number;
  /** Kills for memory that the scheduler has heard of. */
  memoryKills: number;
  /** Jobs that were ended for memory while it was their largest task. */
  endedJobs: number;
  /** The last step that it was told had been saved. */
  keptStep?: number;
  /** The last of its messages that its client has had. */
  lastMessage?: number;

  isCancelled: boolean;
  /** Set once the client has it. */
  settled?: { outcome: Outcome };
}

/** What every task computes. A missing, stale or misplaced argument changes it. */
export function digest(values: number[]): number {
  return values.some(Number.isNaN) ? NaN : values.reduce((hash, value) => mix(hash ^ value) >>> 2, 1);
}

export const thrownBy = ({ id }: TaskRecord): string => `"thrown by ${id}"`;

/** What an MPI task fails with when one of its nodes goes. No client may ever be given it. */
export const RANKS_LOST = '"ranks lost"';

export const killedProgramOf = ({ id }: TaskRecord): string => `"program of ${id} killed"`;

/** A message is a number that grows with each one that is sent, and that holds the step after which it was. */
export const messageFor = (serial: number, step: number): number => 100 * serial + step;
export const stepOf = (message: number): number => message % 100;
