// The flags by which `run` and `rerun` leave the terminal.
import type { Command } from "commander";
import { BatchpoolError } from "../../../common/errors.js";
import { MASTER_OPTIONS } from "../../../master/options.js";
import { addFlags, flagsOf, spellFlag, type Flags, type FlagTable } from "../../cluster-flags.js";

export interface BackgroundFlags extends Flags {
  detach?: boolean;
  master?: boolean;
}

/** Each job flag of `batchpool master`, with `master` before its name, by the option that it sets. */
export const MASTER_JOB_FLAGS: FlagTable = Object.fromEntries(
  Object.entries(flagsOf(MASTER_OPTIONS)).map(([option, flag]) => {
    const name = (flag.name ?? option).replace(/^./, (first) => `master${first.toUpperCase()}`);
    return [option, { ...flag, name }];
  }),
);

/** The help shows only these, since the others would double its length. */
const MASTER_JOB_HELP: Record<string, string> = {
  "--master-walltime": "the master job's walltime (default: 24h). Other flags of `batchpool master` go the same way",
  "--master-queue": "the master job's queue (default: --queue)",
  "--master-requeue": "carry on in a new job when the master job is preempted or reaches its walltime",
};

export function addBackgroundFlags(command: Command): Command {
  command
    .option("--detach", "print the run's id and return, while the run goes on in the background")
    .option("--master", "like --detach, but keep the run in a job of its own, and not on this host");
  addFlags(command, MASTER_JOB_FLAGS);
  for (const option of command.options.filter(({ long }) => long?.startsWith("--master-"))) {
    const help = MASTER_JOB_HELP[option.long!];
    if (help) option.description = help;
    else option.hideHelp();
  }
  return command;
}

export function checkMasterFlags(flags: BackgroundFlags): void {
  const given = Object.values(MASTER_JOB_FLAGS).find(({ name }) => name! in flags);
  if (!given || flags.master) return;
  throw new BatchpoolError("INVALID_OPTION", `${spellFlag(given.name!)} is for a master job. Add --master.`);
}
