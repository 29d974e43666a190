import { existsSync, readdirSync, rmSync } from "node:fs";
import * as v from "valibot";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { parseOptions } from "../common/options.js";
import { VERSION } from "../common/package.js";
import { connectionFilePath, valuesDirectory } from "../protocol/connection-file.js";
import { INSIDE, PARTS, type Cluster } from "../cluster/cluster.js";
import { createCluster } from "../cluster/create-cluster.js";
import { clusterTagPrefix } from "../master/identity.js";
import { newSubdirectory, positiveDuration, SHARED_OPTIONS } from "../cluster/options.js";
import type { Lease } from "./lease.js";
import { differences, type Plan } from "./plan.js";
import { thisProcess } from "../host/liveness.js";
import { cleanUpAfterDriver } from "../cluster/cleanup/dead-drivers.js";

export interface Takeover {
  cluster: Cluster;
  lease: Lease;
  /** Adopts a dead predecessor's jobs, or cancels them. The cluster needs its goal straight after. */
  takeOver(): Promise<void>;
}

const OPTIONS = {
  directory: SHARED_OPTIONS.directory,
  deathTimeout: v.optional(positiveDuration("deathTimeout"), "60s"),
};

/** A daemon's cluster. If its predecessor died with the same plan, it has the same connection file and job tags. */
export function prepareTakeover(plan: Plan, previous: Lease | undefined): Takeover {
  const { system, options } = plan;
  const settings = parseOptions(OPTIONS, { directory: options.directory, deathTimeout: options.deathTimeout });
  // Other workers are the daemon's children, and end with it.
  const hasQueue = system !== "local" && system !== "allocation";
  const inherited = hasQueue && previous && canInherit(plan, previous) ? previous : undefined;
  const directory = inherited?.directory ?? newSubdirectory(settings.directory);
  const tagPrefix = inherited?.tagPrefix ?? clusterTagPrefix();
  const parts = { directory, tagPrefix, successorMs: hasQueue ? settings.deathTimeout : undefined };
  const cluster = createCluster(system, {
    ...(system === "local" && { gpus: machineGpus() }),
    ...options,
    [PARTS]: parts,
  });
  return {
    cluster,
    lease: { holder: thisProcess(), version: VERSION, state: "starting", plan, directory, tagPrefix },
    takeOver: async () => {
      if (inherited) {
        // They belonged to its clients, whose tasks died with it.
        rmSync(valuesDirectory(directory), { recursive: true, force: true, maxRetries: 3 });
        return await cluster[INSIDE].backend.adopt?.();
      }
      if (!previous || previous.state === "ended") return;
      await cleanUpAfterDriver(previous.directory).catch((error) =>
        notify(`The last scheduler's jobs may remain, for \`batchpool stop\` to cancel. ${messageOf(error)}`),
      );
    },
  };
}

function canInherit(plan: Plan, { state, version, plan: itsPlan, directory }: Lease): boolean {
  const isSame = version === VERSION && differences(itsPlan, plan).length === 0;
  // Its guardian deletes the connection file before it cancels the jobs.
  return isSame && state !== "ended" && existsSync(connectionFilePath(directory));
}

/** So that a task that asks for a GPU runs here as it would in a job. */
function machineGpus(): number {
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  if (visible !== undefined) return visible.split(",").filter((device) => /^\s*(\d|GPU-|MIG-)/.test(device)).length;
  return readdirSync("/dev").filter((name) => /^nvidia\d+$/.test(name)).length;
}
