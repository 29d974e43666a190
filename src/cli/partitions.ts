import type { Command } from "commander";
import type { Partition } from "../slurm-toolkit/partitions.js";
import { formatDuration, formatSize } from "../common/units.js";
import { commaList, formatTable, report } from "./table.js";

export function addPartitionsCommand(program: Command): void {
  program
    .command("partitions")
    .description("List Slurm's partitions, with their limits and their largest nodes.")
    .option("--clusters <list>", "only these clusters", commaList)
    .option("--json", "print JSON, which `check --partitions` reads")
    .action(async ({ clusters, json }: { clusters?: string[]; json?: boolean }) => {
      const { listPartitions } = await import("../slurm-toolkit/partitions.js");
      report(await listPartitions({ clusters }), json, describe);
    });
}

function describe(partitions: Partition[]): string {
  const rows = partitions.map((partition) => [
    partition.cluster,
    partition.name + (partition.isDefault ? " (default)" : ""),
    partition.state,
    partition.nodes,
    partition.cpusPerNode,
    formatSize(partition.memoryBytes),
    partition.gpusPerNode,
    partition.timeLimitSeconds === null ? "none" : formatDuration(partition.timeLimitSeconds * 1000),
  ]);
  const header = ["CLUSTER", "PARTITION", "STATE", "NODES", "CPUS/NODE", "MEMORY/NODE", "GPUS/NODE", "TIME LIMIT"];
  return formatTable([header, ...rows]);
}
