import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { groupBy } from "../common/group.js";
import { parseOptions, texts } from "../common/options.js";
import { MiB } from "../common/units.js";
import { readGpus } from "./gres.js";
import { readNodeState, STATE_NAMES, stateName, type NodeState } from "./node-state.js";
import { numberIn, partitionOf, querySinfo, type SinfoRow } from "./sinfo.js";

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
  /** Nothing is idle on a node that takes no jobs. */
  cpus: { allocated: number; idle: number; total: number };
  memoryBytes: number;
  /** What no job has reserved. */
  idleMemoryBytes: number;
  gpus: { type: string | null; total: number; idle: number }[];
}

export interface ListNodesOptions {
  /** Only nodes that have one of these states or flags. */
  states?: readonly string[];
  /** By default all that the site has. */
  clusters?: readonly string[];
}

/** Nodes by cluster, then by partition. */
export type AvailableNodes = Record<string, Record<string, SlurmNode[]>>;

/** Every node once, whatever the number of its partitions. */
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
  const readState = remembering(readNodeState);
  const usable = rows.filter((row) => row.availability === "up" && readState(row.state).takesJobs);
  const byCluster = [...groupBy(nodesOf(usable).filter(isWanted), (node) => node.cluster)].map(([cluster, nodes]) => {
    const places = nodes.flatMap((node) => node.partitions.map((partition) => ({ partition, node })));
    const groups = [...groupBy(places, (place) => place.partition)];
    return [cluster, Object.fromEntries(groups.map(([name, group]) => [name, group.map(({ node }) => node)]))] as const;
  });
  return Object.fromEntries(byCluster);
}

export function nodesOf(rows: SinfoRow[]): SlurmNode[] {
  const readState = remembering(readNodeState);
  const countCpus = remembering((text) => text.split("/").map(numberIn));
  const countGpus = remembering(readGpus);
  return [...groupBy(rows, ({ cluster, hostname }) => `${cluster}|${hostname}`).values()].map((group) => {
    const [row] = group;
    const { state, flags, takesJobs } = readState(row.state);
    const [allocated = 0, idle = 0, , total = 0] = countCpus(row.cpus);
    const free = (amount: number): number => (takesJobs ? Math.max(amount, 0) : 0);
    const inUse = countGpus(row.gresUsed);
    const installed = countGpus(row.gres);
    // GPUs in use that are listed under no type of this node's could be of any, so they count against each.
    let unplaced = 0;
    for (const [type, count] of inUse) if (!installed.has(type)) unplaced += count;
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
      gpus: [...installed].map(([type, total]) => ({ type, total, idle: free(total - (inUse.get(type) ?? unplaced)) })),
    };
  });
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
    const name = stateName(spelling);
    if (name) return name;
    throw invalidOption("states", spelling, `Use some of: ${STATE_NAMES.join(", ")}.`);
  });
  return {
    clusters,
    isWanted: ({ state, flags }) => names?.some((name) => name === state || flags.includes(name)) ?? true,
  };
}

/** Thousands of nodes share a handful of states and shapes. */
function remembering<Value>(read: (text: string) => Value): (text: string) => Value {
  const known = new Map<string, Value>();
  return (text) => known.get(text) ?? known.set(text, read(text)).get(text)!;
}
