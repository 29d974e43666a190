import { commandOutput } from "../../../host/batch-command.js";
import { slurmEnvironment } from "../../../slurm-toolkit/commands.js";
import { readGpus } from "../../../slurm-toolkit/gres.js";
import { expandHostlist } from "../../../slurm-toolkit/hostlist.js";
import { BatchpoolError, codeOf } from "../../../common/errors.js";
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

/** No variable tells each node's memory and GPUs. Gives no nodes once the allocation is over. */
export async function queryNodes(allocation: Allocation): Promise<AllocatedNode[]> {
  const command = ["scontrol", "--details", "show", "job", allocation.id];
  try {
    return readNodes(await commandOutput(command, { env: slurmEnvironment() }), allocation);
  } catch (error) {
    if (codeOf(error) === "COMMAND_FAILED" && /Invalid job id/.test((error as Error).message)) return [];
    throw error;
  }
}

export function readNodes(reply: string, { id, cpus }: Allocation): AllocatedNode[] {
  // Asked for an array's own id, which its last element has, scontrol lists every element.
  const isOurs = (record: string): boolean => new RegExp(`^JobId=(${id}|\\d+ HetJobId=${id})\\s`).test(record);
  const records = reply.split(/^(?=JobId=)/m).filter(isOurs);
  if (records.length > 0 && !/^\s*JobState=(RUNNING|SUSPENDED|CONFIGURING|RESIZING)\b/m.test(records[0]!)) return [];

  const nodes = records.slice(0, cpus.length).flatMap((record, component) => {
    const rows = [...record.matchAll(/^\s+Nodes=(\S+) CPU_IDs=\S* Mem=(\d+)(?: GRES(?:_IDX)?=(\S*))?/gm)];
    const shares = rows.flatMap(([, hostlist, mebibytes, gres = ""]) => {
      const gpus = [...readGpus(gres).values()].reduce((sum, count) => sum + count, 0);
      return expandHostlist(hostlist!).map((name) => ({
        name,
        memoryBytes: Number(mebibytes) * MiB || undefined,
        gpus,
      }));
    });
    return shares.map((share, index) => ({
      ...share,
      ...(cpus.length > 1 && { component }),
      cores: cpus[component]![index] ?? 1,
    }));
  });
  if (nodes.length > 0) return nodes;
  throw new BatchpoolError("COMMAND_FAILED", `scontrol names no nodes for job ${id}:\n${reply.slice(0, 2000)}`);
}
