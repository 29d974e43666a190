import { existsSync, rmSync } from "node:fs";
import { cleanUpAfterDriver } from "../cluster/cleanup/dead-drivers.js";
import { clusterKind } from "../cluster/create-cluster.js";
import type { ClusterDefinition } from "../cluster/definition.js";
import type { ClusterRuntime } from "../cluster/runtime.js";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { VERSION } from "../common/package.js";
import { machineGpus } from "../host/gpus.js";
import { thisProcess } from "../host/process-identity.js";
import { connectionFilePath, valuesDirectory } from "../protocol/connection-file.js";
import { DEFAULT_DEATH_TIMEOUT_MS } from "../protocol/reach.js";
import type { Lease } from "./lease.js";
import { planDifferences, type DaemonPlan } from "./plan.js";

/** How a daemon starts, given what the daemon before it left behind. */
export interface Takeover {
  definition: ClusterDefinition;
  /** If the daemon dies, how long its jobs are left for the next one. Absent if they end with it. */
  successorMs?: number;
  lease: Lease;
  /** Adopts a dead predecessor's jobs, or cancels them. The runtime needs its goal straight after. */
  takeOver(runtime: ClusterRuntime): Promise<void>;
}

/** If the previous daemon died with the same plan, the new one gets its connection file and its job tags. */
export async function prepareTakeover(plan: DaemonPlan, previous: Lease | undefined): Promise<Takeover> {
  const kind = clusterKind(plan.system);
  // A task that asks for a GPU should run on this machine as it would in a job.
  const defaults = kind.isLoopbackOnly ? { gpus: await machineGpus() } : {};
  const fresh = kind.define({ ...defaults, ...plan.options });
  const inherited = kind.hasQueue && previous && canInherit(plan, previous) ? previous : undefined;
  const { directory, tagPrefix } = inherited ?? fresh;
  return {
    definition: { ...fresh, directory, tagPrefix },
    successorMs: kind.hasQueue ? (fresh.settings.deathTimeout ?? DEFAULT_DEATH_TIMEOUT_MS) : undefined,
    lease: { holder: thisProcess(), version: VERSION, state: "starting", plan, directory, tagPrefix },
    takeOver: async (runtime) => {
      if (inherited) {
        // The stored values belonged to the dead daemon's clients, whose tasks died with it.
        rmSync(valuesDirectory(directory), { recursive: true, force: true, maxRetries: 3 });
        await runtime.adoptJobs();
      } else if (previous && previous.state !== "ended") {
        const problem = await cleanUpAfterDriver(previous.directory).then(({ problem }) => problem, messageOf);
        if (problem) notify(`The last scheduler's jobs may remain, for \`batchpool stop\` to cancel. ${problem}`);
      }
    },
  };
}

function canInherit(plan: DaemonPlan, previous: Lease): boolean {
  if (previous.state === "ended" || previous.version !== VERSION) return false;
  if (planDifferences(previous.plan, plan).length > 0) return false;
  // The dead daemon's guardian deletes the connection file before it starts to cancel the jobs.
  return existsSync(connectionFilePath(previous.directory));
}
