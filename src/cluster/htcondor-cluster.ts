import { basename, resolve } from "node:path";
import * as v from "valibot";
import { createBatchSystem } from "../batch/registry.js";
import { invalidOption } from "../common/errors.js";
import { flag, size, texts } from "../common/options.js";
import { BatchCluster } from "./batch-cluster.js";
import type { SystemDescriptor } from "./backends/batch/system-descriptor.js";
import type { BatchClusterOptions } from "./backends/batch/options.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

interface OwnOptions {
  /** Scratch space, such as `"2GB"`. */
  disk?: string;
  /** For nodes that cannot see `directory`: HTCondor copies the connection file to each job. */
  fileTransfer?: boolean;
  /** Other files and directories to copy there. It implies `fileTransfer`. */
  transferFiles?: readonly string[];
}

export interface HTCondorClusterOptions extends Omit<BatchClusterOptions, "jobExtraDirectives">, OwnOptions {
  /** Lines of a submit description, or their keys and values. */
  jobExtraDirectives?: readonly string[] | Readonly<Record<string, string | number | boolean>>;
}

type Settings = Omit<OwnOptions, "disk"> & { disk?: number; jobExtraDirectives?: string[] };

const directives = v.union(
  [
    texts,
    v.pipe(
      v.record(v.string(), v.union([v.string(), v.number(), v.boolean()])),
      v.transform((pairs) => Object.entries(pairs).map(([key, value]) => `${key} = ${value}`)),
    ),
  ],
  'Use an array of "key = value", or an object of keys and values.',
);

export const HTCONDOR: SystemDescriptor = {
  createSystem: (settings) => createBatchSystem("htcondor", settings),
  poolOptions: {
    disk: v.optional(size("disk")),
    fileTransfer: v.optional(flag),
    transferFiles: v.optional(texts),
    jobExtraDirectives: v.optional(directives),
  },
  request: (settings: Settings, connectionFile) => ({
    diskBytes: settings.disk,
    transferFiles: connectionFile && transfers(settings) ? [connectionFile, ...otherFiles(settings)] : undefined,
  }),
  connectionFileInJob: (settings: Settings, path) =>
    transfers(settings) ? { shell: `"$_CONDOR_SCRATCH_DIR/${basename(path)}"` } : path,
};

function transfers({ fileTransfer, transferFiles, jobExtraDirectives = [] }: Settings): boolean {
  const isAsked = jobExtraDirectives.some((line) => /^\s*should_?transfer_?files\s*=\s*yes\s*$/i.test(line));
  return fileTransfer ?? (transferFiles !== undefined || isAsked);
}

function otherFiles(settings: Settings): string[] {
  const own = settings.jobExtraDirectives?.find((line) => /^\s*transfer_?input_?files\s*=/i.test(line));
  if (own) throw invalidOption("jobExtraDirectives", own, "It would drop the connection file. Use `transferFiles`.");
  return (settings.transferFiles ?? []).map((path) => resolve(path));
}

/** Workers in HTCondor jobs. */
export class HTCondorCluster extends BatchCluster<OwnOptions> {
  constructor(options: HTCondorClusterOptions = {}) {
    super(HTCONDOR, options as BatchClusterOptions);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: HTCondorClusterOptions & ConfigOverrides = {}): HTCondorCluster {
    return fromConfig("htcondor", path, overrides, (options) => new HTCondorCluster(options));
  }
}
