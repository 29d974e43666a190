import * as v from "valibot";
import { text } from "../../../common/options.js";
import type { BuiltInSystem } from "../../description.js";
import { splitFlags, withoutParts } from "../../flags.js";
import { EVERY_BATCH_JOB, PROJECT_OPTION, RESOURCE_SPEC_OPTION } from "../../options/table.js";
import type { DirectiveSetting } from "../../system.js";
import { SGE_PROGRAMS, SgeAdapter } from "./adapter.js";
import { SGE_FLAG_RULES, SGE_TITLE } from "./syntax.js";

export interface SgeJobOptions {
  /** Grid Engine: the parallel environment that grants `cores` on one host. By default `"smp"`; see `qconf -spl`. */
  parallelEnvironment?: string;
  /** Grid Engine: the project to charge. */
  project?: string;
  /** Grid Engine: more `-l` requests, such as `"h_rss=4G,gpu=1"`. One for memory replaces that of `memory`. */
  resourceSpec?: string;
}

/** The `-l` requests for memory, GPUs, time and whole nodes. Sites make up their own names, such as `m_mem_free`. */
const SIZE_RESOURCE = /^\w*(mem|rss|data|gpu|cuda)|^(ram|excl)|^(virtual_free|[mv]f|slots|[hsd]_rt|[hs]_cpu)\b/i;

export const SGE = {
  title: SGE_TITLE,
  createAdapter: (settings, cleanEnvironment) => new SgeAdapter(settings, cleanEnvironment),
  programs: SGE_PROGRAMS,
  detectedBy: "qconf",
  jobVariables: {
    // Outside an array it is set too, to "undefined". JOB_ID is a name that other programs use as well.
    marker: "SGE_TASK_ID",
    describesJob: (name) => /^(SGE_(TASK|HGR)_|PE_HOSTFILE$|NSLOTS$)/.test(name),
  },
  dask: {
    section: "sge",
    walltimeUnit: "seconds",
    resourceFlag: "-l",
    directives: {
      "-N ": "-N",
      "-q ": "-q",
      "-P ": "-P",
      "-l h_rt=": "-l h_rt",
      "-e ": "-e",
      "-o ": "-o",
      "-cwd": "-cwd",
      "-j y": "-j",
    },
  },
  options: {
    parallelEnvironment: {
      schema: v.optional(text),
      appliesTo: EVERY_BATCH_JOB,
      requestField: "parallelEnvironment",
      masterInherits: true,
      flag: { kind: "text", value: "name", help: "where the cores come from (default: smp)" },
    },
    project: PROJECT_OPTION,
    resourceSpec: { ...RESOURCE_SPEC_OPTION, masterInherits: withoutSize },
  },

  granted: () => ({ cores: "${NSLOTS-}" }),

  rerunsJobs: true,
  isOnlyForWorkers,
  splitDirective: (directive) => splitFlags(directive, SGE_FLAG_RULES),
} satisfies BuiltInSystem;

function isOnlyForWorkers({ option, value = "" }: DirectiveSetting): boolean {
  if (option.startsWith("l ")) return SIZE_RESOURCE.test(value);
  return option === "pe" || option === "binding";
}

function withoutSize(resourceSpec: string): string | undefined {
  return withoutParts(resourceSpec, SIZE_RESOURCE);
}
