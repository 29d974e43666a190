import { clusterKind, createCluster, resolveConfig } from "../../cluster/create-cluster.js";
import { checkCommands } from "./commands.js";
import { skipped, type Finding } from "./finding.js";
import { checkInterface } from "./network.js";
import { checkLimits } from "./request.js";
import { runTrial, type TrialOptions } from "./trial.js";

/** Checks a site, from what costs nothing to one real job. Throws if the options make no cluster at all. */
export async function* examine(
  { system: named, ...given }: Record<string, unknown>,
  trial: TrialOptions,
): AsyncGenerator<Finding> {
  createCluster(named as string | undefined, given).jobScript();
  const { system, options } = resolveConfig(named as string | undefined, given);
  const kind = clusterKind(system);
  const site = { system, kind, options, definition: kind.define(options) };
  const { hasQueue } = kind;
  for (const check of hasQueue ? [checkCommands, checkLimits, checkInterface] : [checkInterface]) {
    const findings = await check(site);
    yield* findings;
    if (findings.every(({ status }) => status !== "failed")) continue;
    yield skipped("job", "None was submitted.");
    return;
  }
  yield* runTrial(site, hasQueue, trial);
}
