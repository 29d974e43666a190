import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { Cluster } from "./cluster.js";
import type { ClusterDefinition } from "./definition.js";
import { ProcessBackend, processLogPath, type ProcessPool } from "./backends/local/process-backend.js";
import type { BackendHost } from "./backends/backend.js";
import { LOOPBACK } from "./network.js";
import {
  inheritOptions,
  newSubdirectory,
  parseWorkerOptions,
  SHARED_OPTIONS,
  WORKER_OPTIONS,
  type SharedOptions,
  type WorkerOptions,
  type WorkerSettings,
} from "./options.js";
import { workerFlags, workerProgram } from "./worker-command.js";

export interface LocalClusterOptions extends WorkerOptions, SharedOptions {}

/** Workers on this machine, reached over loopback. Unless told otherwise, it starts one with all of the cores. */
export class LocalCluster extends Cluster<WorkerOptions> {
  constructor(options: LocalClusterOptions = {}) {
    super(defineLocalCluster(options));
  }
}

export function defineLocalCluster(options: LocalClusterOptions): ClusterDefinition {
  const settings = parseWorkerOptions({ ...WORKER_OPTIONS, ...SHARED_OPTIONS }, options);
  const settingsOf = (own: object): WorkerSettings =>
    parseWorkerOptions(WORKER_OPTIONS, inheritOptions(WORKER_OPTIONS, options, own));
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
  const logDirectory = settings.logDirectory && resolve(settings.logDirectory);
  const cores = settings.cores ?? Math.max(availableParallelism(), processes ?? 1);
  return {
    config: {
      name,
      worker: { cores, processes: processes ?? cores, memoryBytes: memory, gpus, resources },
      nodes: 1,
      walltimeMs: walltime ? walltime * 1000 : Infinity,
      maxPendingJobs: settings.maxPendingJobs ?? Infinity,
      jobArray: false,
      graceMs: 1000,
    },
    maximumJobs: Math.max(1, Math.floor(availableParallelism() / cores)),
    command: [
      ...workerProgram(settings),
      connectionFile,
      ...workerFlags(name, { ...settings, cores, gpus }),
      ...(localDirectory ? ["--local-directory", expandVariables(localDirectory)] : []),
      "--parent-pipe",
    ],
    logPath: (id) => processLogPath(directory, logDirectory, id),
  };
}

/** Replaces `$NAME`, `${NAME}` and `${NAME:-default}`, as a job's shell would. */
function expandVariables(text: string): string {
  const lookUp = (_: string, bare?: string, braced?: string, fallback = ""): string =>
    process.env[(bare ?? braced)!] || expandVariables(fallback);
  return text.replaceAll(/\$([a-z_]\w*)|\$\{([a-z_]\w*)(?::-([^}]*))?\}/gi, lookUp);
}
