// `batchpool run --dry-run`: prints the command lines. It starts no cluster, and makes no run.
import { CommandPlanner } from "../../client/pipeline/command-planner.js";
import { Pipeline } from "../../client/pipeline/pipeline.js";
import { BatchpoolError, codeOf, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { workingDirectory } from "../../common/paths.js";
import { joinShell } from "../../common/shell.js";
import { commandsOfLine } from "./commands.js";
import { describeCommand } from "./failures.js";
import type { RunFlags } from "./flags.js";
import type { RunLine } from "./forms/run-line.js";
import type { RunPlace } from "./run-place.js";
import { OutputPrinter } from "./printer.js";
import { RUN_COMMAND_OPTIONS, taskOptionsOf, usesCache } from "./settings.js";

export async function printCommands(line: RunLine, flags: RunFlags, { origin }: RunPlace): Promise<void> {
  if (flags.checkpoint) notify("--dry-run does not read the checkpoint, so it also lists what would be replayed.");
  // A dry step never asks a worker to read a file.
  const noWorker = (): Promise<never> => Promise.reject(new Error("A dry run has no workers."));
  const pipeline = usesCache(flags) ? new Pipeline(origin, workingDirectory(), noWorker) : undefined;
  const { ranks, nodes } = taskOptionsOf(flags);
  const planner = pipeline && new CommandPlanner(pipeline, RUN_COMMAND_OPTIONS, { dryRun: true, ranks, nodes });
  let failure: Error | undefined;
  const printer = new OutputPrinter({
    isUnordered: true,
    spoolDirectory: origin.directory,
    onFailure(error) {
      failure = error as Error;
    },
  });
  try {
    // Waiting for each line keeps the printer from ever needing its directory.
    for await (const command of commandsOfLine(line, flags, { whenReady: () => printer.finish() })) {
      if (failure) break;
      const end = await planner?.start(command).ended;
      if (end?.kind === "failed") {
        notify(`${describeCommand(command)} would fail: ${messageOf(end.error)}`);
        process.exitCode = 1;
      } else if (end?.kind !== "upToDate") {
        const stdout = Buffer.from(`${joinShell(command.line)}\n`).toString("latin1");
        printer.add(0, { stdout, tag: command.tag });
      }
    }
  } finally {
    pipeline?.close(new BatchpoolError("CLOSED", "The dry run is over."));
  }
  if (failure === undefined) return;
  if (codeOf(failure) !== "EPIPE") throw failure;
  process.exitCode = 1;
}
