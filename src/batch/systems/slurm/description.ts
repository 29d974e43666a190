import * as v from "valibot";
import { text } from "../../../common/options.js";
import { isSlurmJobVariable } from "../../../slurm-toolkit/commands.js";
import { readGpus, withoutGpus } from "../../../slurm-toolkit/gres.js";
import { quoteWord } from "../../../slurm-toolkit/words.js";
import type { BuiltInSystem } from "../../description.js";
import { valueOf } from "../../header.js";
import type { DirectiveSetting, JobOutcome, JobRequest } from "../../system.js";
import { SLURM_PROGRAMS, SlurmAdapter } from "./adapter.js";
import { findLog } from "./log-names.js";

/** Options that size a job, or that name it, its logs or its signals. */
const ONLY_FOR_WORKERS =
  /^(mem|cpus|ntasks|nodes|gpu|gres|tres|time|array|exclusive|signal|job-name|output|error|(no-)?requeue)/i;

const PREEMPTED_AT = 'SLURM_TIME_FORMAT=%s squeue -h -t all -j "$SLURM_JOB_ID" -O PreemptTime:';

/**
 * What Slurm writes to the log of a job that it stops. Where it keeps no accounts, that is all that remains. After
 * `scancel` there is no cause or, since Slurm 25.05, the signal.
 */
const STOPPED_BY_SLURM =
  /\*\*\* JOB \S+ ON \S+ CANCELLED AT \S+(?: DUE to SIGNAL [^*\n]*?|( DUE TO [A-Z ]+?))?(?:, [^*\n]*?)? \*\*\*/;

// These checks need most of the toolkit, which most programs never load.
const loadLimits = (): Promise<typeof import("./limits.js")> => import("./limits.js");

export const SLURM = {
  title: "Slurm",
  createAdapter: (settings, cleanEnvironment) => new SlurmAdapter(settings, cleanEnvironment),
  programs: SLURM_PROGRAMS,
  detectedBy: "sbatch",
  jobVariables: { marker: "SLURM_JOB_ID", describesJob: isSlurmJobVariable },
  dask: {
    section: "slurm",
    walltimeUnit: "minutes",
    directives: {
      "-J ": "-J",
      "-e ": "-e",
      "-o ": "-o",
      "-p ": "-p",
      "-A ": "-A",
      "-n 1": "-n",
      "-N 1": "-N",
      "--cpus-per-task=": "--cpus-per-task",
      "--mem=": "--mem",
      "-t ": "-t",
    },
  },
  options: {
    gres: { schema: v.optional(text), appliesTo: ["stageRequest"], requestField: "gres" },
  },

  // There is no `granted`. What Slurm gives differs from node to node, and workers are also started by hand in Slurm
  // jobs, so worker/node-shape.ts reads Slurm's variables itself.
  gpuRequest: /(gpus?|gres|tres-per)\b|(^|\s)-G/i,

  avoidNodes,

  isOnlyForWorkers: ({ option }) => ONLY_FOR_WORKERS.test(option),
  rerunsJobs: true,
  requeue: {
    count: "${SLURM_RESTART_COUNT:-0}",
    command: 'scontrol requeue "$SLURM_JOB_ID"',
    // Where PreemptMode is CANCEL, Slurm does not requeue a preempted job, whatever the job asked for.
    isPreempted: `[ "$(${PREEMPTED_AT})" -ge "$BATCHPOOL_JOB_START" ] 2>/dev/null`,
  },
  walltimeLimit: {
    refusal: /PartitionTimeLimit|PartitionConfig|time limit is invalid/,
    lookUpSeconds: async (header) => (await loadLimits()).longestWalltimeSeconds(header),
  },

  takesAnyJobName: true,
  overlayRequest,
  preflight: async (jobs) => (await import("../../../slurm-toolkit/preflight.js")).preflight(jobs),
  outcomeInLog,
  findLog,

  checkLimits: async (script, submitArgs) => (await loadLimits()).checkPartitionLimits(script, submitArgs),
} satisfies BuiltInSystem;

/** Both `gpus` and `gres` can ask for GPUs. A job that does so in either replaces its stage's GPUs in both. */
function overlayRequest(stage: Partial<JobRequest>, job: Partial<JobRequest>): Partial<JobRequest> {
  const jobNamesGpus = job.gpus !== undefined || readGpus(job.gres ?? "").size > 0;
  if (!jobNamesGpus) return { ...stage, ...job };
  return { ...stage, gpus: undefined, gres: withoutGpus(stage.gres).join() || undefined, ...job };
}

/** A later `--exclude` replaces an earlier one, so this one repeats the user's. */
function avoidNodes(nodes: readonly string[], header: readonly DirectiveSetting[]): string[] {
  const excluded = valueOf(header, "exclude") ?? process.env.SBATCH_EXCLUDE;
  // A value with a slash names a file of nodes, to which none can be added.
  if (excluded?.includes("/")) return [];
  return [`--exclude=${quoteWord([excluded, ...nodes].filter(Boolean).join(), "exclude")}`];
}

function outcomeInLog(log: string): JobOutcome | undefined {
  const match = STOPPED_BY_SLURM.exec(log);
  if (!match) return undefined;
  const cause = match[1]?.trim();
  if (!cause) return { result: "cancelled", state: "CANCELLED" };
  if (cause === "DUE TO TIME LIMIT") return { result: "timeout", state: "TIMEOUT" };
  return { result: "lost", state: "FAILED", reason: `Slurm stopped it ${cause.toLowerCase()}.` };
}
