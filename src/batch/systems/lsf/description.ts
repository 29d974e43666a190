import * as v from "valibot";
import { walltime } from "../../../common/options.js";
import type { BuiltInSystem } from "../../description.js";
import { splitFlags } from "../../flags.js";
import { COMMON_OPTIONS, PROJECT_OPTION, RESOURCE_SPEC_OPTION } from "../../options/table.js";
import type { DirectiveSetting } from "../../system.js";
import { LSF_PROGRAMS, LsfAdapter } from "./adapter.js";
import { LSF_TITLE } from "./syntax.js";

export interface LsfJobOptions {
  /** LSF: for `-P`. Without it `account` is the project; with it `account` is the user group, for `-G`. */
  project?: string;
  /** LSF: one more `-R` requirement, such as `"select[avx2] rusage[tmp=10GB]"`. */
  resourceSpec?: string;
}

/** The flags for slots, nodes, whole nodes, GPUs, memory, swap and time. */
const SIZE_FLAGS = ["n", "nnodes", "x", "gpu", "M", "v", "W", "We", "c"];
/** The sections of a `-R` requirement that reserve or place resources, or that select hosts by their size. */
const SIZE_SECTION = /^(rusage|span|affinity)\b|^select\[.*(mem|gpu|ncpus)/i;

const unambiguousWalltime = v.custom<string>(
  (value) => !/^\s*\d+:\d+\s*$/.test(String(value)),
  'That is hours and minutes to LSF, but minutes and seconds elsewhere. Write "01:30:00" or "90m".',
);

export const LSF = {
  title: LSF_TITLE,
  createAdapter: (settings, cleanEnvironment) => new LsfAdapter(settings, cleanEnvironment),
  programs: LSF_PROGRAMS,
  detectedBy: "bsub",
  jobVariables: {
    marker: "LSB_JOBID",
    describesJob: (name) => /^LSB_(JOB(ID|INDEX)|DJOB_|(MCPU_)?HOSTS)/.test(name),
  },
  dask: {
    section: "lsf",
    walltimeUnit: "minutes",
    hasHoursAndMinutes: true,
    directives: {
      "-J ": "-J",
      "-e ": "-e",
      "-o ": "-o",
      "-q ": "-q",
      "-P ": "-P",
      "-n ": "-n",
      '-R "span[hosts=1]"': "-R span",
      "-M ": "-M -R rusage",
      "-W ": "-W",
    },
  },
  options: {
    project: PROJECT_OPTION,
    resourceSpec: { ...RESOURCE_SPEC_OPTION, masterInherits: withoutSize },
    walltime: { ...COMMON_OPTIONS.walltime, schema: v.optional(v.pipe(unambiguousWalltime, walltime("walltime"))) },
  },

  // The variable lists each host and its slots, as in "n1 4 n2 4". LSB_DJOB_NUMPROC is the sum over all hosts.
  granted: () => ({ cores: `$(echo "\${LSB_MCPU_HOSTS-}" | awk '{ print $2 }')` }),

  rerunsJobs: true,
  isOnlyForWorkers,
  splitDirective: (directive) => splitFlags(directive, { parts: { R: splitRequirement } }),
} satisfies BuiltInSystem;

function isOnlyForWorkers({ option, value = "" }: DirectiveSetting): boolean {
  return option.startsWith("R ") ? SIZE_SECTION.test(value) : SIZE_FLAGS.includes(option);
}

function withoutSize(resourceSpec: string): string | undefined {
  const sections = splitRequirement(resourceSpec);
  const others = sections.filter((section) => !SIZE_SECTION.test(section));
  if (others.length === sections.length) return resourceSpec;
  return others.join(" ") || undefined;
}

/** Splits a `-R` requirement before each of its sections. What comes before the first is a `select` without its name. */
function splitRequirement(requirement: string): string[] {
  return requirement.trim().split(/\s+(?=\w+\[)/);
}
