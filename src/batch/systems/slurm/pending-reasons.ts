import type { JobStatus } from "../../system.js";

/** Slurm 23.11 and 24.05 without slurmdbd give `InvalidAccount` to every job, until the backfill scheduler starts it. */
const ACCOUNTS_SETTLE_MS = 5 * 60_000;

/** The pending reasons that waiting does not clear in one partition, each with what the user should change. */
const OF_A_PARTITION: [RegExp, string][] = [
  [/^PartitionTimeLimit/, "Its walltime is above the partition's limit. Lower `walltime`, or choose another `queue`."],
  [/^PartitionNodeLimit/, "The partition cannot give that many nodes. Change `nodes`, or choose another `queue`."],
  // Slurm gives this reason for any of the partition's limits, until its scheduler has looked at the job.
  [/^PartitionConfig/, "It exceeds the partition. Lower `cores`, `memory`, `nodes` or `walltime`, or change `queue`."],
  [/^BadConstraints/, "No node meets its constraints. Change `constraint`, or the resources that it asks for."],
  [/^(InvalidAccount|AccountNotAllowed)/, "Its account may not run here. Change `account` or `queue`."],
  [/^(InvalidQOS|QOSNotAllowed)/, "Its QOS may not be used here. Change `qos` or `queue`."],
  [/^(QOS|Assoc)Max\w*Per(Job|Node)/, "It asks for more than one job may have. Ask for less, or change `qos`."],
  [/^MaxMemPerLimit/, "It asks for more memory than a CPU or node may have. Lower `memory`, or raise `cores`."],
  [/^QOSMin/, "It asks for less than its QOS requires. Ask for more, or change `qos`."],
];

/** Those that hold in whichever partition the job would run. */
const OF_THE_JOB: [RegExp, string][] = [
  [/^DependencyNeverSatisfied/, "It depends on a job that did not end as required. Remove the dependency."],
  [/^JobHoldMaxRequeue|requeued.held/i, "Slurm could not launch it, and holds it. `scontrol release` tries again."],
];

/** Why a job that is pending for this reason will never start, if that is so. */
export function whyStuck(reason: string, partitions: string): Pick<JobStatus, "stuck" | "mayClearWithinMs"> {
  // A job with a list of partitions has one reason: that of the last one that Slurm tried. It may yet run in another.
  const final = partitions.includes(",") ? OF_THE_JOB : [...OF_A_PARTITION, ...OF_THE_JOB];
  const stuck = final.find(([pattern]) => pattern.test(reason))?.[1];
  // sbatch has accepted the job's account and QOS, so the controller may only lack its list of them for now.
  const mayClear = stuck !== undefined && /^Invalid(Account|QOS)/.test(reason);
  return { stuck, mayClearWithinMs: mayClear ? ACCOUNTS_SETTLE_MS : undefined };
}
