import { cleanEnvironment } from "../../command.js";
import type { DirectiveSetting } from "../../system.js";
import { excludedBy } from "./sbatch-options.js";

/** For commands whose output we read. A user's own defaults could hide jobs or change the format. */
export function slurmEnvironment(): NodeJS.ProcessEnv {
  return { ...cleanEnvironment((name) => /^S(QUEUE|ACCT|INFO|CANCEL)_/.test(name)), SLURM_TIME_FORMAT: "%s" };
}

const OPTION_OF_VARIABLE: Record<string, string | undefined> = {
  SBATCH_ARRAY_INX: "array",
  SBATCH_MEM_PER_NODE: "mem",
  SBATCH_TIMELIMIT: "time",
};

/** For sbatch. `SBATCH_*` variables would beat the script, so they stay only as defaults for what it leaves open. */
export function sbatchEnvironment(header: readonly DirectiveSetting[]): NodeJS.ProcessEnv {
  const decided = new Set(["array", "wait", ...header.flatMap(({ option }) => [option, ...excludedBy(option)])]);
  return cleanEnvironment((name) => {
    const option = OPTION_OF_VARIABLE[name] ?? /^SBATCH_(.+)/.exec(name)?.[1]?.toLowerCase().replaceAll("_", "-");
    return option !== undefined && decided.has(option);
  });
}
