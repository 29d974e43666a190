import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { groupBy } from "../common/group.js";
import { parseOptions, texts } from "../common/options.js";
import { MiB } from "../common/units.js";
import { readGpus, readSharedGpus, type GpuCounts } from "./gres.js";
import { readNodeState, NODE_STATE_NAMES, nodeStateName, type NodeState } from "./node-state.js";
import { numberIn, partitionOf, querySinfo, rowsByNode, type SinfoRow } from "./sinfo.js";

export interface SlurmNode {
  cluster: string;
  /** The name by which Slurm knows it. */
  hostname: string;
  partitions: string[];
  state: NodeState;
  /** Such as `drain`, `reserved` or `not_responding`. */
  flags: string[];
  /** The state as sinfo printed it. */
  rawState: string;
  /** On a node that takes no jobs, no CPUs, memory or GPUs count as idle. */
  cpus: { allocated: number; idle: number; total: number };
  memoryBytes: number;
  /** The memory that no job has reserved. */
  idleMemoryBytes: number;
  gpus: { type: string | null; total: number; idle: number }[];
}

export interface ListNodesOptions {
  /** Only nodes that have one of these states or flags. */
  states?: readonly string[];
  /** By default all of the site's clusters. */
  clusters?: readonly string[];
}

/** Nodes by cluster, then by partition. */
export type AvailableNodes = Record<string, Record<string, SlurmNode[]>>;

/** Lists every node once, even if it is in several partitions. */
export async function listNodes(options: ListNodesOptions = {}): Promise<SlurmNode[]> {
  const { clusters, isWanted } = readNodeOptions(options);
  return nodesOf(await querySinfo({ clusters })).filter(isWanted);
}

/** The nodes that take jobs, in partitions that are up. By default those that are idle or mixed. */
export async function availableNodes(options: ListNodesOptions = {}): Promise<AvailableNodes> {
  const { clusters, isWanted } = readNodeOptions(options, ["idle", "mixed"]);
  return availableIn(await querySinfo({ clusters }), isWanted);
}

export function availableIn(rows: SinfoRow[], isWanted: (node: SlurmNode) => boolean): AvailableNodes {
  const readState = memoized(readNodeState);
  const usable = rows.filter((row) => row.availability === "up" && readState(row.state).takesJobs);
  const byCluster = groupBy(nodesOf(usable).filter(isWanted), (node) => node.cluster);
  return Object.fromEntries([...byCluster].map(([cluster, nodes]) => [cluster, byPartition(nodes)]));
}

/** A node appears under each of its partitions. */
function byPartition(nodes: SlurmNode[]): Record<string, SlurmNode[]> {
  const places = nodes.flatMap((node) => node.partitions.map((partition) => ({ partition, node })));
  const groups = [...groupBy(places, (place) => place.partition)];
  return Object.fromEntries(groups.map(([partition, group]) => [partition, group.map(({ node }) => node)]));
}

export function nodesOf(rows: SinfoRow[]): SlurmNode[] {
  const readState = memoized(readNodeState);
  const countCpus = memoized((text) => text.split("/").map(numberIn));
  const countGpus = memoized(readGpus);
  const countShared = memoized(readSharedGpus);
  return rowsByNode(rows).map((group) => {
    const [row] = group;
    const { state, flags, takesJobs } = readState(row.state);
    // sinfo prints allocated/idle/other/total.
    const [allocated = 0, idle = 0, , total = 0] = countCpus(row.cpus);
    const free = (amount: number): number => (takesJobs ? Math.max(amount, 0) : 0);
    const installed = countGpus(row.gres);
    const inUse = (type: string | null): number =>
      countAgainst(type, countGpus(row.gresUsed), installed) + countAgainst(type, countShared(row.gresUsed), installed);
    return {
      cluster: row.cluster,
      hostname: row.hostname,
      partitions: group.map(partitionOf),
      state,
      flags: [...flags],
      rawState: row.state,
      cpus: { allocated, idle: free(idle), total },
      memoryBytes: numberIn(row.memory) * MiB,
      idleMemoryBytes: free(numberIn(row.memory) - numberIn(row.allocatedMemory)) * MiB,
      gpus: [...installed].map(([type, total]) => ({
        type,
        total,
        idle: free(total - inUse(type)),
      })),
    };
  });
}

/** A GPU in use may be listed under a type that the node does not list. It could be any, so it counts against each. */
function countAgainst(type: string | null, inUse: GpuCounts, installed: GpuCounts): number {
  let unmatched = 0;
  for (const [usedType, count] of inUse) {
    if (!installed.has(usedType)) unmatched += count;
  }
  return inUse.get(type) ?? unmatched;
}

function readNodeOptions(
  options: ListNodesOptions,
  byDefault?: string[],
): { clusters?: string[]; isWanted: (node: SlurmNode) => boolean } {
  const { states = byDefault, clusters } = parseOptions(
    { states: v.optional(texts), clusters: v.optional(texts) },
    options,
  );
  const names = states?.map((spelling) => {
    const name = nodeStateName(spelling);
    if (name) return name;
    throw invalidOption("states", spelling, `Use some of: ${NODE_STATE_NAMES.join(", ")}.`);
  });
  return {
    clusters,
    isWanted: ({ state, flags }) => names?.some((name) => name === state || flags.includes(name)) ?? true,
  };
}

/** Reads each text once. Thousands of nodes share a handful of states and sizes. */
function memoized<Value>(read: (text: string) => Value): (text: string) => Value {
  const known = new Map<string, Value>();
  return (text) => {
    const value = known.get(text) ?? read(text);
    known.set(text, value);
    return value;
  };
}
