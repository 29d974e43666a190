// The command line, the environment and the watchdog with which a runner starts.
import { spawn, type ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { programPath } from "../common/package.js";
import { READ_WITHOUT_LIMIT } from "../common/shell.js";
import { narrowGpuVariables } from "../host/gpus.js";
import type { Connection } from "../protocol/connection-file.js";
import type { RunnerContext, WorkerHello } from "../protocol/messages.js";
import {
  FROM_RUNNER_DESCRIPTOR,
  JOURNAL_DESCRIPTOR,
  MARK_DESCRIPTORS,
  TO_RUNNER_DESCRIPTOR,
  WATCHDOG_DESCRIPTOR,
} from "../protocol/pipe/messages.js";
import type { WorkerResources } from "../protocol/resources.js";
import type { RunnerProfile } from "./core/events.js";
import { ownMpirunVariables } from "./mpi.js";
import { MARK_KEY } from "./output-sorter.js";

/** What is the same for all of a worker's runners. */
export interface RunnerSettings {
  resources: WorkerResources;
  memory: WorkerHello["memory"];
  /** The job's GPUs, as `visibleGpus` names them. */
  devices: string[];
  nodeOptions: string[];
  env: NodeJS.ProcessEnv;
  /** Where runners read and write large values. */
  valuesDirectory: string;
  /** The worker cannot see the cluster's directory, so `valuesDirectory` is its own. */
  cachesValues: boolean;
  /** The worker's number at the scheduler, with which the names of its files start. */
  peer: number;
  /** With only the host at which the worker has joined. */
  connection: Connection;
  /** The worker's file in the run's record. Absent if there is no record, or this node cannot see it. */
  outputFile?: string;
  /** Where a journal may be kept, best first. */
  journalDirectories: string[];
  /** The pid of the worker's canary, if it has one. */
  canary?: number;
}

// This script starts a watchdog in the background, and then becomes the runner. The watchdog waits on a pipe from the
// worker. However the worker ends, that pipe closes, and the watchdog kills the runner with all that it has started,
// even if a task is stuck in a loop. It outlives the SIGUSR1 with which a site may warn a whole job.
// The script's arguments are the path of kill-runner.js and the runner's command.
const WATCHDOG_SCRIPT = `
killer=$1
shift
(
  trap '' USR1
  ${READ_WITHOUT_LIMIT} nothing <&${WATCHDOG_DESCRIPTOR}
  NODE_OPTIONS= "$1" "$killer" $$
  kill -s KILL 0
) >/dev/null 2>&1 ${TO_RUNNER_DESCRIPTOR}>&- ${FROM_RUNNER_DESCRIPTOR}>&- ${JOURNAL_DESCRIPTOR}>&- &
exec "$@" ${WATCHDOG_DESCRIPTOR}<&- ${MARK_DESCRIPTORS.stdout}>&1 ${MARK_DESCRIPTORS.stderr}>&2
`;

/** The variables by which numerical libraries choose how many threads to start. */
const THREAD_VARIABLES = [
  "OMP_NUM_THREADS",
  "OPENBLAS_NUM_THREADS",
  "MKL_NUM_THREADS",
  "BLIS_NUM_THREADS",
  "NUMEXPR_NUM_THREADS",
  "RAYON_NUM_THREADS",
  "JULIA_NUM_THREADS",
  "VECLIB_MAXIMUM_THREADS",
];

/** Node's default number of threads for compiling and collecting garbage. More threads than cores slow a task down. */
const V8_THREADS = 4;

/** Starts a runner in a session of its own, which then holds all that its tasks start. */
export function spawnRunner(
  settings: RunnerSettings,
  context: RunnerContext,
  profile: RunnerProfile,
  journalDescriptor: number,
): ChildProcess {
  const command = [
    process.execPath,
    ...nodeFlagsFor(settings, context, profile),
    programPath("runner.cjs"),
    settings.valuesDirectory,
    String(settings.peer),
    MARK_KEY,
  ];
  return spawn("/bin/sh", ["-c", WATCHDOG_SCRIPT, "batchpool-runner", programPath("kill-runner.js"), ...command], {
    cwd: workingDirectoryFor(settings, context),
    env: environmentFor(settings, profile),
    detached: true,
    // After the standard three: to the runner, from the runner, the journal, and the watchdog's pipe.
    stdio: ["ignore", "pipe", "pipe", "pipe", "pipe", journalDescriptor, "pipe"],
  });
}

function workingDirectoryFor({ cachesValues }: RunnerSettings, { cwd }: RunnerContext): string {
  if (existsSync(cwd)) return cwd;
  // A worker that shares no file system with its clients cannot be expected to have their directories.
  if (cachesValues) return process.cwd();
  throw new Error(`this host cannot see the working directory ${cwd}`);
}

/** The limit of V8's heap in MiB, if the user has set one, in the `nodeOptions` option or in `NODE_OPTIONS`. */
export function usersHeapLimitMiB({ env, nodeOptions }: RunnerSettings): number | undefined {
  const flags = [env.NODE_OPTIONS ?? "", ...nodeOptions].join(" ");
  const last = [...flags.matchAll(/--max[-_]old[-_]space[-_]size[= ]"?(\d+)/g)].at(-1);
  return last && Number(last[1]);
}

/** Node lets a later flag override an earlier one, so the user's flags come last. */
function nodeFlagsFor({ env, nodeOptions }: RunnerSettings, context: RunnerContext, profile: RunnerProfile): string[] {
  const hasUsersHeapLimit = /--max[-_]old[-_]space[-_]size/.test(env.NODE_OPTIONS ?? "");
  const heapFlags = hasUsersHeapLimit ? [] : [`--max-old-space-size=${profile.heapMiB}`];
  return [...heapFlags, `--v8-pool-size=${Math.min(profile.cores, V8_THREADS)}`, ...context.nodeFlags, ...nodeOptions];
}

function environmentFor({ env, resources }: RunnerSettings, { cores, devices }: RunnerProfile): NodeJS.ProcessEnv {
  const runnerEnv = { ...ownMpirunVariables(env), ...env };
  const jobWideCount = jobWideThreadCount(env);
  for (const name of THREAD_VARIABLES) {
    const isSetByUser = env[name] !== undefined && env[name] !== jobWideCount;
    if (!isSetByUser) runnerEnv[name] = String(cores);
  }
  if (resources.gpus > 0) Object.assign(runnerEnv, narrowGpuVariables(env, devices));
  return runnerEnv;
}

/**
 * HTCondor and PBS set some of the `THREAD_VARIABLES` to the cores of the whole job. This is the value that they use.
 * It is read here, and not by the job script, because a `LocalCluster` inside such a job inherits those variables too.
 */
function jobWideThreadCount(env: NodeJS.ProcessEnv): string | undefined {
  if (env._CONDOR_SCRATCH_DIR) return env.CUBACORES;
  return env.PBS_JOBID ? env.NCPUS : undefined;
}
