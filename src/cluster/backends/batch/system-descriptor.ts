import type * as v from "valibot";
import type { BatchSystem, JobRequest, DirectiveSetting, ShellWord, SystemSettings } from "../../../batch/system.js";

/** What sets one batch system's cluster apart. `settings` are the checked options, the system's own among them. */
export interface SystemDescriptor {
  createSystem(systemSettings: SystemSettings, settings: Record<string, unknown>): BatchSystem;
  /** Schemas of the system's own options, for each pool and for the whole cluster. */
  poolOptions?: v.ObjectEntries;
  clusterOptions?: v.ObjectEntries;
  /** The fields of a request that those options set. A master job has no connection file. */
  request?(settings: Record<string, unknown>, connectionFile?: string): Partial<JobRequest>;
  /** Where a worker finds the connection file, if not at its own path. */
  connectionFileInJob?(settings: Record<string, unknown>, connectionFile: string): ShellWord;
  /**
   * For a system whose jobs can queue themselves again, shell text: how often that has happened, how to do it, and a
   * test of whether this run is being preempted.
   */
  requeue?: { count: string; command: string; isPreempted: string };
  /** The longest walltime that a job with this header may ask for, if that can be found out. */
  longestWalltimeSeconds?(header: readonly DirectiveSetting[]): Promise<number | undefined>;
}
