import type { JobOutcome, JobPhase } from "../../system.js";

export interface SlurmState {
  name: string;
  code: string;
  phase: JobPhase;
  /** For a job that has ended. */
  result?: JobOutcome["result"];
}

const live = (phase: JobPhase, codes: Record<string, string>): SlurmState[] =>
  Object.entries(codes).map(([name, code]) => ({ name, code, phase }));
const ended = (result: JobOutcome["result"], codes: Record<string, string>): SlurmState[] =>
  live("ended", codes).map((state) => ({ ...state, result }));

export const SLURM_STATES: readonly SlurmState[] = [
  ...live("pending", { PENDING: "PD", REQUEUED: "RQ", REQUEUE_FED: "RF", REQUEUE_HOLD: "RH" }),
  ...live("pending", { RESV_DEL_HOLD: "RD", SPECIAL_EXIT: "SE" }),
  ...live("running", { RUNNING: "R", CONFIGURING: "CF", RESIZING: "RS", SIGNALING: "SI" }),
  ...live("running", { STOPPED: "ST", SUSPENDED: "S" }),
  ...live("ending", { COMPLETING: "CG", STAGE_OUT: "SO" }),
  ...ended("completed", { COMPLETED: "CD" }),
  ...ended("failed", { FAILED: "F" }),
  ...ended("cancelled", { CANCELLED: "CA", REVOKED: "RV" }),
  ...ended("timeout", { TIMEOUT: "TO", DEADLINE: "DL" }),
  ...ended("out-of-memory", { OUT_OF_MEMORY: "OOM" }),
  ...ended("lost", { NODE_FAIL: "NF", BOOT_FAIL: "BF", PREEMPTED: "PR" }),
];

const BY_WORD = new Map(SLURM_STATES.flatMap((state) => [state.name, state.code].map((word) => [word, state])));

/** The state for a long name or a short code, as in `CANCELLED by 1000`, `CANCELLED+` or `PD`. */
export function readState(text: string): SlurmState | undefined {
  return BY_WORD.get(/^\w+/.exec(text.trim().toUpperCase())?.[0] ?? "");
}

const CANNOT_CLEAR: [RegExp, string][] = [
  [/^PartitionTimeLimit/, "Its walltime is above the partition's limit. Lower `walltime`, or choose another `queue`."],
  [/^PartitionNodeLimit/, "The partition cannot give that many nodes. Change `nodes`, or choose another `queue`."],
  // Slurm gives this reason for any of the partition's limits, until its scheduler has looked at the job.
  [/^PartitionConfig/, "It exceeds the partition. Lower `cores`, `memory`, `nodes` or `walltime`, or change `queue`."],
  [/^BadConstraints/, "No node meets its constraints. Change `constraint`, or the resources that it asks for."],
  [/^(InvalidAccount|AccountNotAllowed)/, "Its account may not run here. Change `account` or `queue`."],
  [/^(InvalidQOS|QOSNotAllowed)/, "Its QOS may not be used here. Change `qos` or `queue`."],
  [/^DependencyNeverSatisfied/, "It depends on a job that did not end as required. Remove the dependency."],
  [/^(QOS|Assoc)Max\w*Per(Job|Node)/, "It asks for more than one job may have. Ask for less, or change `qos`."],
  [/^MaxMemPerLimit/, "It asks for more memory than a CPU or node may have. Lower `memory`, or raise `cores`."],
  [/^QOSMin/, "It asks for less than its QOS requires. Ask for more, or change `qos`."],
  [/^JobHoldMaxRequeue|requeued.held/i, "Slurm could not launch it, and holds it. `scontrol release` tries again."],
];

/** Why a job that is pending for this reason will never start, if that is so. */
export function whyStuck(reason: string): string | undefined {
  return CANNOT_CLEAR.find(([pattern]) => pattern.test(reason))?.[1];
}
