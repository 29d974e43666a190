import type { Command } from "commander";
import type { ListNodesOptions, SlurmNode } from "../slurm-toolkit/nodes.js";
import { formatSize } from "../common/units.js";
import { commaList, formatTable, report } from "./table.js";

export function addNodesCommand(program: Command): void {
  program
    .command("nodes")
    .description("List Slurm's nodes, and what is free on each.")
    .option("--available", "only nodes that would take a job now")
    .option("--states <list>", "only nodes with these states or flags, such as idle,mixed", commaList)
    .option("--clusters <list>", "only these clusters", commaList)
    .option("--json", "print JSON")
    .action(async ({ available, json, ...options }: ListNodesOptions & { available?: boolean; json?: boolean }) => {
      const { availableNodes, listNodes } = await import("../slurm-toolkit/nodes.js");
      const nodes = available
        ? Object.values(await availableNodes(options)).flatMap((partitions) => Object.values(partitions).flat())
        : await listNodes(options);
      report([...new Set(nodes)], json, describe);
    });
}

function describe(nodes: SlurmNode[]): string {
  const rows = nodes.map((node) => [
    node.cluster,
    node.hostname,
    node.partitions.join(),
    [node.state, ...node.flags.filter((flag) => !node.state.startsWith(flag))].join("+"),
    `${node.cpus.idle}/${node.cpus.total}`,
    `${formatSize(node.idleMemoryBytes)}/${formatSize(node.memoryBytes)}`,
    node.gpus.map(({ type, idle, total }) => `${idle}/${total}${type ? ` ${type}` : ""}`).join(", ") || "-",
  ]);
  return formatTable([["CLUSTER", "NODE", "PARTITIONS", "STATE", "FREE CPUS", "FREE MEMORY", "FREE GPUS"], ...rows]);
}
