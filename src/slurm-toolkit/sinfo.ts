// One sinfo call, and its rows: one for each node in each partition.
import { groupBy } from "../common/group.js";
import { notify } from "../common/notify.js";
import { commandFailed, commandOutput, runBatchCommand } from "../host/batch-command.js";
import { slurmEnvironment } from "./commands.js";

/** As `--Format` names them. With `:|` after it, a field is neither padded nor cut. */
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
const COLUMN_COUNT = Object.keys(COLUMNS).length;

export type SinfoRow = Record<keyof typeof COLUMNS, string>;

export interface SinfoScope {
  /** By default all that the site has. `[]` is the one that jobs go to from here. */
  clusters?: readonly string[];
  /** Include partitions that are hidden, or closed to this user. */
  hidden?: boolean;
}

export async function querySinfo({ clusters, hidden }: SinfoScope): Promise<SinfoRow[]> {
  const env = slurmEnvironment();
  const format = Object.values(COLUMNS).map((column) => `${column}:|`);
  const sinfo = ["sinfo", "--noheader", "--Node", `--Format=${format.join()}`, ...(hidden ? ["--all"] : [])];
  if (!clusters) {
    // This needs the accounting database. Without one there is only this cluster.
    const { stdout, stderr, failure } = await runBatchCommand([...sinfo, "--clusters=all"], { env });
    const rows = readSinfo(stdout);
    if (rows.length > 0 && failure) notify(`Some clusters did not answer, and are left out: ${stderr.trim()}`);
    if (rows.length > 0) return rows;
  }
  const words = [...sinfo, clusters?.length ? `--clusters=${clusters.join()}` : "--federation"];
  const result = await runBatchCommand(words, { env });
  const rows = readSinfo(result.stdout);
  if (result.failure || (rows.length === 0 && (result.stdout + result.stderr).trim()))
    throw commandFailed(words, result);
  if (rows.every(({ cluster }) => cluster !== "N/A")) return rows;
  const config = await commandOutput(["scontrol", "show", "config"], { env });
  const cluster = /^ClusterName\s*= (\S+)/m.exec(config)?.[1] ?? "default";
  return rows.map((row) => ({ ...row, cluster }));
}

/** Other lines, such as a site's banner or `CLUSTER: name`, are passed over. */
export function readSinfo(output: string): SinfoRow[] {
  const rows: SinfoRow[] = [];
  for (const line of output.split("\n")) {
    const fields = line.split("|");
    if (fields.length <= COLUMN_COUNT) continue;
    let next = 0;
    const take = (): string => fields[next++]?.trim() ?? "";
    // prettier-ignore
    rows.push({
      cluster: take(), partition: take(), hostname: take(), state: take(), cpus: take(), memory: take(),
      allocatedMemory: take(), gres: take(), gresUsed: take(), availability: take(), timeLimit: take(),
      jobSize: take(), maxCpus: take(),
    });
  }
  // sinfo sorts by node, and gives a node's partitions in an order that can change from call to call.
  return [...groupBy(rows, ({ cluster, hostname }) => `${cluster}|${hostname}`).values()].flatMap((ofNode) =>
    ofNode.sort((a, b) => (partitionOf(a) < partitionOf(b) ? -1 : 1)),
  );
}

/** sinfo marks the default partition with a star. */
export const partitionOf = ({ partition }: SinfoRow): string => partition.replace(/\*$/, "");

/** The number that a field starts with, or 0. */
export const numberIn = (field = ""): number => Math.max(parseInt(field, 10) || 0, 0);
