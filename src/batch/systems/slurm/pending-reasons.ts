/** The pending reasons that waiting does not clear, each with what the user should change. */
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
