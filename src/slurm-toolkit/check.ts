import { closest } from "../common/options.js";
import { MiB } from "../common/units.js";
import { commandOutput } from "../host/batch-command.js";
import { checkCatalogue } from "./catalogue.js";
import { slurmEnvironment } from "./commands.js";
import { EXCLUSIVE_GROUPS, optionName } from "./sbatch-options.js";
import { componentsOf, withChanges } from "./changes.js";
import { excesses, type Excess, type PartitionLimits } from "./fit.js";
import { partitionsOf } from "./partitions.js";
import { toOptions, type ScriptRequest } from "./request.js";
import { querySinfo } from "./sinfo.js";

export interface RequestProblem {
  /** `exclusive`: options that cannot stand together. `option`: one that this site's sbatch lacks. */
  kind: "exclusive" | "option" | Excess["kind"];
  message: string;
  /** The partition that is at fault, if one is. */
  partition?: string;
  /** The partitions in which the request would fit. */
  fits: string[];
}

/** Lists the reasons why a request could never start. Without a catalogue of `partitions`, it asks Slurm for them. */
export async function checkRequest(
  request: ScriptRequest,
  partitions?: readonly PartitionLimits[],
): Promise<RequestProblem[]> {
  const components = componentsOf(request).map((component) => withChanges({}, component));
  if (partitions !== undefined) checkCatalogue(partitions);
  const catalogue = partitions ?? (await livePartitions(components));
  const problems = components.flatMap((component, index) =>
    problemsOf(component, catalogue).map((problem) =>
      components.length > 1 ? { ...problem, message: `Component ${index}: ${problem.message}` } : problem,
    ),
  );
  if (partitions) return problems;
  const optionProblems = await unknownOptions(components);
  return [...optionProblems, ...problems];
}

/** The problems of one component. */
export function problemsOf(request: ScriptRequest, catalogue: readonly PartitionLimits[]): RequestProblem[] {
  const options = toOptions(request);
  const problems = EXCLUSIVE_GROUPS.flatMap((group): RequestProblem[] => {
    const given = group.filter((name) => options.has(name)).map((name) => `--${name}`);
    const message = `${given.join(" and ")} are mutually exclusive. Keep one.`;
    return given.length > 1 ? [{ kind: "exclusive", message, fits: [] }] : [];
  });

  const fitting = catalogue.filter((partition) => excesses(request, partition).length === 0);
  const fits = [...new Set(fitting.map(({ name }) => name))];
  const advice = fits.length > 0 ? `It would fit in: ${fits.join(", ")}.` : "It fits in no partition.";
  const names = catalogue.map(({ name }) => name);
  for (const partition of request.partitions?.filter((name) => !names.includes(name)) ?? []) {
    const likely = closest(partition, names);
    const message = `There is no partition ${partition}. ${likely ? `Did you mean ${likely}? ` : ""}${advice}`;
    problems.push({ kind: "partition", message, partition, fits });
  }

  // One partition that fits is enough.
  const targets = possiblePartitions(request, catalogue);
  if (targets.some((target) => fitting.includes(target))) return problems;
  for (const target of targets) {
    for (const { kind, asked, offered } of excesses(request, target)) {
      const message = `The job asks for ${asked}, but partition ${target.name} ${offered}. ${advice}`;
      problems.push({ kind, message, partition: target.name, fits });
    }
  }
  return problems;
}

/** The partitions in which Slurm might start the job. */
function possiblePartitions(
  { partitions }: ScriptRequest,
  catalogue: readonly PartitionLimits[],
): readonly PartitionLimits[] {
  if (partitions) return catalogue.filter(({ name }) => partitions.includes(name));
  const defaults = catalogue.filter(({ isDefault }) => isDefault);
  // A site that has no default partition chooses one in its submit filter, which may be any.
  return defaults.length > 0 ? defaults : catalogue;
}

/** The partitions of the clusters that these requests would go to. */
export async function livePartitions(requests: readonly ScriptRequest[]): Promise<PartitionLimits[]> {
  const named = requests[0]?.other?.clusters;
  const clusters = typeof named === "string" ? named.split(",") : [];
  const listed = partitionsOf(await querySinfo({ clusters }));
  const missing = requests
    .flatMap(({ partitions = [] }) => partitions)
    .filter((name) => !listed.some((partition) => partition.name === name));
  const hidden = missing.length > 0 ? partitionsOf(await querySinfo({ clusters, hidden: true })) : [];
  const partitions = [...listed, ...hidden.filter(({ name }) => missing.includes(name))];
  // scontrol asks one cluster at a time.
  const clusterCount = new Set(partitions.map(({ cluster }) => cluster)).size;
  if (clusterCount > 1) return partitions;

  const maxMemory = await maxMemoryByPartition(clusters[0]);
  return partitions.map((partition) => ({
    ...partition,
    memoryBytes: Math.min(partition.memoryBytes, maxMemory.get(partition.name) ?? Infinity),
  }));
}

/** The MaxMemPerNode, in bytes, of each partition that has one. sinfo does not show that limit. */
async function maxMemoryByPartition(cluster: string | undefined): Promise<Map<string, number>> {
  const scope = cluster === undefined ? [] : [`--clusters=${cluster}`];
  const scontrol = ["scontrol", ...scope, "--all", "--oneliner", "show", "partition"];
  const settings = await commandOutput(scontrol, { env: slurmEnvironment() });
  const rows = [...settings.matchAll(/^PartitionName=(\S+) .* MaxMemPerNode=([1-9]\d*)/gm)];
  return new Map(rows.map(([, name = "", mebibytes]) => [name, Number(mebibytes) * MiB]));
}

/** An option that is not Slurm's own may come from one of the site's plugins, and sbatch's help then lists it. */
async function unknownOptions(requests: ScriptRequest[]): Promise<RequestProblem[]> {
  const names = new Set(
    requests.flatMap(({ other = {} }) => Object.keys(other)).filter((name) => !optionName(`--${name}`)),
  );
  const help = names.size > 0 ? await commandOutput(["sbatch", "--help"]) : "";
  return [...names]
    .filter((name) => !help.includes(`--${name}`))
    .map((name) => ({ kind: "option", message: `This site's sbatch has no option --${name}.`, fits: [] }));
}
