import type { Command } from "commander";
import type { OptionRow } from "../batch/options/row.js";
import { ALL_OPTIONS } from "../batch/registry.js";
import { invalidOption } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { MASTER_OPTIONS } from "../master/options.js";
import { addFlags, flagsOf, optionsFromFlags, runtimeFrom, SYSTEM_FLAGS, type Flags } from "./cluster-flags.js";

interface MasterFlags extends Flags {
  dryRun?: boolean;
  json?: boolean;
}

const JOB_FLAGS = flagsOf(MASTER_OPTIONS);

/** What a master job can only inherit, such as `submitCommand`. These flags go to the cluster that submits it. */
const inheritedRows = Object.entries<OptionRow>(ALL_OPTIONS).filter(
  ([option, row]) => row.masterInherits && !(option in MASTER_OPTIONS),
);
const SITE_FLAGS = { ...SYSTEM_FLAGS, ...flagsOf(Object.fromEntries(inheritedRows)) };

export function addMasterCommand(program: Command): void {
  addFlags(program.command("master"), { ...JOB_FLAGS, ...SITE_FLAGS })
    .description("Submit a script as a master job (by default 2 cores for 24 hours), and print the job's id.")
    .usage("[options] <script> [-- arguments...]")
    .argument("<script>", "the script that makes a cluster and runs the tasks")
    .argument("[arguments...]", "its arguments")
    .option("--dry-run", "print the job script, and submit nothing")
    .option("--json", "print the id, the script's path and the log's path as JSON")
    .action(submit);
}

async function submit(script: string, args: string[], flags: MasterFlags): Promise<void> {
  const { masterJobs } = (await runtimeFrom(optionsFromFlags(flags, SITE_FLAGS))).definition;
  if (!masterJobs) throw invalidOption("system", flags.system, "Name a batch system.");

  const options = { ...optionsFromFlags(flags, JOB_FLAGS), script, args };
  if (flags.dryRun) {
    process.stdout.write(masterJobs.describe(options).script.text);
    return;
  }
  const master = await masterJobs.submit(options);
  if (flags.json) {
    console.log(JSON.stringify(master));
  } else {
    console.log(master.id);
    notify(`Submitted ${master.scriptPath}.${master.logPath ? ` Its log will be ${master.logPath}.` : ""}`);
  }
}
