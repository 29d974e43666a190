// Whether one component of a job could ever start in a partition.
import { formatDuration, formatSize } from "../common/units.js";
import { readGpuOption, readGpus, type GpuCounts } from "./gres.js";
import type { NodeType, Partition } from "./partitions.js";
import { readTime, type ScriptRequest } from "./request.js";

/** A partition as a catalogue gives it. What is left out is not checked. */
export type PartitionLimits = Pick<Partition, "name"> & { [Field in keyof Partition]?: Partition[Field] | null };

export interface Excess {
  kind: "partition" | "nodes" | "cpus" | "memory" | "gpus" | "time" | "combination";
  /** Completes "The job asks for ...". */
  asked: string;
  /** Completes "but partition NAME ...". */
  offered: string;
}

/** The least that each node of a job must have, and what they must have together. */
interface Needs {
  minNodes: number;
  maxNodes: number;
  tasks: number;
  cpus: number;
  memoryBytes: number;
  gpus: GpuCounts;
  totalGpus: GpuCounts;
  /** How many of the job's tasks a node can hold. */
  room(node: NodeType): number;
}

const ANY_TYPE = "*";

export function excesses(request: ScriptRequest, partition: PartitionLimits): Excess[] {
  const needs = needsOf(request);
  const types = nodeTypesOf(partition);
  const found: Excess[] = [];
  const limit = (kind: Excess["kind"], amount: number, most: number, what: string, spell: Spell = String): void => {
    if (amount > most) found.push({ kind, asked: spell(amount) + what, offered: `has at most ${spell(most)}` });
  };
  const largest = (amount: (type: NodeType) => number): number => Math.max(0, ...types.map(amount));

  const { state, timeLimitSeconds, minNodesPerJob, maxNodesPerJob } = partition;
  if (state && state !== "up") found.push({ kind: "partition", asked: "this partition", offered: `is ${state}` });
  const nodes = Math.min(maxNodesPerJob ?? Infinity, sum(types.map((type) => type.nodes)));
  limit("nodes", needs.minNodes, nodes, " nodes");
  if (request.nodes !== undefined && needs.maxNodes < (minNodesPerJob ?? 0)) {
    found.push({ kind: "nodes", asked: `${needs.maxNodes} nodes`, offered: `takes no fewer than ${minNodesPerJob}` });
  }
  limit(
    "cpus",
    needs.cpus,
    largest((type) => type.cpus),
    " CPUs on a node",
  );
  limit(
    "memory",
    needs.memoryBytes,
    largest((type) => type.memoryBytes),
    " of memory on a node",
    exactSize,
  );
  for (const [model, count] of needs.gpus) {
    limit(
      "gpus",
      count,
      largest((type) => gpusOf(type, model)),
      ` ${model ? `${model} ` : ""}GPUs on a node`,
    );
  }
  if (found.length === 0) found.push(...jointExcesses(needs, types, Math.min(needs.maxNodes, nodes), request));
  // With --time-min, Slurm shortens the job to fit.
  const shortest = request.other?.["time-min"];
  const asked = (typeof shortest === "string" && readTime(shortest)) || request.timeSeconds;
  const limitMs = (timeLimitSeconds || Infinity) * 1000;
  const spellTime = (ms: number): string => (ms === Infinity ? "unlimited" : formatDuration(ms));
  if (asked !== undefined) limit("time", asked * 1000 || Infinity, limitMs, " of time", spellTime);
  return found;
}

type Spell = (amount: number) => string;

/** Rounding could show a request and the limit that it exceeds as the same size. */
const exactSize: Spell = (bytes) => (bytes % 2 ** 30 === 0 ? formatSize(bytes) : `${Math.ceil(bytes / 2 ** 20)} MiB`);

/** Each amount is to be had on some node. But are there enough nodes that have them all? */
function jointExcesses(needs: Needs, types: NodeType[], maxNodes: number, request: ScriptRequest): Excess[] {
  const suitable = types.filter(
    (type) =>
      type.cpus >= needs.cpus &&
      type.memoryBytes >= needs.memoryBytes &&
      [...needs.gpus].every(([model, count]) => gpusOf(type, model) >= count),
  );
  const count = sum(suitable.map((type) => type.nodes));
  if (count < needs.minNodes) {
    const asked = `${needs.minNodes} of the nodes that have its CPUs, memory and GPUs all at once`;
    return [{ kind: "combination", asked, offered: `has ${count}` }];
  }
  const together = (amount: (type: NodeType) => number): number => {
    let left = maxNodes;
    let total = 0;
    for (const type of suitable.toSorted((a, b) => amount(b) - amount(a))) {
      const taken = Math.min(left, type.nodes);
      if (taken > 0 && amount(type) > 0) total += taken * amount(type);
      left = taken === Infinity ? 0 : left - taken;
    }
    return total;
  };
  const where = maxNodes < count ? ` on ${maxNodes} of its nodes` : "";
  const found: Excess[] = [];
  for (const [model, wanted] of needs.totalGpus) {
    const most = together((type) => gpusOf(type, model));
    const asked = `${wanted} ${model ? `${model} ` : ""}GPUs`;
    if (wanted > most) found.push({ kind: "gpus", asked, offered: `has at most ${most}${where}` });
  }
  const room = together((type) => needs.room(type));
  if (found.length === 0 && needs.tasks > room) {
    const cpus = request.cpusPerTask ?? 1;
    const kind = needs.tasks > together((type) => Math.floor(type.cpus / cpus)) ? "cpus" : "memory";
    const asked = `${needs.tasks} tasks, with ${needs.tasks * cpus} CPUs`;
    found.push({ kind, asked, offered: `has ${kind === "cpus" ? "CPUs" : "memory"} for ${room} tasks${where}` });
  }
  return found;
}

function needsOf(request: ScriptRequest): Needs {
  const { nodes, ntasks, ntasksPerNode, cpusPerTask = 1, memoryPerCpuBytes = 0, other = {} } = request;
  // sbatch gives up the nodes that would get no task.
  const minNodes = Math.min(nodes ?? Math.ceil((ntasks ?? 1) / (ntasksPerNode ?? Infinity)), ntasks ?? Infinity) || 1;
  const maxNodes = request.maxNodes ?? nodes ?? Infinity;
  const sharesCpus = other.overcommit === true;
  const tasksPerNode = sharesCpus ? 1 : (ntasksPerNode ?? 1);
  const tasks = ntasks ?? minNodes * tasksPerNode;

  const gpusPerTask = readGpuOption(request.gpusPerTask);
  const gpus = highest(
    readGpus(request.gres ?? ""),
    readGpuOption(request.gpusPerNode),
    times(gpusPerTask, tasksPerNode),
  );
  const totalGpus = highest(readGpuOption(request.gpus), times(gpusPerTask, tasks));
  const gpuCount = sum([...gpus.values()]) || Math.min(sum([...totalGpus.values()]), 1);

  const cpus = Math.max(tasksPerNode * cpusPerTask, gpuCount * (request.cpusPerGpu ?? 0), Number(other.mincpus) || 0);
  const memoryBytes = Math.max(
    request.memoryBytes ?? 0,
    cpus * memoryPerCpuBytes,
    gpuCount * (request.memoryPerGpuBytes ?? 0),
  );
  const room = (node: NodeType): number => {
    const usableCpus = Math.min(node.cpus, memoryPerCpuBytes > 0 ? node.memoryBytes / memoryPerCpuBytes : Infinity);
    return sharesCpus ? Infinity : Math.min(Math.floor(usableCpus / cpusPerTask), ntasksPerNode ?? Infinity);
  };
  return { minNodes, maxNodes, tasks, cpus, memoryBytes, gpus, totalGpus, room };
}

function nodeTypesOf({ nodeTypes, nodes, cpusPerNode, memoryBytes, gpusPerNode }: PartitionLimits): NodeType[] {
  // A caller who has edited the figures of a listed partition means them.
  const capped = (type: NodeType): NodeType => ({
    ...type,
    cpus: Math.min(type.cpus, cpusPerNode ?? Infinity),
    memoryBytes: Math.min(type.memoryBytes, memoryBytes ?? Infinity),
  });
  const gpus = [{ type: ANY_TYPE, total: gpusPerNode ?? Infinity }];
  return (nodeTypes ?? [{ nodes: nodes ?? Infinity, cpus: Infinity, memoryBytes: Infinity, gpus }]).map(capped);
}

function gpusOf({ gpus }: NodeType, model: string | null): number {
  return sum(gpus.map(({ type, total }) => (model === null || type === model || type === ANY_TYPE ? total : 0)));
}

const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);
const times = (counts: GpuCounts, factor: number): GpuCounts =>
  new Map([...counts].map(([type, n]) => [type, n * factor]));
const highest = (...all: GpuCounts[]): GpuCounts =>
  new Map(all.flatMap((counts) => [...counts]).sort(([, a], [, b]) => a - b));
