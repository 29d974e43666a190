import { cleanEnvironment } from "../../environment.js";
import type { DirectiveSetting } from "../../system.js";
import { excludedBy } from "../../../slurm-toolkit/sbatch-options.js";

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
