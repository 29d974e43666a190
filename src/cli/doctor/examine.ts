import { clusterKind, createRuntime, resolveConfig } from "../../cluster/create-cluster.js";
import { checkCommands } from "./commands.js";
import { skipped, type DoctorContext, type Finding } from "./finding.js";
import { checkInterface } from "./network.js";
import { checkLimits } from "./request.js";
import { runTrial, type TrialOptions } from "./trial.js";

/** Checks a site, from what costs nothing to one real job. Throws if the options make no cluster at all. */
export async function* examine(clusterOptions: Record<string, unknown>, trial: TrialOptions): AsyncGenerator<Finding> {
  const site = describeSite(clusterOptions);
  const checks = site.kind.hasQueue ? [checkCommands, checkLimits, checkInterface] : [checkInterface];
  for (const check of checks) {
    const findings = await check(site);
    yield* findings;
    if (findings.some(({ status }) => status === "failed")) {
      yield skipped("job", "None was submitted.");
      return;
    }
  }
  yield* runTrial(site, trial);
}

function describeSite({ system: givenSystem, ...givenOptions }: Record<string, unknown>): DoctorContext {
  // Throws what the user's script would. For an option from a configuration file, the error says where it is written.
  createRuntime(givenSystem as string | undefined, givenOptions).defaultPool.jobScript();
  const { system, options } = resolveConfig(givenSystem as string | undefined, givenOptions);
  const kind = clusterKind(system);
  return { system, kind, options, definition: kind.define(options) };
}
