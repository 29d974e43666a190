import {
  checkIds,
  CommandLineSystem,
  isSelected,
  type BatchCommand,
  type SavedSubmission,
  type SubmitCommand,
} from "../../command-line-system.js";
import type { BatchCommandResult } from "../../../host/batch-command.js";
import { withoutVariables } from "../../environment.js";
import { valueOf } from "../../header.js";
import type {
  DirectiveSetting,
  JobCancelOptions,
  JobOutcome,
  JobRecordOptions,
  JobSelection,
  JobStatus,
  SystemSettings,
  SystemSpec,
} from "../../system.js";
import { nameWithTag } from "../../tags.js";
import { joinShell } from "../../../common/shell.js";
import { slurmEnvironment } from "../../../slurm-toolkit/commands.js";
import { keepNameInPaths } from "./log-names.js";
import { readSacct, readSqueue, SACCT_FORMAT, SBATCH_REPLIES, SQUEUE_FORMAT, TAG_MARK } from "./replies.js";
import { excludedBy, readOptions } from "../../../slurm-toolkit/sbatch-options.js";
import { SLURM_SYNTAX } from "./syntax.js";

export const SLURM_PROGRAMS = { submit: "sbatch", cancel: "scancel" };

const JOB_ID = /^\d+(_\d+)?$/;
const THIS_CLUSTER = "";
const DAY_MS = 24 * 3_600_000;

export class SlurmAdapter extends CommandLineSystem {
  readonly name = "slurm";
  readonly syntax = SLURM_SYNTAX;
  protected readonly programs = SLURM_PROGRAMS;
  protected readonly replies = SBATCH_REPLIES;
  protected override readonly listsScriptPaths = true;
  readonly cancelsByName = true;
  /** Where jobs were sent with `--clusters`. Every later command must name the cluster too. */
  readonly #clusters: Set<string>;
  readonly #clusterOfJob = new Map<string, string>();

  constructor(settings: SystemSettings, cleanEnvironment: () => NodeJS.ProcessEnv) {
    super(settings, cleanEnvironment);
    this.#clusters = new Set(settings.clusters as string[] | undefined);
  }

  protected submitCommand({
    scriptPath,
    header: written,
    tag,
    jobTag = "auto",
    arraySize,
  }: SavedSubmission): SubmitCommand {
    const header = [
      ...written,
      ...readOptions(this.settings.submitArgs ?? []).options.map(({ name, value }) => ({ option: name, value })),
    ];
    const clusters = valueOf(header, "clusters") ?? process.env.SBATCH_CLUSTERS ?? THIS_CLUSTER;
    for (const cluster of clusters.split(",")) this.#clusters.add(cluster);
    const tagArguments = [];
    let jobName = valueOf(header, "job-name");
    if (jobTag === "auto") {
      const comment = `${valueOf(header, "comment") ?? ""} ${TAG_MARK}${tag}`.trimStart();
      tagArguments.push(`--comment=${comment}`);
    } else if (jobTag === "name") {
      jobName = nameWithTag(jobName, tag);
      tagArguments.push(`--job-name=${jobName}`, ...keepNameInPaths(header));
    }
    const array = arraySize ? [`--array=1-${arraySize}`] : [];
    return {
      words: [...this.submitWords(), "--parsable", ...tagArguments, ...array, scriptPath],
      jobName,
      env: sbatchEnvironment(this.cleanEnvironment(), header),
    };
  }

  protected override noteAccepted(id: string, reply: BatchCommandResult): void {
    const cluster = new RegExp(`\\b${id}(?:;| on cluster )(\\S+)`).exec(reply.stdout)?.[1];
    if (cluster) {
      this.#clusters.add(cluster);
      this.#clusterOfJob.set(id, cluster);
    }
  }

  protected elementId(id: string, index: number): string {
    return `${id}_${index}`;
  }

  // This asks for all of the user's jobs, because `squeue --jobs` fails for a purged id just as it does in an outage.
  async query(selection: JobSelection): Promise<JobStatus[]> {
    const options = ["--all", "--states=all", "--array", `--user=${process.getuid!()}`];
    const answers = this.#knownClusters().map(async (cluster) => {
      const command = this.#command(["squeue"], cluster, [...options, `--Format=${SQUEUE_FORMAT}`]);
      const ids = selection.ids?.filter((id) => (this.#clusterOf(id) ?? cluster) === cluster);
      const jobs = (await this.ask(command, readSqueue)).filter(isSelected({ ...selection, ids }));
      if (cluster !== THIS_CLUSTER) {
        for (const { id } of jobs) this.#clusterOfJob.set(arrayOf(id), cluster);
      }
      return jobs;
    });
    const jobs = (await Promise.all(answers)).flat();
    // The local cluster may also be known by its name, and then its jobs are listed twice.
    return [...new Map(jobs.map((job) => [job.id, job])).values()];
  }

  async outcomes(ids: readonly string[], { endedAfter }: JobRecordOptions = {}): Promise<Map<string, JobOutcome>> {
    // Given only an id, sacct gives the latest job that had it, whoever's and however old.
    const options = ["--noheader", "--parsable2", `--format=${SACCT_FORMAT}`, `--user=${process.getuid!()}`];
    if (endedAfter !== undefined) options.push(...periodSince(endedAfter));
    const answers = this.#byCluster(ids).map(([cluster, ids]) =>
      this.askAbout(ids, (ids) => this.#command(["sacct"], cluster, [...options, `--jobs=${ids.join()}`]), readSacct),
    );
    return new Map((await Promise.all(answers)).flat());
  }

  async cancel(ids: readonly string[], { pendingOnly, name }: JobCancelOptions = {}): Promise<void> {
    // Given a filter and one element of an array, scancel cancels all of the array's pending elements.
    const canFilter = pendingOnly && ids.every((id) => id === arrayOf(id));
    const options = canFilter ? ["--state=PENDING"] : [];
    if (name !== undefined) options.push(`--user=${process.getuid!()}`, `--name=${name}`);
    const targets = canFilter ? ids : await this.toCancel(ids, { pendingOnly });
    const harmless = /Invalid job id specified|already completing or completed|already finished|does not match/;
    const answers = this.#byCluster(targets).map(([cluster, ids]) =>
      this.askAbout(ids, (ids) => ({
        ...this.#command(this.cancelWords(), cluster, [...options, ...ids]),
        harmless,
      })),
    );
    await Promise.all(answers);
  }

  protected override spellCancel(program: readonly string[], ids: readonly string[]): string {
    const used = this.#byCluster(ids).filter(([, ids]) => ids.length > 0);
    return used.map(([cluster, ids]) => joinShell(this.#command(program, cluster, ids).words)).join("; ");
  }

  override toJSON(): SystemSpec {
    return { name: this.name, settings: { ...this.settings, clusters: [...this.#clusters] } };
  }

  #command(program: readonly string[], cluster: string, args: string[]): BatchCommand {
    const words = [...program, ...(cluster === THIS_CLUSTER ? [] : [`--clusters=${cluster}`]), ...args];
    return { words, env: slurmEnvironment() };
  }

  #knownClusters(): string[] {
    return this.#clusters.size > 0 ? [...this.#clusters] : [THIS_CLUSTER];
  }

  #clusterOf(id: string): string | undefined {
    return this.#clusterOfJob.get(arrayOf(id));
  }

  #byCluster(ids: readonly string[]): [string, string[]][] {
    checkIds(ids, JOB_ID);
    const clusters = this.#knownClusters();
    const fallback = clusters.includes(THIS_CLUSTER) ? THIS_CLUSTER : clusters[0];
    return clusters.map((cluster) => [cluster, ids.filter((id) => (this.#clusterOf(id) ?? fallback) === cluster)]);
  }
}

/** sacct's options for the time from then until now. The end is so late that no difference of clocks or zones matters. */
function periodSince(time: number): string[] {
  const dateOf = (ms: number): string => new Date(ms).toISOString().slice(0, "YYYY-MM-DD".length);
  return [`--starttime=${dateOf(time)}`, `--endtime=${dateOf(Date.now() + 3 * DAY_MS)}`];
}

/** The id of the array that an element is in. Any other id is its own. */
function arrayOf(id: string): string {
  return id.replace(/_\d+$/, "");
}

/** The variables of sbatch whose names are not `SBATCH_` and that of their option. */
const OPTION_OF_VARIABLE: Record<string, string | undefined> = {
  SBATCH_ARRAY_INX: "array",
  SBATCH_MEM_PER_NODE: "mem",
  SBATCH_TIMELIMIT: "time",
  SLURM_CLUSTERS: "clusters",
};

/** `SBATCH_*` variables would beat the script, so they stay only as defaults for what its header leaves open. */
function sbatchEnvironment(env: NodeJS.ProcessEnv, header: readonly DirectiveSetting[]): NodeJS.ProcessEnv {
  const decided = new Set(["array", "wait", ...header.flatMap(({ option }) => [option, ...excludedBy(option)])]);
  return withoutVariables(env, (name) => {
    const option = OPTION_OF_VARIABLE[name] ?? /^SBATCH_(.+)/.exec(name)?.[1]?.toLowerCase().replaceAll("_", "-");
    return option !== undefined && decided.has(option);
  });
}
