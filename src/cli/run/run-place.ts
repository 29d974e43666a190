import type { ClusterRuntime } from "../../cluster/runtime.js";
import type { ChannelOrigin, ChannelSource } from "../../protocol/channel.js";

/** Where a run's commands go. Making one starts nothing. */
export interface RunPlace {
  /** The run's own directory, which gets its record. */
  directory: string;
  /** Absent if the commands go to a shared scheduler. */
  runtime?: ClusterRuntime;
  /** Says where the task cache is. */
  origin: ChannelOrigin;
  /** How many commands all of `--jobs` would run at once, as far as the flags tell. */
  slots: number;
  /** What to add to the error when a job is refused, if the batch system was only guessed. */
  hint?: string;
  /** `onFailure` is told if no command can run any more. */
  open(onFailure: (error: Error) => void): Promise<ChannelSource>;
  /** All items have been taken, so a job that has no work now will get none. */
  onLastItem(): void;
  /** With a `cause`, the record says that the run was cancelled or has failed. */
  close(cause?: Error): Promise<void>;
}
