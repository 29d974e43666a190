import * as v from "valibot";
import type { SystemName } from "../batch/registry.js";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { duration, parseOptions } from "../common/options.js";
import { VERSION } from "../common/package.js";
import { absolutePath } from "../common/paths.js";
import { connectionFilePath, readConnectionFile } from "../protocol/connection-file.js";
import { Link } from "../protocol/link.js";
import type { AllocationClusterOptions } from "../batch/options/interfaces.js";
import type { AdaptOptions } from "../cluster/pool.js";
import type { HTCondorClusterOptions } from "../cluster/htcondor-cluster.js";
import type { PBSClusterOptions } from "../cluster/pbs-cluster.js";
import type { SGEClusterOptions } from "../cluster/sge-cluster.js";
import { findScheduler } from "./find.js";
import { launchDaemon } from "./launch.js";
import type { Lease } from "./lease.js";
import { describeWorkerSource, planDifferences, planFor, type DaemonPlan } from "./plan.js";
import { locateProject, stopCommand, type Project } from "./project.js";
import type { DaemonQuestion } from "./questions.js";

/** A cluster's options, with its system and its size. Relative paths start at the project's directory. */
export interface SharedClusterOptions
  extends
    HTCondorClusterOptions,
    Pick<PBSClusterOptions, "variant" | "resourceSpec">,
    Pick<SGEClusterOptions, "parallelEnvironment" | "project">,
    Pick<AllocationClusterOptions, "srunArgs"> {
  /** By default `"slurm"`, or the one that `config` is for. */
  system?: SystemName | "allocation" | "local";
  /** The path of dask-jobqueue's YAML. */
  config?: string;
  /** By default 1. */
  jobs?: number;
  /** In place of `jobs`. */
  adapt?: AdaptOptions | boolean;
}

export interface EnsureSchedulerOptions {
  /** A directory, by default the working one. A word with no slash names one of several schedulers in there. */
  project?: string | URL;
  /** It ends after this long with no client and no task. By default `"30m"`. */
  idleTimeout?: string;
  /** By default its workers come from the surrounding allocation, or else from this machine. */
  cluster?: SharedClusterOptions;
}

const OPTIONS = {
  project: v.optional(v.unknown()),
  idleTimeout: v.optional(duration("idleTimeout")),
  cluster: v.optional(v.unknown()),
};

/** The connection file of a scheduler that outlives this run: `BATCHPOOL_SCHEDULER`, or the project's. */
export async function ensureScheduler(options: EnsureSchedulerOptions = {}): Promise<string> {
  const { idleTimeout: idleTimeoutMs, cluster, project: place } = parseOptions(OPTIONS, options);
  if (process.env.BATCHPOOL_SCHEDULER) {
    const connectionFile = absolutePath(process.env.BATCHPOOL_SCHEDULER);
    await checkNamedScheduler(connectionFile);
    return connectionFile;
  }

  const project = locateProject(place);
  const plan = planFor(cluster);
  // Without `cluster`, any running scheduler will do.
  const mismatchOf = (lease: Lease): Error | undefined => findMismatch(project, lease, cluster ? plan : undefined);
  // A scheduler that will not be used is only asked whether it is there, which leaves its idle clock running.
  const questionFor = (lease: Lease): DaemonQuestion<"status" | "use"> =>
    mismatchOf(lease) ? { type: "status" } : { type: "use", idleTimeoutMs };
  for (;;) {
    const found = await findScheduler(project, questionFor);
    if (found.kind === "absent") {
      const previousLeaseNumber = found.latestLeaseNumber;
      const connectionFile = await launchDaemon({ project, plan, idleTimeoutMs, previousLeaseNumber });
      if (connectionFile !== undefined) return connectionFile;
      continue; // Another process has started one meanwhile.
    }
    const { lease } = found;
    const mismatch = mismatchOf(lease);
    if (mismatch) throw mismatch;
    if (found.kind === "unreachable") throw found.error;
    if (plan.allocation !== undefined && plan.allocation !== lease.plan.allocation) {
      notify(`The project's scheduler has its workers from ${describeWorkerSource(lease.plan)}, not this allocation.`);
    }
    return connectionFilePath(lease.directory);
  }
}

/** Why the running scheduler cannot be used, if it cannot. */
function findMismatch(project: Project, { version, holder, plan }: Lease, wanted?: DaemonPlan): Error | undefined {
  const scheduler = `The project's scheduler, process ${holder.pid} on ${holder.host},`;
  const stop = `End it with ${stopCommand(project)}`;
  if (version !== VERSION) {
    const message = `${scheduler} runs batchpool ${version}, and this process ${VERSION}. ${stop}, and run again.`;
    return new BatchpoolError("VERSION_MISMATCH", message);
  }
  const changes = wanted ? planDifferences(plan, wanted) : [];
  if (changes.length === 0) return undefined;
  return new BatchpoolError(
    "SCHEDULER_MISMATCH",
    `${scheduler} has different cluster options: ${changes.join("; ")}. ` +
      `${stop}, use it as it is by leaving out \`cluster\`, or start a second under another \`project\` name.`,
  );
}

async function checkNamedScheduler(connectionFile: string): Promise<void> {
  try {
    // Being let in is enough, so the question is empty: a script's own scheduler would answer none.
    const link = await Link.open(readConnectionFile(connectionFile), () => ({ type: "question", question: "{}" }));
    link.close();
  } catch (cause) {
    throw new BatchpoolError(
      codeOf(cause) === "VERSION_MISMATCH" ? "VERSION_MISMATCH" : "CONNECTION_FAILED",
      `BATCHPOOL_SCHEDULER names ${connectionFile}, which cannot be used. ${messageOf(cause)} ` +
        "Unset the variable to use the project's own scheduler.",
      { cause },
    );
  }
}
