// All that the rest of batchpool knows about a batch system. Each folder of systems/ has one such description, and
// code outside that folder asks the description instead of comparing the system's name.
//
// The `BatchSystem` of system.ts is the part that sites can write themselves: the script's syntax, and the commands
// that submit, query and cancel. A description adds what only batchpool's own features need.
import type { JobVariables } from "./environment.js";
import type { DaskDialect } from "./options/dask.js";
import type { OptionTable } from "./options/row.js";
import type { BatchSystem, DirectiveSetting, JobOutcome, JobRequest, ShellWord, SystemSettings } from "./system.js";

/** Wherever a member takes `settings`, they are the cluster's or the pool's checked options. */
export interface SystemDescription {
  /** The system's name in messages, such as "Grid Engine". */
  title: string;
  /** `cleanEnvironment` gives the environment that a new job should inherit. */
  createAdapter(settings: SystemSettings, cleanEnvironment: () => NodeJS.ProcessEnv): BatchSystem;
  /** Its own options, and its replacements for rows of the common table. */
  options?: OptionTable;
  /** The description to use in place of this one, if an option chooses among related systems. */
  chooseVariant?(settings: object): SystemDescription | undefined;
  /** Set if the system writes its own messages about a job to a second file, in the directory of the job's log. */
  systemLogName?(id: string): string;
  /** Looks for the log of a job that has run, where the syntax could not foretell its path. */
  findLog?(header: readonly DirectiveSetting[], job: { id: string; node?: string }, cwd: string): string | undefined;

  // For workers' jobs.

  /** How a worker learns what its job was given. Absent for Slurm, whose variables the worker reads itself. */
  granted?: (job: { request: Partial<JobRequest>; hasLauncher: boolean }) => GrantedResources;
  /** Matches a directive or a `resourceSpec` that may ask for GPUs. By default, one that mentions them. */
  gpuRequest?: RegExp;
  /** Set if the options say that jobs cannot see the cluster's directory, so that the system copies files to them. */
  planTransfer?(settings: object, connectionFile: string): FileTransfer | undefined;

  /**
   * Directives that keep a job with this header off these nodes too. Only for a system that refuses a job for which no
   * node is left, or reports it as stuck: a fault that is not the nodes' must end in an error, and not in a wait.
   */
  avoidNodes?(nodes: readonly string[], header: readonly DirectiveSetting[]): string[];

  // For master jobs.

  /** Whether a setting sizes a job, or suits only the workers' jobs in another way. A master job does not inherit it. */
  isOnlyForWorkers?(setting: DirectiveSetting): boolean;
  /** One directive for each setting of this one, so that a master job can inherit some of them. */
  splitDirective?(directive: string): string[];
  /** Set if the system may run a job a second time, unless its request says `requeue: false`. */
  rerunsJobs?: boolean;
  /** Set if the system runs an evicted job again, whatever its request says. */
  alwaysRerunsJobs?: boolean;
  /** Set if a job can put itself back in the queue. */
  requeue?: RequeueCommands;
  /** Set if a queue's time limit can be looked up. */
  walltimeLimit?: {
    /** Matches the system's words for turning a job down, where its walltime may be the cause. */
    refusal: RegExp;
    /** The longest walltime that a job with this header may ask for. */
    lookUpSeconds(header: readonly DirectiveSetting[]): Promise<number | undefined>;
  };

  // For stages.

  /** Set if a job's name can be any text. Otherwise a stage keeps the names that it makes up to plain characters. */
  takesAnyJobName?: boolean;
  /** Set if jobs are processes on this machine. Queries then cost nothing, and waiting for room is no news. */
  runsOnThisMachine?: boolean;
  /** A job's request over its stage's, where replacing it field by field would not do. */
  overlayRequest?(stage: Partial<JobRequest>, job: Partial<JobRequest>): Partial<JobRequest>;
  /** Rejects if one of these scripts surely cannot run, before any of them is submitted. */
  preflight?(jobs: readonly { name: string; script: string }[]): Promise<void>;
  /** How a job ended, if the system wrote that into its log. */
  outcomeInLog?(log: string): JobOutcome | undefined;

  // For the doctor.

  /** Holds a job script against the site's limits. Rejects with `COMMAND_FAILED` if they cannot be looked up. */
  checkLimits?(script: string, submitArgs: readonly string[]): Promise<LimitsReport>;
}

/** A system of the registry, which users can choose by its name. */
export interface BuiltInSystem extends SystemDescription {
  programs: SystemPrograms;
  /** A program whose presence shows that this machine has the system. Absent if the system is never guessed. */
  detectedBy?: string;
  jobVariables: JobVariables;
  dask: DaskDialect;
}

/** The programs that `submitCommand` and `cancelCommand` replace. */
export interface SystemPrograms {
  submit: string;
  cancel: string;
}

/** Each is shell text, valid between double quotes, that gives an amount on the job's first node, or nothing. */
export interface GrantedResources {
  cores: string;
  /** Absent if the system does not tell a job. A worker then goes by the job's request, or else by its cgroup. */
  memoryMiB?: string;
  /** Absent if the system tells a job only by naming the devices, or not at all. */
  gpus?: string;
}

export interface FileTransfer {
  /** What to copy to each job, the connection file included. */
  files: string[];
  /** Where the worker finds its copy of the connection file. */
  connectionFile: ShellWord;
}

/** Each is shell text for the job script. */
export interface RequeueCommands {
  /** Expands to the number of times that the job has been requeued. */
  count: string;
  /** Puts the job back in the queue. */
  command: string;
  /** Succeeds if the job is being stopped because it was preempted. */
  isPreempted: string;
}

export interface LimitsReport {
  /** Where the job would be queued, such as "partition batch". */
  target: string;
  /** The names of all of the site's queues. */
  queues: string[];
  problems: LimitProblem[];
}

export interface LimitProblem {
  message: string;
  /** The field of the request that is at fault, or else one of the user's own directives. */
  cause: keyof JobRequest | "directive";
  /** The queues in which the request would fit. */
  fits: string[];
}

/** A batch system as one cluster uses it. */
export interface BatchSite {
  description: SystemDescription;
  system: BatchSystem;
  /** The driver's working directory, from which jobs are submitted. */
  cwd: string;
}
