import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { howToCancel } from "../batch/cancellation.js";
import type { BatchSite } from "../batch/description.js";
import type { JobTag } from "../batch/options/interfaces.js";
import { schemasOf } from "../batch/options/row.js";
import { cannotStart, mayNotStart } from "../batch/outcome.js";
import { saveScript } from "../batch/script.js";
import type { JobStatus } from "../batch/system.js";
import { newTagPrefix } from "../batch/tags.js";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { parseOptions } from "../common/options.js";
import { absolutePath } from "../common/paths.js";
import { formatDuration } from "../common/units.js";
import { prepareDirectory } from "../protocol/connection-file.js";
import { isMasterJob } from "./identity.js";
import { DEFAULT_MASTER_WALLTIME_SECONDS, type SubmitterSettings } from "./inheritance.js";
import { MASTER_OPTIONS, type MasterOptions } from "./options.js";
import { checkProgram } from "./program-check.js";
import { markAsQueued } from "./queued-mark.js";
import { renderMaster, type MasterScript } from "./script.js";

const SECOND_LOOK_MS = 2000;

export interface MasterJob {
  id: string;
  /** The job script that was submitted. */
  scriptPath: string;
  /** Absent only if an extra directive names a log that cannot be foretold. */
  logPath?: string;
}

export interface TaggedMasterJob extends MasterJob {
  tag: string;
  /** Its name in the queue. */
  name?: string;
}

/** Submits master jobs. They are not the cluster's own jobs: they outlive it. */
export class MasterJobs {
  readonly #site: BatchSite;
  readonly #directory: string;
  readonly #cluster: SubmitterSettings;
  #submitted = 0;

  /** `directory` is the cluster's own subdirectory. */
  constructor(site: BatchSite, directory: string, cluster: SubmitterSettings) {
    this.#site = site;
    this.#directory = directory;
    this.#cluster = cluster;
  }

  describe(options: MasterOptions): MasterScript {
    return renderMaster(this.#site, this.#directory, this.#cluster, parseOptions(schemasOf(MASTER_OPTIONS), options));
  }

  async submit(options: MasterOptions): Promise<MasterJob> {
    const { id, scriptPath, logPath } = await this.submitWithTag(options, newTagPrefix());
    markAsQueued(scriptPath);
    return { id, scriptPath, logPath };
  }

  /** For a caller that must find the job again. Its tag starts with `tagPrefix`. */
  async submitWithTag(options: MasterOptions, tagPrefix: string): Promise<TaggedMasterJob> {
    if (isMasterJob()) {
      const message =
        "This is already a master job, and another would do the same for ever. Check `isMasterJob()` first.";
      throw new BatchpoolError("SUBMIT_FAILED", message);
    }
    const master = this.describe(options);
    // The script that is running has shown that it can, unless it is to get other flags.
    if (options.script !== undefined || options.nodeOptions) await checkProgram(master.program, this.#site.cwd);
    this.#submitted++;
    const scriptPath = join(this.#directory, this.#submitted > 1 ? `master-${this.#submitted}.sh` : "master.sh");
    try {
      return await this.#submit(master, scriptPath, `${tagPrefix}master`);
    } catch (error) {
      if (options.walltime !== undefined) throw error;
      const seconds = await this.#shorterWalltime(master, error);
      if (!seconds) throw error;
      const shorter = this.describe({ ...options, walltime: `${seconds}s` });
      const job = await this.#submit(shorter, scriptPath, `${tagPrefix}shorter-master`);
      const limit = formatDuration(seconds * 1000);
      notify(
        `The master job has a walltime of ${limit}, the most that its queue allows. For more, change its \`queue\`.`,
      );
      return job;
    }
  }

  async #submit(
    { script, logDirectory, jobTag }: MasterScript,
    scriptPath: string,
    tag: string,
  ): Promise<TaggedMasterJob> {
    prepareDirectory(this.#directory);
    saveScript(scriptPath, script.text, logDirectory);
    const { id, name } = await this.#queue(scriptPath, tag, jobTag);
    const logPath = script.logPath(id);
    return { id, tag, name, scriptPath, logPath: logPath && absolutePath(logPath, this.#site.cwd) };
  }

  /** The queue's time limit, if the default walltime is above it and may be why the job was turned down. */
  async #shorterWalltime({ script }: MasterScript, refusal: unknown): Promise<number | undefined> {
    const { walltimeLimit } = this.#site.description;
    if (!walltimeLimit?.refusal.test(messageOf(refusal))) return undefined;
    // If the limit cannot be looked up, the caller reports the refusal.
    const seconds = await walltimeLimit.lookUpSeconds(script.header).catch(() => undefined);
    return seconds !== undefined && seconds < DEFAULT_MASTER_WALLTIME_SECONDS ? seconds : undefined;
  }

  /** Submits the script, and gives the job's id. Nobody will watch this job, so check now that it can start. */
  async #queue(scriptPath: string, tag: string, jobTag: JobTag | undefined): Promise<{ id: string; name?: string }> {
    const { system, cwd } = this.#site;
    const result = await system.submit({ scriptPath, tag, jobTag, cwd });
    if (result.status === "refused" || result.status === "limited") throw result.error;
    if (result.status === "uncertain" && result.isUntraceable) throw result.error;

    const acceptedIds = result.status === "accepted" ? result.ids : [];
    const listed = await this.#lookInQueue(acceptedIds, tag);
    const status = listed?.[0];
    const stuckJobs = this.#cluster.stuckJobs;
    if (status?.stuck && stuckJobs === "wait") {
      notify(mayNotStart(status, stuckJobs));
    } else if (status?.stuck && status.mayClearWithinMs) {
      notify(`Job ${status.id} is queued, but may be unable to start (${status.reason}). ${status.stuck} Check on it.`);
    } else if (status?.stuck) {
      const error = cannotStart(status);
      error.message += " This is the master job, which has options of its own and by default a walltime of 24 hours.";
      await system.cancel([status.id]).catch((failure: unknown) => {
        error.message += `\nIt is still queued. ${messageOf(failure)}\n${howToCancel(system, [status.id])}`;
      });
      throw error;
    }
    if (result.status === "accepted") {
      const id = result.ids[0]!;
      if (!listed) notify(`Job ${id} is queued, but the batch system did not say whether it can start. Check on it.`);
      return { id, name: status?.name ?? result.name };
    }
    if (status) return { id: status.id, name: status.name };
    result.error.message += "\nThe job may still have been queued. Look for it before you submit again.";
    throw result.error;
  }

  /** The job's row in the queue, if it has one. Gives nothing if the queue did not answer. */
  async #lookInQueue(acceptedIds: string[], tag: string): Promise<JobStatus[] | undefined> {
    const look = (): Promise<JobStatus[] | undefined> =>
      this.#site.system.query({ ids: acceptedIds, tagPrefixes: [tag] }).catch(() => undefined);
    const listed = await look();
    const hasAlreadyEnded = listed?.length === 0 && acceptedIds.length > 0;
    if (hasAlreadyEnded || listed?.some(isUnderWay)) return listed;
    // At first a pending job may have no reason, or one that the system goes on to refine.
    await sleep(SECOND_LOOK_MS);
    return await look();
  }
}

function isUnderWay({ phase, reason, stuck }: JobStatus): boolean {
  return phase !== "pending" || (reason !== undefined && !stuck);
}
