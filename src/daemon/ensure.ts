import { resolve } from "node:path";
import * as v from "valibot";
import type { SystemName } from "../batch/registry.js";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { duration, parseOptions } from "../common/options.js";
import { VERSION } from "../common/package.js";
import { connectionFilePath, readConnectionFile } from "../protocol/connection-file.js";
import { Link } from "../protocol/link.js";
import type { AllocationClusterOptions } from "../cluster/allocation-cluster.js";
import type { AdaptOptions } from "../cluster/pool.js";
import type { HTCondorClusterOptions } from "../cluster/htcondor-cluster.js";
import type { PBSClusterOptions } from "../cluster/pbs-cluster.js";
import type { SGEClusterOptions } from "../cluster/sge-cluster.js";
import { findScheduler } from "./find.js";
import { launchDaemon } from "./launch.js";
import type { Lease } from "./lease.js";
import { describeSource, differences, planFor, type Plan } from "./plan.js";
import { locateProject, stopCommand, type Project } from "./project.js";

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
  if (process.env.BATCHPOOL_SCHEDULER) return await checkNamed(resolve(process.env.BATCHPOOL_SCHEDULER));

  const project = locateProject(place);
  const plan = planFor(cluster);
  const objection = (lease: Lease): Error | undefined => mismatch(project, lease, cluster ? plan : undefined);
  for (;;) {
    const found = await findScheduler(project, (lease) =>
      objection(lease) ? { type: "status" } : { type: "use", idleTimeoutMs },
    );
    if (found.is === "absent") {
      const connectionFile = await launchDaemon({ project, plan, idleTimeoutMs, follows: found.file.number });
      if (connectionFile !== undefined) return connectionFile;
      continue;
    }
    const error = objection(found.lease) ?? (found.is === "unreachable" ? found.error : undefined);
    if (error) throw error;
    if (plan.allocation !== undefined && plan.allocation !== found.lease.plan.allocation) {
      notify(`The project's scheduler has its workers from ${describeSource(found.lease.plan)}, not this allocation.`);
    }
    return connectionFilePath(found.lease.directory);
  }
}

function mismatch(project: Project, { version, holder, plan }: Lease, wanted: Plan | undefined): Error | undefined {
  const scheduler = `The project's scheduler, process ${holder.pid} on ${holder.host},`;
  const stop = `End it with ${stopCommand(project)}`;
  if (version !== VERSION) {
    const message = `${scheduler} runs batchpool ${version}, and this process ${VERSION}. ${stop}, and run again.`;
    return new BatchpoolError("VERSION_MISMATCH", message);
  }
  const changes = wanted ? differences(plan, wanted) : [];
  if (changes.length === 0) return undefined;
  return new BatchpoolError(
    "SCHEDULER_MISMATCH",
    `${scheduler} has different cluster options: ${changes.join("; ")}. ` +
      `${stop}, use it as it is by leaving out \`cluster\`, or start a second under another \`project\` name.`,
  );
}

async function checkNamed(connectionFile: string): Promise<string> {
  try {
    // Being let in is enough: a script's own scheduler has no answers.
    const link = await Link.open(readConnectionFile(connectionFile), () => ({ type: "question", question: "{}" }));
    link.close();
    return connectionFile;
  } catch (cause) {
    throw new BatchpoolError(
      codeOf(cause) === "VERSION_MISMATCH" ? "VERSION_MISMATCH" : "CONNECTION_FAILED",
      `BATCHPOOL_SCHEDULER names ${connectionFile}, which cannot be used. ${messageOf(cause)} ` +
        "Unset the variable to use the project's own scheduler.",
      { cause },
    );
  }
}
