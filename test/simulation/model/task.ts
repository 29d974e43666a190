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
  dependencies: TaskRecord[];
  expected: number;

  /** Timeouts included. */
  throws: number;
  /** Its runner was killed when it, or the loading of its modules, had taken too long. */
  hasTimedOut?: boolean;
  crashes: number;
  /** Workers that had been sent it when they vanished without a word. */
  vanishings: number;

  isCancelled: boolean;
  /** Set once the client has it. */
  settled?: { outcome: Outcome };
}

/** What every task computes. A missing, stale or misplaced argument changes it. */
export function digest(values: number[]): number {
  return values.some(Number.isNaN) ? NaN : values.reduce((hash, value) => mix(hash ^ value) >>> 2, 1);
}

export const thrownBy = ({ id }: TaskRecord): string => `"thrown by ${id}"`;
