import type { Client } from "../client/client.js";

/** A task, as its own code sees it. */
export interface CurrentTask<State = unknown> {
  /** Its `name` option, or else the name of its function. */
  readonly name: string;
  /** The index of its item in a map or a stream. */
  readonly index: number | undefined;
  /** From 1. */
  readonly attempt: number;
  readonly host: string;
  /** Absent on a worker that was started by hand. */
  readonly jobId: string | undefined;
  readonly cores: number;
  /** Its `memory` option, or else its share of the worker's memory. More, if it has been found to need more. */
  readonly memoryBytes: number;
  /** How many it holds. */
  readonly gpus: number;
  /** When the job's walltime stops it, in epoch milliseconds. `Infinity` if no walltime is known. */
  readonly endsAt: number;
  /**
   * Aborts on cancellation, at the `timeout`, and before the job ends. Whatever the task returns or throws after that is
   * ignored. The option `grace` is the time that it gets to clean up.
   */
  readonly signal: AbortSignal;
  /** What an earlier attempt saved last. */
  readonly state: State | undefined;
  /** Its tasks are this task's children. This task gives up its cores while it waits for them, and they end with it. */
  readonly client: Client;
  /** Sends a copy of the value to the driver's `onMessage`. It blocks while the driver is far behind. */
  readonly send: (message: unknown) => void;
  /** Resolves once a copy of the value is kept outside the worker, for the next attempt to find in `state`. */
  readonly save: (state: State) => Promise<void>;
}
