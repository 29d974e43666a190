import { overlayOptions, type OptionRow, type OptionTable } from "../../../batch/options/row.js";
import { COMMON_OPTIONS } from "../../../batch/options/table.js";
import { ALL_OPTIONS, BUILT_IN_SYSTEMS, optionsOfSystem } from "../../../batch/registry.js";
import { absolutePath } from "../../../common/paths.js";
import type { Flags } from "../../cluster-flags.js";
import { MASTER_JOB_FLAGS } from "../background/flags.js";

/** A rerun starts in its run's directory, and these mean a place as seen from where the user is now. */
const PATH_FLAGS = ["checkpoint", "config", "logDirectory", "masterLogDirectory"];

const OPTIONS: OptionTable = ALL_OPTIONS;

/** The rows of the option table by the names of their flags, with those of the master job's flags. */
const ROWS_BY_FLAG: OptionTable = Object.fromEntries(
  Object.entries(OPTIONS).flatMap(([option, row]): [string, OptionRow][] => {
    const masterFlag = MASTER_JOB_FLAGS[option]?.name;
    const displaces = row.displaces?.flatMap((other) => MASTER_JOB_FLAGS[other]?.name ?? []);
    return masterFlag
      ? [
          [flagName(option), row],
          [masterFlag, { ...row, displaces }],
        ]
      : [[flagName(option), row]];
  }),
);

/** The `given` flags, over those of the run. With another `--system`, the run's flags that it does not take are dropped. */
export function flagsOfRerun(stored: Flags, given: Flags): Flags {
  const refused = typeof given.system === "string" ? flagsRefusedBy(given.system) : [];
  // `--reuse` has accepted the changes that were known then, and must not hide a later one.
  const inherited = Object.entries(stored).filter(([name]) => name !== "reuse" && !refused.includes(name));
  const flags = overlayOptions(ROWS_BY_FLAG, Object.fromEntries(inherited), given);
  if (given.unordered && !given.keepOrder) delete flags.keepOrder;
  if (given.keepOrder && !given.unordered) delete flags.unordered;
  for (const name of PATH_FLAGS) {
    if (typeof given[name] === "string") flags[name] = absolutePath(given[name]);
  }
  return flags;
}

function flagsRefusedBy(system: string): string[] {
  const description = BUILT_IN_SYSTEMS.get(system);
  const table: OptionTable = description ? optionsOfSystem(description) : COMMON_OPTIONS;
  const scope = description ? "batch" : system;
  const isTaken = (option: string): boolean => table[option]?.appliesTo.some((other) => other === scope) ?? false;
  const refused = Object.keys(OPTIONS).filter((option) => !isTaken(option));
  // dask-jobqueue's files describe only batch systems.
  return [...refused.map(flagName), ...(description ? [] : ["config"])];
}

function flagName(option: string): string {
  return OPTIONS[option]?.flag?.name ?? option;
}
