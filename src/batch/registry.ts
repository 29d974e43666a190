import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { parseOptions, texts } from "../common/options.js";
import { HTCondor } from "./systems/htcondor/system.js";
import { Lsf } from "./systems/lsf/system.js";
import { Moab } from "./systems/pbs/moab.js";
import { Pbs } from "./systems/pbs/system.js";
import { GridEngine } from "./systems/sge/system.js";
import { Slurm } from "./systems/slurm/system.js";
import type { BatchSystem, SystemSettings, SystemSpec } from "./system.js";

export const SYSTEM_NAMES = ["slurm", "sge", "htcondor", "pbs", "torque", "moab", "lsf"] as const;
export type SystemName = (typeof SYSTEM_NAMES)[number];

const SYSTEMS: Record<SystemName, (settings: SystemSettings) => BatchSystem> = {
  slurm: (settings) => new Slurm(settings),
  sge: (settings) => new GridEngine(settings),
  htcondor: (settings) => new HTCondor(settings),
  pbs: (settings) => new Pbs("pbs", settings),
  torque: (settings) => new Pbs("torque", settings),
  moab: (settings) => new Moab(settings),
  lsf: (settings) => new Lsf(settings),
};

const SETTINGS = {
  system: v.picklist(SYSTEM_NAMES, `Use one of: ${SYSTEM_NAMES.join(", ")}.`),
  settings: v.looseObject(
    {
      ...{ submitCommand: v.optional(texts), submitArgs: v.optional(texts), cancelCommand: v.optional(texts) },
      commandTimeoutMs: v.optional(v.number("Use a number of milliseconds.")),
    },
    "Pass an object.",
  ),
};

/** One of the built-in adapters. */
export function createBatchSystem(name: SystemName, settings: SystemSettings = {}): BatchSystem {
  parseOptions(SETTINGS, { system: name, settings });
  return SYSTEMS[name](settings);
}

/** Makes an adapter again from its `toJSON()`, in another process. */
export async function loadSystem({ name, settings, module }: SystemSpec): Promise<BatchSystem> {
  if (module === undefined) return createBatchSystem(name as SystemName, settings);
  const { default: create } = (await import(module)) as { default?: (settings: SystemSettings) => BatchSystem };
  if (typeof create === "function") return create(settings);
  throw invalidOption("module", module, "Its default export must be a function from settings to a BatchSystem.");
}
