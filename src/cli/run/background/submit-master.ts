// `--master`: submits the job that will run a stored line.
import { describeSystem } from "../../../batch/registry.js";
import { newTagPrefix } from "../../../batch/tags.js";
import type { ClusterRuntime } from "../../../cluster/runtime.js";
import { BatchpoolError, codeOf, messageOf } from "../../../common/errors.js";
import { notify } from "../../../common/notify.js";
import { programPath } from "../../../common/package.js";
import { asUserSpells } from "../../../common/paths.js";
import { thisProcess } from "../../../host/process-identity.js";
import type { MasterJob } from "../../../master/master-jobs.js";
import type { MasterOptions } from "../../../master/options.js";
import { recordDirectory } from "../../../protocol/connection-file.js";
import { optionsFromFlags, type Flags } from "../../cluster-flags.js";
import { MASTER_JOB_FLAGS } from "./flags.js";
import { writeMasterJobFile, type MasterJobFile } from "./master-job-file.js";
import { endRecord, writeQueuedRecord } from "./queued-record.js";

export class MasterSubmission {
  readonly #runtime: ClusterRuntime;
  readonly #options: MasterOptions;

  /** Checks the master job's flags. `runtime` is the cluster that the job will make, and is not started here. */
  constructor(runtime: ClusterRuntime | undefined, flags: Flags) {
    if (!runtime) throw cannotUseMaster("gives the run jobs of its own. Unset BATCHPOOL_SCHEDULER");
    const { masterJobs, directory } = runtime.definition;
    if (!masterJobs) throw cannotUseMaster("needs a batch system to submit its job to. Name one with --system");
    this.#runtime = runtime;
    const script = asUserSpells(programPath("run-master.js"));
    this.#options = { ...optionsFromFlags(flags, MASTER_JOB_FLAGS), script, args: [directory] };
    masterJobs.describe(this.#options);
  }

  /** The run can be found from before the job exists. `size` is the number of its items. */
  async submit(size: number): Promise<MasterJob> {
    await this.#checkWorkersJob();
    const { directory, settings, masterJobs, batchSystem } = this.#runtime.definition;
    const system = batchSystem!;
    const file: MasterJobFile = {
      holder: thisProcess(),
      system: system.toJSON(),
      tagPrefix: newTagPrefix(),
      mayRestart: Boolean(this.#options.requeue ?? describeSystem(system.name).alwaysRerunsJobs),
    };
    writeMasterJobFile(directory, file);
    const about = { name: settings.runName, title: system.name, command: process.argv.slice(1) };
    writeQueuedRecord(recordDirectory(directory), about, size);
    try {
      const { name, tag, ...master } = await masterJobs!.submitWithTag(this.#options, file.tagPrefix);
      const job = { id: master.id, name, script: master.scriptPath, knownAt: Date.now() };
      writeMasterJobFile(directory, { ...file, system: system.toJSON(), job, tag, logPath: master.logPath });
      return master;
    } catch (error) {
      // A job that was queued in spite of the error finds the run over, and ends at once.
      await endRecord(recordDirectory(directory), { reason: "failed", message: messageOf(error) });
      throw error;
    }
  }

  /** The first worker's job may be submitted hours from now, so what the site is sure to refuse is looked for now. */
  async #checkWorkersJob(): Promise<void> {
    const { batchSystem, settings } = this.#runtime.definition;
    const description = describeSystem(batchSystem!.name);
    const script = this.#runtime.defaultPool.jobScript();
    // A site's own submit command may change the request.
    if (!description.checkLimits || settings.submitCommand || settings.stuckJobs === "wait") return;
    const report = await description.checkLimits(script, settings.submitArgs ?? []).catch((error: unknown) => {
      if (codeOf(error) !== "COMMAND_FAILED") throw error;
      notify(`The workers' jobs could not be checked against the site's limits. ${messageOf(error)}`);
    });
    if (!report?.problems.length) return;
    const problems = report.problems.map(({ message }) => message).join(" ");
    const advice = "Change the flags, or add --stuck-jobs wait to submit it all the same.";
    throw new BatchpoolError("SUBMIT_FAILED", `The workers' jobs could not start. ${problems} ${advice}`);
  }
}

function cannotUseMaster(reason: string): BatchpoolError {
  return new BatchpoolError("INVALID_OPTION", `--master ${reason}, or use --detach.`);
}
