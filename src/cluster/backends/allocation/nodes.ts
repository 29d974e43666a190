import { commandOutput } from "../../../host/batch-command.js";
import { slurmEnvironment } from "../../../slurm-toolkit/commands.js";
import { readGpus } from "../../../slurm-toolkit/gres.js";
import { expandHostlist } from "../../../slurm-toolkit/hostlist.js";
import { BatchpoolError } from "../../../common/errors.js";
import { MiB } from "../../../common/units.js";
import type { Allocation } from "./environment.js";

/** What an allocation has on one node. */
export interface AllocatedNode {
  name: string;
  /** Which component of a heterogeneous job it is in. */
  component?: number;
  cores: number;
  /** Absent where Slurm does not hand memory out. */
  memoryBytes?: number;
  gpus: number;
}

const LIVE_STATE = /^\s*JobState=(RUNNING|SUSPENDED|CONFIGURING|RESIZING)\b/m;
/** One line for each set of nodes on which the job has the same share. */
const NODES_LINE = /^\s+Nodes=(\S+) CPU_IDs=\S* Mem=(\d+)(?: GRES(?:_IDX)?=(\S*))?/gm;

/** Asks scontrol, since no variable tells each node's memory and GPUs. Gives no nodes once the allocation is over. */
export async function queryNodes(allocation: Allocation): Promise<AllocatedNode[]> {
  const command = ["scontrol", "--details", "show", "job", allocation.id];
  try {
    return readNodes(await commandOutput(command, { env: slurmEnvironment() }), allocation);
  } catch (error) {
    // Slurm forgets a job some minutes after its end.
    if (error instanceof BatchpoolError && /Invalid job id/.test(String(error.stderr))) return [];
    throw error;
  }
}

export function readNodes(reply: string, { id, cpus }: Allocation): AllocatedNode[] {
  // Asked for an array's own id, which its last element has, scontrol lists every element.
  const isOurs = (record: string): boolean => new RegExp(`^JobId=(${id}|\\d+ HetJobId=${id})\\s`).test(record);
  const records = reply.split(/^(?=JobId=)/m).filter(isOurs);
  if (records[0] !== undefined && !LIVE_STATE.test(records[0])) return [];

  // Each component of the job has a record of its own.
  const nodes = cpus.flatMap((cpuCounts, component) =>
    readShares(records[component] ?? "").map((share, index) => ({
      ...share,
      component: cpus.length > 1 ? component : undefined,
      cores: cpuCounts[index] ?? 1,
    })),
  );
  if (nodes.length > 0) return nodes;
  throw new BatchpoolError("COMMAND_FAILED", `scontrol names no nodes for job ${id}:\n${reply.slice(0, 2000)}`);
}

/** The memory and GPUs that one record has on each of its nodes. */
function readShares(record: string): Pick<AllocatedNode, "name" | "memoryBytes" | "gpus">[] {
  return [...record.matchAll(NODES_LINE)].flatMap(([, hostlist = "", mebibytes, gres = ""]) => {
    const memoryBytes = Number(mebibytes) * MiB || undefined;
    const gpus = [...readGpus(gres).values()].reduce((sum, count) => sum + count, 0);
    return expandHostlist(hostlist).map((name) => ({ name, memoryBytes, gpus }));
  });
}
