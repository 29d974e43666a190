// PBS Pro and OpenPBS, Torque, and Torque behind Moab's commands. They share their directives and their variables.
import * as v from "valibot";
import type { BuiltInSystem, SystemDescription } from "../../description.js";
import { splitFlags, withoutParts } from "../../flags.js";
import { RESOURCE_SPEC_OPTION } from "../../options/table.js";
import type { DirectiveSetting } from "../../system.js";
import { PBS_PROGRAMS, PbsAdapter } from "./adapter.js";
import { MOAB_PROGRAMS, MoabAdapter } from "./moab-adapter.js";
import { outcomeInLog } from "./outcomes.js";
import { PBS_FLAG_RULES, PBS_TITLES } from "./syntax.js";

export interface PbsJobOptions {
  /** PBS: more `-l` requests. Each replaces the generated one of its name; `select=` or `nodes=` replaces all but the time. */
  resourceSpec?: string;
}

export interface PbsVariantOptions {
  /** By default `"pbs"`, for PBS Pro and OpenPBS. `"moab"` is Torque with Moab's commands. */
  variant?: "pbs" | "torque" | "moab";
}

/** The `-l` requests for nodes, CPUs, memory, GPUs and time. */
const SIZE_RESOURCE =
  /^(select|nodes|ncpus|(mpi)?procs|ompthreads|place|naccesspolicy|walltime|p?cput)\b|^\w*(mem|rss|data|gpu|cuda)/i;

/** The node file has a line for each MPI process, and starts with the node that runs the script. */
const PROCESSES_ON_NODE = `$(awk 'NR == 1 { h = $0 } $0 == h { n++ } END { print n ? n : 1 }' "\${PBS_NODEFILE:-/dev/null}" || echo 1)`;

export const PBS = {
  title: PBS_TITLES.pbs,
  createAdapter: (settings, cleanEnvironment) => new PbsAdapter("pbs", settings, cleanEnvironment),
  programs: PBS_PROGRAMS,
  detectedBy: "qsub",
  jobVariables: {
    marker: "PBS_JOBID",
    describesJob: (name) => /^PBS_(JOB|ARRAY|NODE|TASKNUM|GPUFILE|NUM_PPN)/.test(name),
  },
  dask: {
    section: "pbs",
    walltimeUnit: "seconds",
    resourceFlag: "-l",
    accountVariable: "PBS_ACCOUNT",
    directives: {
      "-N ": "-N",
      "-q ": "-q",
      "-A ": "-A",
      "-l select=1:ncpus=:mem=": "-l select,nodes,mem",
      "-l walltime=": "-l walltime",
      "-e ": "-e",
      "-o ": "-o",
    },
  },
  options: {
    variant: {
      schema: v.optional(v.picklist(["pbs", "torque", "moab"], 'Use "pbs", "torque" or "moab".')),
      appliesTo: ["batch"],
    },
    resourceSpec: { ...RESOURCE_SPEC_OPTION, masterInherits: withoutSize },
  },
  chooseVariant,
  systemLogName: (id) => `${id}.OU`,

  // NCPUS is the CPUs of one MPI process, and by default a chunk has one. A launcher may start a worker for each.
  granted: ({ hasLauncher }) => ({ cores: hasLauncher ? "${NCPUS-}" : `$((\${NCPUS:-1} * ${PROCESSES_ON_NODE}))` }),

  rerunsJobs: true,
  isOnlyForWorkers,
  splitDirective: (directive) => splitFlags(directive, PBS_FLAG_RULES),

  outcomeInLog,
} satisfies BuiltInSystem;

export const TORQUE = {
  ...PBS,
  title: PBS_TITLES.torque,
  createAdapter: (settings, cleanEnvironment) => new PbsAdapter("torque", settings, cleanEnvironment),
  detectedBy: undefined, // its programs have the same names as those of PBS
  systemLogName: undefined, // it names that file after the job's name, with the tag
  granted: () => ({ cores: "${PBS_NUM_PPN-}" }),
} satisfies BuiltInSystem;

export const MOAB = {
  ...TORQUE,
  title: PBS_TITLES.moab,
  createAdapter: (settings, cleanEnvironment) => new MoabAdapter(settings, cleanEnvironment),
  programs: MOAB_PROGRAMS,
  dask: { ...PBS.dask, section: "moab" },
} satisfies BuiltInSystem;

function chooseVariant({ variant }: PbsVariantOptions): SystemDescription | undefined {
  return variant && { pbs: PBS, torque: TORQUE, moab: MOAB }[variant];
}

function isOnlyForWorkers({ option, value = "" }: DirectiveSetting): boolean {
  // To Torque, -n asks for whole nodes.
  return option.startsWith("l ") ? SIZE_RESOURCE.test(value) : option === "n";
}

function withoutSize(resourceSpec: string): string | undefined {
  return withoutParts(resourceSpec, SIZE_RESOURCE);
}
