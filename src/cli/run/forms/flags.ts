// The flags that say how items are read, and the refusal of GNU parallel's options that `batchpool run` lacks.
import { Option, type Command } from "commander";
import { BatchpoolError } from "../../../common/errors.js";

export interface FormFlags {
  null?: boolean;
  colsep?: string;
  header?: string;
}

export const FORMS_HELP = `
Items follow ::: or are the lines of the files after :::: or of stdin. Several lists give every combination;
:::+ and ::::+ pair a list with the one before it. There is no shell. Without a placeholder, the item comes last.

  {}    the item, dir/a.txt    {/}   a.txt    {#}     the item's number, from 1
  {.}   dir/a                  {/.}  a        {2}     the value from list or column 2; also {2/.} and so on
  {//}  dir                                   {name}  the column with this name, with --header :`;

/** Spellings of parallel's options, and what to do without them. */
const LACKING_OPTIONS: [spellings: string, nextStep: string][] = [
  ["-X -m --xargs -N -n --max-args -L", "Each command gets one item. For several values, use lines with --colsep."],
  ["--pipe --pipepart --pipe-part", "Split the input into files, as with `split`, and list those after :::."],
  ["-a --arg-file", "Name the file after the command, as in `:::: FILE`."],
  ["--link --xapply", "Pair the lists with :::+ or ::::+."],
  ["-I --replace --rpl --plus", "Use {}, {.}, {/}, {//} and {/.}, or work out the value in a script."],
  ["--csv", "Use `--colsep ,`, which reads quoted cells."],
  ["-d --delimiter", "Put each item on a line of its own, or end it with a NUL and use --null."],
  ["--skip-first-line", "Use `--header :`."],
  ["--trim -r --no-run-if-empty", "Leave it out: lines are trimmed, and blank ones are dropped."],
  ["-q --quote", "Leave it out: no shell reads the command."],
  ["--tagstring --tag-string", "Use --tag."],
  ["--joblog --results", "Every run keeps a record: see `batchpool tasks` and `batchpool logs`."],
  ["--resume --resume-failed --retry-failed", "Use --checkpoint, or `batchpool rerun`."],
  ["-u --ungroup --line-buffer --lb", "Use --unordered, or `batchpool logs --follow`."],
  ["-S --sshlogin --sshloginfile", "The batch system chooses the hosts: see --system and --jobs."],
];

export function addFormFlags(command: Command): Command {
  command
    .option("-0, --null", "items on stdin or in a file end with a NUL, and are taken exactly as they are")
    .option("--colsep <separator>", "split each line into the columns {1}, {2}, ... at this regular expression")
    .option("--header <:>", "take the first line of each list as the names of its columns, for {name}");
  for (const [spellings, nextStep] of LACKING_OPTIONS) {
    for (const spelling of spellings.split(" ")) refuseOption(command, spelling, nextStep);
  }
  return command;
}

function refuseOption(command: Command, spelling: string, nextStep: string): void {
  // With an optional value, `-N2` and `--joblog=log` are recognised too.
  const option = new Option(`${spelling} [value]`).hideHelp();
  // Commander would give a `--no-` option a default, which would be stored with the run.
  option.negate = false;
  command.addOption(option).on(`option:${option.name()}`, () => {
    throw new BatchpoolError("INVALID_OPTION", `\`batchpool run\` lacks GNU parallel's ${spelling}. ${nextStep}`);
  });
}
