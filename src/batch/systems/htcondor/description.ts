import { basename } from "node:path";
import * as v from "valibot";
import { invalidOption } from "../../../common/errors.js";
import { flag, size, texts } from "../../../common/options.js";
import { absolutePath, userPath } from "../../../common/paths.js";
import type { BuiltInSystem, FileTransfer } from "../../description.js";
import { asLines, asSize, asText } from "../../options/dask.js";
import { COMMON_OPTIONS, EVERY_BATCH_JOB } from "../../options/table.js";
import { HTCONDOR_PROGRAMS, HTCondorAdapter } from "./adapter.js";
import { HTCONDOR_TITLE } from "./syntax.js";

export interface HTCondorJobOptions {
  /** HTCondor: scratch space, such as `"2GB"`. */
  disk?: string;
}

export interface HTCondorTransferOptions {
  /** For nodes that cannot see `directory`: HTCondor copies the connection file to each job. */
  fileTransfer?: boolean;
  /** Other files and directories to copy there. It implies `fileTransfer`. */
  transferFiles?: readonly string[];
}

/** The keys that size a job or name its logs, as `parse` spells them: in lower case, and without underscores. */
const ONLY_FOR_WORKERS = /^(my\.)?(request|requiregpus|gpus|allowed(job|execute)duration)|^(output|error)/;

const paths: v.GenericSchema<readonly string[], string[]> = v.array(userPath, "Use an array of paths.");

const directivesAsPairs = v.pipe(
  v.record(v.string(), v.union([v.string(), v.number(), v.boolean()])),
  v.transform((pairs) => Object.entries(pairs).map(([key, value]) => `${key} = ${value}`)),
);

export const HTCONDOR = {
  title: HTCONDOR_TITLE,
  createAdapter: (settings, cleanEnvironment) => new HTCondorAdapter(settings, cleanEnvironment),
  programs: HTCONDOR_PROGRAMS,
  detectedBy: "condor_submit",
  alwaysRerunsJobs: true,
  jobVariables: {
    marker: "_CONDOR_JOB_AD",
    describesJob: (name) => /^_CONDOR_(ANCESTOR|CHIRP|JOB|MACHINE|SCRATCH|SLOT)/.test(name),
  },
  dask: { section: "htcondor", walltimeUnit: "seconds" },
  options: {
    disk: {
      schema: v.optional(size("disk")),
      appliesTo: EVERY_BATCH_JOB,
      requestField: "diskBytes",
      flag: { kind: "text", value: "size", help: "scratch space" },
      dask: { disk: asSize },
    },
    fileTransfer: {
      schema: v.optional(flag),
      appliesTo: ["batch", "pool"],
      flag: { kind: "switch", help: "for nodes that cannot see --directory" },
    },
    transferFiles: {
      schema: v.optional(paths),
      appliesTo: ["batch", "pool"],
      flag: { kind: "list", value: "path", help: "a file or directory to copy to each job" },
    },
    jobExtraDirectives: {
      ...COMMON_OPTIONS.jobExtraDirectives,
      schema: v.optional(
        v.union([texts, directivesAsPairs], 'Use an array of "key = value", or an object of keys and values.'),
      ),
      dask: { "job-extra": asPairsOrLines, "job-extra-directives": asPairsOrLines },
    },
    shebang: { ...COMMON_OPTIONS.shebang, dask: { shebang: asShellShebang } },
  },

  granted: () => ({
    cores: slotAttribute("Cpus"),
    memoryMiB: slotAttribute("Memory"),
    // A slot without GPUs may lack the attribute, and still have a CUDA_VISIBLE_DEVICES that names no real device.
    gpus: `$((${slotAttribute("GPUs")} + 0))`,
  }),
  planTransfer,

  isOnlyForWorkers: ({ option }) => ONLY_FOR_WORKERS.test(option),
} satisfies BuiltInSystem;

/** Shell text for a count in the ClassAd of the job's slot, which HTCondor saves in a file. */
function slotAttribute(name: string): string {
  return `$(sed -n 's/^${name} = //p' "\${_CONDOR_MACHINE_AD:-/dev/null}")`;
}

function planTransfer(
  settings: HTCondorTransferOptions & { jobExtraDirectives?: string[] },
  connectionFile: string,
): FileTransfer | undefined {
  const { fileTransfer, transferFiles, jobExtraDirectives = [] } = settings;
  const isAskedByDirective = jobExtraDirectives.some((line) => /^\s*should_?transfer_?files\s*=\s*yes\s*$/i.test(line));
  const transfers = fileTransfer ?? (transferFiles !== undefined || isAskedByDirective);
  if (!transfers) return undefined;

  const usersList = jobExtraDirectives.find((line) => /^\s*transfer_?input_?files\s*=/i.test(line));
  if (usersList) {
    throw invalidOption("jobExtraDirectives", usersList, "It would drop the connection file. Use `transferFiles`.");
  }
  return {
    files: [connectionFile, ...(transferFiles ?? []).map((path) => absolutePath(path))],
    connectionFile: { shell: `"$_CONDOR_SCRATCH_DIR/${basename(connectionFile)}"` },
  };
}

function asPairsOrLines(value: unknown): unknown {
  return typeof value === "object" && !Array.isArray(value) ? value : asLines(value);
}

/** Dask's scripts for HTCondor are submit descriptions, so its default shebang names condor_submit. Ours are shell. */
function asShellShebang(value: unknown): unknown {
  return asText(value).includes("condor_submit") ? undefined : value;
}
