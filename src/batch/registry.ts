// The batch systems that users can choose by name, and what is derived from all of them together.
import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { parseOptions, texts } from "../common/options.js";
import type { BuiltInSystem, SystemDescription } from "./description.js";
import { environmentOutsideJob } from "./environment.js";
import type { OptionTable } from "./options/row.js";
import { COMMON_OPTIONS } from "./options/table.js";
import type { BatchSystem, SystemSettings, SystemSpec } from "./system.js";
import { HTCONDOR, type HTCondorJobOptions } from "./systems/htcondor/description.js";
import { LSF, type LsfJobOptions } from "./systems/lsf/description.js";
import { MOAB, PBS, TORQUE, type PbsJobOptions } from "./systems/pbs/description.js";
import { SGE, type SgeJobOptions } from "./systems/sge/description.js";
import { SLURM } from "./systems/slurm/description.js";

/** In the order in which a machine is searched for them. Other systems have a `qsub` too, so PBS comes after them. */
const SYSTEMS = {
  slurm: SLURM,
  htcondor: HTCONDOR,
  lsf: LSF,
  sge: SGE,
  pbs: PBS,
  torque: TORQUE,
  moab: MOAB,
} satisfies Record<string, BuiltInSystem>;

/** What only some systems let a master job or a stage's job ask for. */
export type SystemJobOptions = HTCondorJobOptions & LsfJobOptions & PbsJobOptions & SgeJobOptions;

export type SystemName = keyof typeof SYSTEMS;
export const BUILT_IN_SYSTEMS: ReadonlyMap<string, BuiltInSystem> = new Map(Object.entries(SYSTEMS));
export const SYSTEM_NAMES = Object.keys(SYSTEMS) as SystemName[];
export const DEFAULT_SYSTEM = "slurm" satisfies SystemName;

export function describeSystem(name: string): BuiltInSystem {
  const description = BUILT_IN_SYSTEMS.get(name);
  if (description) return description;
  throw invalidOption("system", name, `Use one of: ${SYSTEM_NAMES.join(", ")}.`);
}

/** The options of one system: the common ones, and its own. */
export function optionsOfSystem(description: SystemDescription): typeof COMMON_OPTIONS & OptionTable {
  return { ...COMMON_OPTIONS, ...description.options };
}

type OwnOptions<System> = System extends { options: infer Table } ? Omit<Table, keyof typeof COMMON_OPTIONS> : never;
type Intersection<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;

/** The common options, and every system's own. For what is read before the system is known, or works on any. */
export const ALL_OPTIONS = mergeOptions() as typeof COMMON_OPTIONS &
  Intersection<OwnOptions<(typeof SYSTEMS)[SystemName]>>;

function mergeOptions(): OptionTable {
  const table: OptionTable = { ...COMMON_OPTIONS };
  for (const { options = {} } of BUILT_IN_SYSTEMS.values()) {
    for (const [name, row] of Object.entries(options)) table[name] ??= row;
  }
  return table;
}

/** This process's environment, less what describes the job that it may be in, whichever system that job is of. */
export function cleanEnvironment(): NodeJS.ProcessEnv {
  return environmentOutsideJob([...BUILT_IN_SYSTEMS.values()].map(({ jobVariables }) => jobVariables));
}

export function createAdapter(description: SystemDescription, settings: SystemSettings): BatchSystem {
  return description.createAdapter(settings, cleanEnvironment);
}

const SETTINGS = v.looseObject(
  {
    submitCommand: v.optional(texts),
    submitArgs: v.optional(texts),
    cancelCommand: v.optional(texts),
    commandTimeoutMs: v.optional(v.number("Use a number of milliseconds.")),
  },
  "Pass an object.",
);

/** One of the built-in adapters. */
export function createBatchSystem(name: SystemName, settings: SystemSettings = {}): BatchSystem {
  const description = describeSystem(name);
  parseOptions({ settings: SETTINGS }, { settings });
  return createAdapter(description, settings);
}

/** Makes an adapter again from its `toJSON()`, in another process. */
export async function loadSystem({ name, settings, module }: SystemSpec): Promise<BatchSystem> {
  if (module === undefined) return createBatchSystem(name as SystemName, settings);
  const { default: create } = (await import(module)) as { default?: (settings: SystemSettings) => BatchSystem };
  if (typeof create === "function") return create(settings);
  throw invalidOption("module", module, "Its default export must be a function from settings to a BatchSystem.");
}
