// One sinfo call, and its rows: one for each node in each partition.
import { groupBy } from "../common/group.js";
import { notify } from "../common/notify.js";
import { commandFailed, commandOutput, runBatchCommand } from "../host/batch-command.js";
import { slurmEnvironment } from "./commands.js";

/** The columns in the order in which they are asked for, and the names that `--Format` knows them by. */
const COLUMNS = {
  cluster: "Cluster",
  partition: "Partition",
  hostname: "NodeList",
  state: "StateComplete",
  cpus: "CPUsState",
  memory: "Memory",
  allocatedMemory: "AllocMem",
  gres: "Gres",
  gresUsed: "GresUsed",
  availability: "Available",
  timeLimit: "Time",
  jobSize: "Size",
  maxCpus: "MaxCPUsPerNode",
};
const COLUMN_KEYS = Object.keys(COLUMNS) as (keyof SinfoRow)[];

export type SinfoRow = Record<keyof typeof COLUMNS, string>;

export interface SinfoScope {
  /** By default all of the site's clusters. `[]` means the cluster to which sbatch submits from this host. */
  clusters?: readonly string[];
  /** Include partitions that are hidden, or closed to this user. */
  hidden?: boolean;
}

export async function querySinfo({ clusters, hidden }: SinfoScope): Promise<SinfoRow[]> {
  const env = slurmEnvironment();
  // With `:|` after its name, a field is neither padded nor cut, and ends in a bar.
  const format = Object.values(COLUMNS).map((column) => `${column}:|`);
  const sinfo = ["sinfo", "--noheader", "--Node", `--Format=${format.join()}`, ...(hidden ? ["--all"] : [])];
  if (!clusters) {
    // `--clusters=all` needs the accounting database. A site without one has only this cluster, which is asked next.
    const { stdout, stderr, failure } = await runBatchCommand([...sinfo, "--clusters=all"], { env });
    const rows = readSinfo(stdout);
    if (rows.length > 0 && failure) notify(`Some clusters did not answer, and are left out: ${stderr.trim()}`);
    if (rows.length > 0) return rows;
  }
  const words = [...sinfo, clusters?.length ? `--clusters=${clusters.join()}` : "--federation"];
  const result = await runBatchCommand(words, { env });
  const rows = readSinfo(result.stdout);
  const isUnreadable = rows.length === 0 && (result.stdout + result.stderr).trim() !== "";
  if (result.failure || isUnreadable) throw commandFailed(words, result);
  if (rows.every(({ cluster }) => cluster !== "N/A")) return rows;
  // Unless it is asked about clusters, sinfo does not print the cluster's name.
  const config = await commandOutput(["scontrol", "show", "config"], { env });
  const cluster = /^ClusterName\s*= (\S+)/m.exec(config)?.[1] ?? "default";
  return rows.map((row) => ({ ...row, cluster }));
}

/** Lines that are not rows, such as a site's banner or `CLUSTER: name`, are passed over. */
export function readSinfo(output: string): SinfoRow[] {
  const rows: SinfoRow[] = [];
  for (const line of output.split("\n")) {
    const fields = line.split("|");
    if (fields.length <= COLUMN_KEYS.length) continue;
    const row = {} as SinfoRow;
    for (const [index, key] of COLUMN_KEYS.entries()) row[key] = fields[index]?.trim() ?? "";
    rows.push(row);
  }
  // sinfo sorts by node, and gives a node's partitions in an order that can change from call to call.
  return rowsByNode(rows).flatMap((ofNode) => ofNode.sort((a, b) => (partitionOf(a) < partitionOf(b) ? -1 : 1)));
}

/** For each node, its rows: one for each of its partitions. */
export function rowsByNode(rows: SinfoRow[]): [SinfoRow, ...SinfoRow[]][] {
  return [...groupBy(rows, ({ cluster, hostname }) => `${cluster}|${hostname}`).values()];
}

/** The partition's name, without the star by which sinfo marks the default one. */
export const partitionOf = ({ partition }: SinfoRow): string => partition.replace(/\*$/, "");

/** The number that a field starts with, or 0. */
export const numberIn = (field = ""): number => Math.max(parseInt(field, 10) || 0, 0);
