import { setTimeout as sleep } from "node:timers/promises";
import { loadSystem } from "../../batch/registry.js";
import type { BatchSystem, JobSelection } from "../../batch/system.js";
import { cancelTagged } from "../../batch/tags.js";
import { messageOf } from "../../common/errors.js";
import { failed, passed, type Finding } from "./finding.js";

const WAIT_LIMIT_MS = 30_000;
const ASK_EVERY_MS = 1000;

/**
 * Checks that closing the trial's cluster has removed its jobs. `system` must be the very adapter that submitted them:
 * only it knows which queue they went to, as with Slurm's `--clusters`.
 */
export async function checkCleanUp(system: BatchSystem, tagPrefix: string, ids: string[]): Promise<Finding> {
  const selection = { ids, tagPrefixes: [tagPrefix] };
  try {
    if (await waitUntilGone(system, selection)) return passed("clean-up", "The job is gone.");
    const left = await cancelTagged(await withUsualCancelCommand(system), selection);
    const message = `Job ${left.join()} stayed, and was cancelled again.`;
    return failed("clean-up", message, "cancelCommand", "must cancel the jobs whose ids it is given.");
  } catch (error) {
    const message = `Job ${ids.join()} may remain. \`batchpool stop\` cancels it. ${messageOf(error)}`;
    return failed("clean-up", message, "commandTimeout", "can give a slow batch system longer.");
  }
}

async function waitUntilGone(system: BatchSystem, selection: JobSelection): Promise<boolean> {
  const giveUpAt = performance.now() + WAIT_LIMIT_MS;
  while (performance.now() < giveUpAt) {
    const jobs = await system.query(selection);
    if (jobs.every(({ phase }) => phase === "ended" || phase === "ending")) return true;
    await sleep(ASK_EVERY_MS);
  }
  return false;
}

/** An adapter for the same queue, without the `cancelCommand` that has just failed. */
function withUsualCancelCommand(system: BatchSystem): Promise<BatchSystem> {
  const spec = system.toJSON();
  return loadSystem({ ...spec, settings: { ...spec.settings, cancelCommand: undefined } });
}
