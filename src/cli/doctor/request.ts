import { checkRequest, type RequestProblem } from "../../slurm-toolkit/check.js";
import { parseJobScript } from "../../slurm-toolkit/parse.js";
import { listPartitions } from "../../slurm-toolkit/partitions.js";
import { quoteWord } from "../../slurm-toolkit/words.js";
import { createCluster } from "../../cluster/create-cluster.js";
import { codeOf, messageOf } from "../../common/errors.js";
import { failed, passed, skipped, wordsOf, type Finding, type DoctorContext } from "./finding.js";

/** The option that sets each amount, and the one that overrides it. */
const OPTIONS: Partial<Record<RequestProblem["kind"], [string, string?]>> = {
  time: ["walltime"],
  nodes: ["nodes"],
  cpus: ["cores", "jobCpu"],
  memory: ["memory", "jobMem"],
  gpus: ["gpus"],
};

/** Checks the request of a real worker's job, which the small job does not make. */
export async function checkLimits(site: DoctorContext): Promise<Finding[]> {
  if (site.system !== "slurm") return [skipped("request", "Only Slurm's limits can be looked up.")];
  const [shebang, ...lines] = createCluster(site.system, site.options).jobScript().split("\n");
  // sbatch's arguments beat the script, as a last directive does.
  const submitArgs = wordsOf(site.options.submitArgs).map((word) => quoteWord(word, "submitArgs"));
  const directives = [...lines.filter((line) => line.startsWith("#SBATCH")), `#SBATCH ${submitArgs.join(" ")}`];
  const { request } = parseJobScript([shebang, ...directives, ""].join("\n"));
  try {
    const [problems, partitions] = await Promise.all([checkRequest(request), listPartitions()]);
    const names = [...new Set(partitions.map(({ name }) => name))];
    if (problems.length > 0) return problems.map((problem) => explain(problem, site, names));
    const target = request.partitions?.join() ?? partitions.find(({ isDefault }) => isDefault)?.name;
    return [passed("request", `It is within the limits of ${target ? `partition ${target}` : "a partition"}.`)];
  } catch (error) {
    if (codeOf(error) !== "COMMAND_FAILED") throw error;
    return [skipped("request", `The partitions cannot be looked up: ${messageOf(error)}`)];
  }
}

function explain({ kind, message, fits }: RequestProblem, { options }: DoctorContext, partitions: string[]): Finding {
  if (kind === "exclusive" || kind === "option")
    return failed("request", message, "jobExtraDirectives", "must change.");
  const [option, override = ""] = OPTIONS[kind] ?? [];
  if (option === undefined) {
    return failed("request", message, "queue", `must be one of: ${(fits.length > 0 ? fits : partitions).join(", ")}.`);
  }
  const otherwise = fits.length > 0 ? `, or --queue one of: ${fits.join(", ")}` : "";
  return failed("request", message, override in options ? override : option, `must be lower${otherwise}.`);
}
