// Looks up the limits of Slurm's partitions, for master jobs and for the doctor.
import { checkRequest, type RequestProblem } from "../../../slurm-toolkit/check.js";
import { parseJobScript } from "../../../slurm-toolkit/parse.js";
import { listPartitions } from "../../../slurm-toolkit/partitions.js";
import { quoteWord } from "../../../slurm-toolkit/words.js";
import type { LimitProblem, LimitsReport } from "../../description.js";
import { valueOf } from "../../header.js";
import type { DirectiveSetting } from "../../system.js";

/** Any other kind of problem is mended by choosing another partition. */
const CAUSES: Partial<Record<RequestProblem["kind"], LimitProblem["cause"]>> = {
  time: "walltimeSeconds",
  nodes: "nodes",
  cpus: "cores",
  memory: "memoryBytes",
  gpus: "gpus",
  exclusive: "directive",
  option: "directive",
};

/** The highest time limit among the partitions that a job with this header may run in. */
export async function longestWalltimeSeconds(header: readonly DirectiveSetting[]): Promise<number | undefined> {
  const names = (valueOf(header, "partition") ?? process.env.SBATCH_PARTITION)?.split(",");
  const partitions = await listPartitions({ clusters: valueOf(header, "clusters")?.split(",") });
  const targets = partitions.filter(({ name, isDefault }) => names?.includes(name) ?? isDefault);
  if (targets.length === 0) return undefined;
  return Math.max(...targets.map(({ timeLimitSeconds }) => timeLimitSeconds ?? Infinity));
}

export async function checkPartitionLimits(script: string, submitArgs: readonly string[]): Promise<LimitsReport> {
  const [shebang, ...lines] = script.split("\n");
  const directives = lines.filter((line) => line.startsWith("#SBATCH"));
  // sbatch's arguments beat the script, as a last directive does.
  directives.push(`#SBATCH ${submitArgs.map((word) => quoteWord(word, "submitArgs")).join(" ")}`);
  const { request } = parseJobScript([shebang, ...directives, ""].join("\n"));

  const [problems, partitions] = await Promise.all([checkRequest(request), listPartitions()]);
  const target = request.partitions?.join() ?? partitions.find(({ isDefault }) => isDefault)?.name;
  return {
    target: target ? `partition ${target}` : "a partition",
    queues: [...new Set(partitions.map(({ name }) => name))],
    problems: problems.map(({ kind, message, fits }) => ({ message, cause: CAUSES[kind] ?? "queue", fits })),
  };
}
