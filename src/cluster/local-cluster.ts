import { availableParallelism } from "node:os";
import type { LocalClusterOptions, WorkerOptions } from "../batch/options/interfaces.js";
import { rowsFor } from "../batch/options/row.js";
import { COMMON_OPTIONS } from "../batch/options/table.js";
import { absolutePath } from "../common/paths.js";
import type { BackendHost } from "./backends/backend.js";
import { ProcessBackend, processLogPath, type ProcessPool } from "./backends/local/process-backend.js";
import { Cluster } from "./cluster.js";
import type { ClusterDefinition } from "./definition.js";
import { LOOPBACK } from "./network.js";
import { newSubdirectory, parseClusterOptions, parsePoolOptions, type WorkerSettings } from "./options.js";
import { withLocalDirectory, workerFlags, workerProgram } from "./worker-command.js";

const LOCAL_OPTIONS = rowsFor(COMMON_OPTIONS, "local");

/** Workers on this machine, reached over loopback. Unless told otherwise, it starts one with all of the cores. */
export class LocalCluster extends Cluster<WorkerOptions> {
  constructor(options: LocalClusterOptions = {}) {
    super(defineLocalCluster(options));
  }
}

export function defineLocalCluster(options: LocalClusterOptions): ClusterDefinition {
  const settings = parseClusterOptions(LOCAL_OPTIONS, options);
  const settingsOf = (poolOptions: object): WorkerSettings => parsePoolOptions(LOCAL_OPTIONS, options, poolOptions);
  return {
    settings,
    directory: newSubdirectory(settings.directory),
    tagPrefix: "local-",
    chooseNetwork: () => LOOPBACK,
    createBackend: (host) => new ProcessBackend(host, (name, own) => localPool(host, name, settingsOf(own))),
    defaultJobs: 1,
  };
}

function localPool({ directory, connectionFile }: BackendHost, name: string, settings: WorkerSettings): ProcessPool {
  const { processes, memory = Infinity, gpus = 0, resources = {}, walltime, localDirectory } = settings;
  const logDirectory = settings.logDirectory && absolutePath(settings.logDirectory);
  const cores = settings.cores ?? Math.max(availableParallelism(), processes ?? 1);
  const flags = [...workerFlags(name, { ...settings, cores, gpus }), "--parent-pipe"];
  return {
    config: {
      name,
      worker: { cores, processes: processes ?? cores, memoryBytes: memory, gpus, resources },
      nodes: 1,
      whyNoSpan: "A LocalCluster has only this machine.",
      walltimeMs: walltime ? walltime * 1000 : Infinity,
      maxPendingJobs: settings.maxPendingJobs ?? Infinity,
      jobArray: false,
      graceMs: 1000,
    },
    maximumJobs: Math.max(1, Math.floor(availableParallelism() / cores)),
    command: withLocalDirectory([...workerProgram(settings), connectionFile, ...flags], localDirectory),
    // In a Slurm job, the worker would otherwise take that job for its own.
    nextLaunch: () => ({ env: { ...process.env, BATCHPOOL_JOB_IS_LOCAL: "1" } }),
    logPath: (id) => processLogPath(directory, logDirectory, id),
  };
}
