// Whether one component of a job could ever start in a partition.
import { formatDuration, formatSize, GiB, MiB } from "../common/units.js";
import { readGpuOption, readGpus, type GpuCounts } from "./gres.js";
import type { NodeType, Partition } from "./partitions.js";
import { readTimeLimit, type ScriptRequest } from "./request.js";

/** A partition as a catalogue gives it. What is left out is not checked. */
export type PartitionLimits = Pick<Partition, "name"> & { [Field in keyof Partition]?: Partition[Field] | null };

/** One way in which a job asks for more than a partition has. */
export interface Excess {
  kind: "partition" | "nodes" | "cpus" | "memory" | "gpus" | "time" | "combination";
  /** Completes "The job asks for ...". */
  asked: string;
  /** Completes "but partition NAME ...". */
  offered: string;
}

/** What a job needs. `cpus`, `memoryBytes` and `gpus` are the least that each of its nodes must have. */
interface JobNeeds {
  minNodes: number;
  maxNodes: number;
  tasks: number;
  cpus: number;
  memoryBytes: number;
  gpus: GpuCounts;
  /** For all of its nodes together. */
  totalGpus: GpuCounts;
  /** How many of the job's tasks a node can hold. */
  tasksThatFit(node: NodeType): number;
}

/** Stands for the type of GPUs in a catalogue that gives only their number. */
const ANY_TYPE = "*";

export function excesses(request: ScriptRequest, partition: PartitionLimits): Excess[] {
  const needs = needsOf(request);
  const types = nodeTypesOf(partition);
  const { state, minNodesPerJob, maxNodesPerJob } = partition;
  const found: Excess[] = [];
  // scontrol prints the state in capitals, and sinfo does not.
  const isClosed = state && state.trim().toLowerCase() !== "up";
  if (isClosed) found.push({ kind: "partition", asked: "this partition", offered: `is ${state}` });

  const mostNodes = Math.min(maxNodesPerJob ?? Infinity, countNodes(types));
  if (needs.minNodes > mostNodes) found.push(tooMuch("nodes", `${needs.minNodes} nodes`, mostNodes));
  if (request.nodes !== undefined && needs.maxNodes < (minNodesPerJob ?? 0)) {
    found.push({ kind: "nodes", asked: `${needs.maxNodes} nodes`, offered: `takes no fewer than ${minNodesPerJob}` });
  }
  found.push(...nodeExcesses(needs, types));
  if (found.length === 0) found.push(...jointExcesses(needs, types, Math.min(needs.maxNodes, mostNodes), request));
  found.push(...timeExcesses(request, partition));
  return found;
}

function tooMuch(kind: Excess["kind"], asked: string, most: number | string): Excess {
  return { kind, asked, offered: `has at most ${most}` };
}

/** The amounts that no node of the partition has, each taken by itself. */
function nodeExcesses({ cpus, memoryBytes, gpus }: JobNeeds, types: NodeType[]): Excess[] {
  const largest = (amount: (type: NodeType) => number): number => Math.max(0, ...types.map(amount));
  const found: Excess[] = [];
  const mostCpus = largest((type) => type.cpus);
  if (cpus > mostCpus) found.push(tooMuch("cpus", `${cpus} CPUs on a node`, mostCpus));
  const mostMemory = largest((type) => type.memoryBytes);
  if (memoryBytes > mostMemory) {
    found.push(tooMuch("memory", `${exactSize(memoryBytes)} of memory on a node`, exactSize(mostMemory)));
  }
  for (const [model, count] of gpus) {
    const mostGpus = largest((type) => gpusOf(type, model));
    if (count > mostGpus) found.push(tooMuch("gpus", `${describeGpus(count, model)} on a node`, mostGpus));
  }
  return found;
}

/** Some node has each amount that the job needs. This checks that enough nodes have all of them at once. */
function jointExcesses(needs: JobNeeds, types: NodeType[], maxNodes: number, request: ScriptRequest): Excess[] {
  const suitable = types.filter(
    (type) =>
      type.cpus >= needs.cpus &&
      type.memoryBytes >= needs.memoryBytes &&
      [...needs.gpus].every(([model, count]) => gpusOf(type, model) >= count),
  );
  const count = countNodes(suitable);
  if (count < needs.minNodes) {
    const asked = `${needs.minNodes} of the nodes that have its CPUs, memory and GPUs all at once`;
    return [{ kind: "combination", asked, offered: `has ${count}` }];
  }

  const where = maxNodes < count ? ` on ${maxNodes} of its nodes` : "";
  const found: Excess[] = [];
  for (const [model, wanted] of needs.totalGpus) {
    const most = largestTotal(suitable, maxNodes, (type) => gpusOf(type, model));
    if (wanted > most) found.push(tooMuch("gpus", describeGpus(wanted, model), `${most}${where}`));
  }
  if (found.length > 0) return found;

  const mostTasks = largestTotal(suitable, maxNodes, (type) => needs.tasksThatFit(type));
  if (needs.tasks <= mostTasks) return [];
  const { cpusPerTask = 1 } = request;
  const mostTasksByCpus = largestTotal(suitable, maxNodes, (type) => Math.floor(type.cpus / cpusPerTask));
  const kind = needs.tasks > mostTasksByCpus ? "cpus" : "memory";
  const asked = `${needs.tasks} tasks, with ${needs.tasks * cpusPerTask} CPUs`;
  return [{ kind, asked, offered: `has ${kind === "cpus" ? "CPUs" : "memory"} for ${mostTasks} tasks${where}` }];
}

/** The most of some amount that up to `maxNodes` nodes have together. Any of the figures may be infinite. */
function largestTotal(types: NodeType[], maxNodes: number, amount: (type: NodeType) => number): number {
  let left = maxNodes;
  let total = 0;
  for (const type of types.toSorted((a, b) => amount(b) - amount(a))) {
    const taken = Math.min(left, type.nodes);
    if (taken > 0 && amount(type) > 0) total += taken * amount(type);
    left = taken === Infinity ? 0 : left - taken;
  }
  return total;
}

function timeExcesses(request: ScriptRequest, { timeLimitSeconds }: PartitionLimits): Excess[] {
  // With --time-min, Slurm shortens the job to fit.
  const timeMin = request.other?.["time-min"];
  const shortest = typeof timeMin === "string" ? readTimeLimit(timeMin) : undefined;
  const seconds = shortest || request.timeSeconds;
  if (seconds === undefined) return [];
  // To Slurm, a time of 0 means no limit.
  const askedMs = (seconds || Infinity) * 1000;
  const limitMs = (timeLimitSeconds || Infinity) * 1000;
  if (askedMs <= limitMs) return [];
  const asked = askedMs === Infinity ? "unlimited" : formatDuration(askedMs);
  return [tooMuch("time", `${asked} of time`, formatDuration(limitMs))];
}

/** Rounding could show a request and the limit that it exceeds as the same size. */
function exactSize(bytes: number): string {
  return bytes % GiB === 0 ? formatSize(bytes) : `${Math.ceil(bytes / MiB)} MiB`;
}

function describeGpus(count: number, model: string | null): string {
  return model ? `${count} ${model} GPUs` : `${count} GPUs`;
}

function needsOf(request: ScriptRequest): JobNeeds {
  const { nodes, ntasks, ntasksPerNode, cpusPerTask = 1, memoryPerCpuBytes = 0, other = {} } = request;
  const nodesAsked = nodes ?? Math.ceil((ntasks ?? 1) / (ntasksPerNode ?? Infinity));
  // sbatch gives up the nodes that would get no task.
  const minNodes = Math.max(1, Math.min(nodesAsked, ntasks ?? Infinity));
  const maxNodes = request.maxNodes ?? nodes ?? Infinity;
  const sharesCpus = other.overcommit === true;
  const tasksPerNode = sharesCpus ? 1 : (ntasksPerNode ?? 1);
  const tasks = ntasks ?? minNodes * tasksPerNode;

  const gpusPerTask = readGpuOption(request.gpusPerTask);
  const gpus = highestCounts(
    readGpus(request.gres ?? ""),
    readGpuOption(request.gpusPerNode),
    multiplied(gpusPerTask, tasksPerNode),
  );
  const totalGpus = highestCounts(readGpuOption(request.gpus), multiplied(gpusPerTask, tasks));
  // A job that gives only a total gets at least one GPU on each node.
  const gpusPerNode = sum([...gpus.values()]) || Math.min(sum([...totalGpus.values()]), 1);

  const cpus = Math.max(
    tasksPerNode * cpusPerTask,
    gpusPerNode * (request.cpusPerGpu ?? 0),
    Number(other.mincpus) || 0,
  );
  const memoryBytes = Math.max(
    request.memoryBytes ?? 0,
    cpus * memoryPerCpuBytes,
    gpusPerNode * (request.memoryPerGpuBytes ?? 0),
  );
  const tasksThatFit = (node: NodeType): number => {
    if (sharesCpus) return Infinity;
    const cpusWithMemory = memoryPerCpuBytes > 0 ? node.memoryBytes / memoryPerCpuBytes : Infinity;
    const usableCpus = Math.min(node.cpus, cpusWithMemory);
    return Math.min(Math.floor(usableCpus / cpusPerTask), ntasksPerNode ?? Infinity);
  };
  return { minNodes, maxNodes, tasks, cpus, memoryBytes, gpus, totalGpus, tasksThatFit };
}

function nodeTypesOf({ nodeTypes, nodes, cpusPerNode, memoryBytes, gpusPerNode }: PartitionLimits): NodeType[] {
  // A caller may have lowered the figures of a listed partition, and those then apply to each of its node types.
  const capped = (type: NodeType): NodeType => ({
    ...type,
    cpus: Math.min(type.cpus, cpusPerNode ?? Infinity),
    memoryBytes: Math.min(type.memoryBytes, memoryBytes ?? Infinity),
  });
  const gpus = [{ type: ANY_TYPE, total: gpusPerNode ?? Infinity }];
  const onlyType = { nodes: nodes ?? Infinity, cpus: Infinity, memoryBytes: Infinity, gpus };
  return (nodeTypes ?? [onlyType]).map(capped);
}

/** A `model` of null counts the node's GPUs of every type. */
function gpusOf({ gpus }: NodeType, model: string | null): number {
  return sum(gpus.map(({ type, total }) => (model === null || type === model || type === ANY_TYPE ? total : 0)));
}

function countNodes(types: NodeType[]): number {
  return sum(types.map((type) => type.nodes));
}

function sum(amounts: number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

function multiplied(counts: GpuCounts, factor: number): GpuCounts {
  return new Map([...counts].map(([type, count]) => [type, count * factor]));
}

/** For each type of GPU, the highest count that any of these gives. */
function highestCounts(...all: GpuCounts[]): GpuCounts {
  const ascending = all.flatMap((counts) => [...counts]).sort(([, a], [, b]) => a - b);
  // A map keeps the last value that it is given for a key.
  return new Map(ascending);
}
