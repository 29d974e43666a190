import * as v from "valibot";
import { groupBy } from "../common/group.js";
import { parseOptions, texts } from "../common/options.js";
import { MiB, readSlurmTime } from "../common/units.js";
import { readGpus } from "./gres.js";
import { numberIn, partitionOf, querySinfo, type SinfoRow } from "./sinfo.js";

/** `null` means no limit. `cpusPerNode`, `memoryBytes` and `gpusPerNode` are the most that any of its nodes has. */
export interface Partition {
  cluster: string;
  name: string;
  isDefault: boolean;
  /** `up`, `down`, `drain` or `inactive`. */
  state: string;
  nodes: number;
  cpusPerNode: number;
  memoryBytes: number;
  gpusPerNode: number;
  timeLimitSeconds: number | null;
  minNodesPerJob: number;
  maxNodesPerJob: number | null;
  /** Its nodes, grouped by what they have. */
  nodeTypes: NodeType[];
}

export interface NodeType {
  nodes: number;
  /** The CPUs of a node that this partition's jobs may use. */
  cpus: number;
  memoryBytes: number;
  gpus: { type: string | null; total: number }[];
}

export async function listPartitions(options: { clusters?: readonly string[] } = {}): Promise<Partition[]> {
  return partitionsOf(await querySinfo(parseOptions({ clusters: v.optional(texts) }, options)));
}

export function partitionsOf(rows: SinfoRow[]): Partition[] {
  return [...groupBy(rows, ({ cluster, partition }) => `${cluster}|${partition}`).values()].map((group) => {
    const [row] = group;
    const nodeTypes = nodeTypesOf(group);
    const largest = (amount: (type: NodeType) => number): number =>
      nodeTypes.reduce((most, type) => Math.max(most, amount(type)), 0);
    const [least, most = least] = row.jobSize.split("-");
    return {
      cluster: row.cluster,
      name: partitionOf(row),
      isDefault: row.partition.endsWith("*"),
      state: row.availability === "inact" ? "inactive" : row.availability,
      nodes: nodeTypes.reduce((sum, { nodes }) => sum + nodes, 0),
      cpusPerNode: largest(({ cpus }) => cpus),
      memoryBytes: largest(({ memoryBytes }) => memoryBytes),
      gpusPerNode: largest(({ gpus }) => gpus.reduce((sum, { total }) => sum + total, 0)),
      timeLimitSeconds: readSlurmTime(row.timeLimit) ?? null,
      minNodesPerJob: nodeCount(least) ?? 1,
      maxNodesPerJob: nodeCount(most) ?? null,
      nodeTypes,
    };
  });
}

function nodeTypesOf(rows: SinfoRow[]): NodeType[] {
  const cpusOf = ({ cpus }: SinfoRow): number => numberIn(cpus.slice(cpus.lastIndexOf("/") + 1));
  // A partition without nodes has a row too, with no CPUs.
  const nodes = rows.filter((row) => cpusOf(row) > 0);
  return [...groupBy(nodes, (row) => `${cpusOf(row)}|${row.memory}|${row.gres}`).values()].map((alike) => {
    const [row] = alike;
    return {
      nodes: alike.length,
      cpus: Math.min(cpusOf(row), numberIn(row.maxCpus) || Infinity),
      memoryBytes: numberIn(row.memory) * MiB,
      gpus: [...readGpus(row.gres)].map(([type, total]) => ({ type, total })),
    };
  });
}

/** Reads `4` or `2K`. Undefined for `infinite`. */
function nodeCount(text = ""): number | undefined {
  const [, count, kilo] = /^(\d+)(K?)$/.exec(text) ?? [];
  return count === undefined ? undefined : Number(count) * (kilo ? 1024 : 1);
}
