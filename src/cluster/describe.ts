import { groupByState } from "../common/job-labels.js";
import { formatSize } from "../common/units.js";
import { describeResources } from "../protocol/resources.js";
import type { Demand, JobView } from "../protocol/views.js";

const IDS_SHOWN = 3;

/**
 * A sentence such as "Jobs: 2 PENDING (Priority): 17, 18; 1 RUNNING: 16." `trouble` follows it, and says what has gone
 * wrong with the latest jobs.
 */
export function describeJobs(jobs: readonly JobView[], trouble?: string): string {
  if (jobs.length === 0) return `There are no jobs. ${trouble ?? "Call `scale` or `adapt` to ask for some."}`;
  const groups = [...groupByState(jobs)].map(([label, alike]) => {
    const ids = alike.map(({ id }) => id);
    return `${ids.length} ${label}: ${ids.slice(0, IDS_SHOWN).join(", ")}${ids.length > IDS_SHOWN ? ", ..." : ""}`;
  });
  return [`Jobs: ${groups.join("; ")}.`, trouble].filter(Boolean).join(" ");
}

/** Such as "`f` asks for cores: 4". */
export function describeDemand({ name, need, outgrownBytes }: Demand): string {
  if (outgrownBytes === undefined) return `\`${name}\` asks for ${describeResources(need)}`;
  return `\`${name}\` ran out of memory and needs more than ${formatSize(outgrownBytes)}`;
}
