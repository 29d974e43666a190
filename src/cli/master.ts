import type { Command } from "commander";
import { invalidOption } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { addMasterFlags, clusterFrom, readCount, splitMasterFlags, type Flags } from "./cluster-flags.js";

interface MasterFlags extends Flags {
  requeue?: boolean;
  maxRequeues?: number;
  dryRun?: boolean;
  json?: boolean;
}

export function addMasterCommand(program: Command): void {
  addMasterFlags(program.command("master"))
    .description("Submit a script as a master job (by default 2 cores for 24 hours), and print the job's id.")
    .usage("[options] <script> [-- arguments...]")
    .argument("<script>", "the script that makes a cluster and runs the tasks")
    .argument("[arguments...]", "its arguments")
    .option("--requeue", "queue it again when it is preempted or reaches its walltime")
    .option("--max-requeues <count>", "how often (default: 10)", readCount)
    .option("--dry-run", "print the job script, and submit nothing")
    .option("--json", "print the id, the script's path and the log's path as JSON")
    .action(submit);
}

async function submit(script: string, args: string[], flags: MasterFlags): Promise<void> {
  const { job, site } = splitMasterFlags(flags);
  const cluster = await clusterFrom(site);
  const { BatchCluster } = await import("../cluster/batch-cluster.js");
  if (!(cluster instanceof BatchCluster)) throw invalidOption("system", flags.system, "Name a batch system.");

  const options = { ...job, script, args, requeue: flags.requeue, maxRequeues: flags.maxRequeues };
  if (flags.dryRun) return void process.stdout.write(cluster.masterScript(options));
  const master = await cluster.submitMaster(options);
  process.stdout.write(`${flags.json ? JSON.stringify(master) : master.id}\n`);
  if (!flags.json)
    notify(`Submitted ${master.scriptPath}.${master.logPath ? ` Its log will be ${master.logPath}.` : ""}`);
}
