import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobStatus } from "../batch/system.js";
import { newTagPrefix } from "../batch/tags.js";
import { BatchpoolError, invalidOption, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { parseOptions } from "../common/options.js";
import { formatDuration } from "../common/units.js";
import { prepareDirectory } from "../protocol/connection-file.js";
import type { PoolSettings } from "../cluster/backends/batch/options.js";
import { saveScript } from "../cluster/backends/batch/save-script.js";
import type { BatchSite } from "../cluster/backends/batch/worker-job.js";
import { cannotStart } from "../cluster/policy/start-failures.js";
import { isMasterJob } from "./identity.js";
import { MASTER_OPTIONS, type MasterOptions } from "./options.js";
import { DEFAULT_WALLTIME_SECONDS, renderMaster, type MasterScript } from "./script.js";

const SECOND_LOOK_MS = 2000;

export interface MasterJob {
  id: string;
  /** The job script that was submitted. */
  scriptPath: string;
  /** Absent only if an extra directive names a log that cannot be foretold. */
  logPath?: string;
}

/** Submits master jobs. They are not the cluster's own jobs: they outlive it. */
export class MasterJobs {
  #submitted = 0;

  constructor(
    private readonly site: BatchSite,
    private readonly directory: string,
    private readonly cluster: PoolSettings,
  ) {}

  describe(options: MasterOptions): MasterScript {
    return renderMaster(this.site, this.directory, this.cluster, parseOptions(MASTER_OPTIONS, options));
  }

  async submit(options: MasterOptions): Promise<MasterJob> {
    if (isMasterJob()) {
      const message =
        "This is already a master job, and another would do the same for ever. Check `isMasterJob()` first.";
      throw new BatchpoolError("SUBMIT_FAILED", message);
    }
    const master = this.describe(options);
    if (options.script !== undefined && !existsSync(master.programPath)) {
      throw invalidOption("script", options.script, `There is no file ${master.programPath}.`);
    }
    const scriptPath = join(this.directory, ++this.#submitted > 1 ? `master-${this.#submitted}.sh` : "master.sh");
    try {
      return await this.#submit(master, scriptPath);
    } catch (error) {
      const seconds = options.walltime === undefined && isAboutTime(error) && (await this.#shorterLimit(master));
      if (!seconds) throw error;
      const job = await this.#submit(this.describe({ ...options, walltime: `${seconds}s` }), scriptPath);
      const limit = formatDuration(seconds * 1000);
      notify(
        `The master job has a walltime of ${limit}, the most that its queue allows. For more, change its \`queue\`.`,
      );
      return job;
    }
  }

  async #submit({ script, logDirectory }: MasterScript, scriptPath: string): Promise<MasterJob> {
    prepareDirectory(this.directory);
    saveScript(scriptPath, script.text, logDirectory);
    const id = await this.#queue(scriptPath);
    const logPath = script.logPath(id);
    return { id, scriptPath, logPath: logPath && resolve(this.site.cwd, logPath) };
  }

  /** The queue's limit, if it is below the default walltime. If it cannot be had, the refusal stands. */
  async #shorterLimit({ script }: MasterScript): Promise<number | undefined> {
    const seconds = await this.site.descriptor.longestWalltimeSeconds?.(script.header).catch(() => undefined);
    return seconds !== undefined && seconds < DEFAULT_WALLTIME_SECONDS ? seconds : undefined;
  }

  /** Nobody will be watching this job, so see now that it was queued, and that it can start. */
  async #queue(scriptPath: string): Promise<string> {
    const { system, cwd } = this.site;
    const tag = `${newTagPrefix()}master`;
    const result = await system.submit({ scriptPath, tag, cwd });
    if (result.status === "refused" || result.status === "limited") throw result.error;

    const ids = result.status === "accepted" ? result.ids : [];
    const look = (): Promise<JobStatus[] | undefined> =>
      system.query({ ids, tagPrefixes: [tag] }).catch(() => undefined);
    let found = await look();
    // A first reason may be missing, or one that the system goes on to refine.
    const isClear = found?.[0] ? isUnderWay(found[0]) : found && result.status === "accepted";
    if (!isClear) found = await sleep(SECOND_LOOK_MS).then(look);
    const status = found?.[0];
    if (status?.stuck) {
      await system.cancel([status.id]);
      const error = cannotStart(status);
      error.message += " This is the master job, which has options of its own and by default a walltime of 24 hours.";
      throw error;
    }
    if (result.status === "accepted") {
      if (!found)
        notify(`Job ${ids[0]} is queued, but the batch system did not say whether it can start. Check on it.`);
      return ids[0]!;
    }
    if (status) return status.id;
    result.error.message += "\nThe job may still have been queued. Look for it before you submit again.";
    throw result.error;
  }
}

function isUnderWay({ phase, reason, stuck }: JobStatus): boolean {
  return phase !== "pending" || (reason !== undefined && !stuck);
}

/** Whether a job was surely turned down, and its walltime may be why. */
function isAboutTime(error: unknown): boolean {
  return /PartitionTimeLimit|PartitionConfig|time limit is invalid/.test(messageOf(error));
}
