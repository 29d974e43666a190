// Chooses where `batchpool run` runs its commands: with the scheduler that BATCHPOOL_SCHEDULER names, or else through a
// batch system if this machine has one, or else here.
import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pickOptions, rowsFor } from "../../batch/options/row.js";
import { COMMON_OPTIONS } from "../../batch/options/table.js";
import { BUILT_IN_SYSTEMS, DEFAULT_SYSTEM } from "../../batch/registry.js";
import { findClusterKind } from "../../cluster/create-cluster.js";
import { checkNodeCount } from "../../cluster/pool.js";
import { notify } from "../../common/notify.js";
import { OPEN_CHANNEL, type Channel } from "../../protocol/channel.js";
import { clusterOptions, flagFor, runtimeFrom, type Flags } from "../cluster-flags.js";
import type { RunFlags } from "./flags.js";
import type { RunPlace } from "./run-place.js";

/** How long a job is kept that the commands cannot fill: while more items may come, and after the last. */
const IDLE_MS = { betweenItems: 60_000, afterLastItem: 2000 };

/** `runDirectory` is for a run whose own directory another process has chosen. */
export async function placeFor(flags: RunFlags, runDirectory?: string): Promise<RunPlace> {
  const connectionFile = process.env.BATCHPOOL_SCHEDULER;
  if (!connectionFile) return placeInOwnCluster(flags, runDirectory);
  const { placeAtScheduler } = await import("./shared-place.js");
  return placeAtScheduler(connectionFile, flags, runDirectory);
}

async function placeInOwnCluster(flags: RunFlags, runDirectory?: string): Promise<RunPlace> {
  const { options, jobs, hint } = chooseCluster(flags);
  const runtime = await runtimeFrom(options, runDirectory);
  const { directory, settings, nodeCount } = runtime.definition;
  checkNodeCount("jobs", jobs, nodeCount);
  let fail: ((error: Error) => void) | undefined;
  const adapt = (idleMs: number): void => {
    if (!runtime.closedBy) runtime.adaptEagerly(jobs, idleMs).catch((error: Error) => fail?.(error));
  };
  return {
    directory,
    runtime,
    origin: { directory: dirname(directory), prologue: settings.jobScriptPrologue?.join("\n") },
    slots: Math.ceil(
      (jobs * (settings.processes ?? settings.cores ?? 1) * (settings.nodes ?? 1)) / (flags.taskNodes ?? 1),
    ),
    hint,
    open(onFailure) {
      fail = onFailure;
      runtime.events.on("poolStopped", (_pool, error) => onFailure(error));
      // The cluster starts only when the client asks for it, so a checkpoint that is refused leaves no run behind.
      const openChannel = (): Channel => {
        adapt(IDLE_MS.betweenItems);
        return runtime[OPEN_CHANNEL]();
      };
      return Promise.resolve({ [OPEN_CHANNEL]: openChannel });
    },
    onLastItem: () => adapt(IDLE_MS.afterLastItem),
    close: (cause) => runtime.close(cause),
  };
}

function chooseCluster(flags: RunFlags): { options: Flags; jobs: number; hint?: string } {
  let { jobs = 1 } = flags;
  let options = clusterOptions(flags);
  let hint: string | undefined;
  if (options.system === undefined && options.config === undefined) {
    const system = options.submitCommand ? DEFAULT_SYSTEM : installedSystem();
    if (system) hint = `To run on this machine instead of through ${system}, add --system local.`;
    options = system ? { ...options, system } : { ...withoutBatchOptions(options), system: "local" };
  }
  const coresOfRanks = flags.taskRanks && flags.taskRanks * (flags.taskCores ?? 1);
  // Each local job would take all of the cores, so `--jobs` becomes the processes of a single job.
  const isOnThisMachine = findClusterKind(options.system as string)?.isLoopbackOnly;
  if (isOnThisMachine && flags.jobs && !options.cores && !options.processes) {
    options.processes = jobs;
    if (coresOfRanks !== undefined) options.cores = jobs * coresOfRanks;
    jobs = 1;
  }
  return { options, jobs, hint };
}

function installedSystem(): string | undefined {
  const directories = process.env.PATH?.split(delimiter) ?? [];
  for (const [name, { detectedBy }] of BUILT_IN_SYSTEMS) {
    if (detectedBy && directories.some((directory) => existsSync(join(directory, detectedBy)))) return name;
  }
  return undefined;
}

/** Drops what a local cluster does not take, so that a line that works on the cluster can be tried on a laptop. */
function withoutBatchOptions(options: Flags): Flags {
  const kept = pickOptions(rowsFor(COMMON_OPTIONS, "local"), options);
  const ignored = Object.keys(options).filter((name) => !(name in kept));
  if (ignored.length > 0) {
    notify(`There is no batch system here, so this runs on this machine, without ${ignored.map(flagFor).join(", ")}.`);
  }
  return kept;
}
