#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { exitStatusFor, WRONG_USAGE } from "../common/exit-status.js";
import { VERSION } from "../common/package.js";
import { addCancelCommand } from "./cancel.js";
import { addDoctorCommand } from "./doctor.js";
import { addLogsCommand } from "./logs.js";
import { addMasterCommand } from "./master.js";
import { addRerunCommand } from "./rerun.js";
import { addRunCommand } from "./run.js";
import { addRunsCommand } from "./runs.js";
import { addSchedulerCommand } from "./scheduler.js";
import { addScriptCommand } from "./script.js";
import { addCheckCommand } from "./check.js";
import { addNodesCommand } from "./nodes.js";
import { addPartitionsCommand } from "./partitions.js";
import { addReportCommand } from "./report.js";
import { addStatsCommand } from "./stats.js";
import { addStatusCommand } from "./status.js";
import { addStopCommand } from "./stop.js";
import { addTasksCommand } from "./tasks.js";
import { addWaitCommand } from "./wait.js";
import { addWorkerCommand } from "./worker.js";

const program = new Command("batchpool")
  .description("Borrow a batch cluster as an elastic pool of workers.")
  .version(VERSION)
  .enablePositionalOptions()
  .exitOverride();

addScriptCommand(program);
addMasterCommand(program);
addRunCommand(program);
addRerunCommand(program);
addRunsCommand(program);
addTasksCommand(program);
addLogsCommand(program);
addWaitCommand(program);
addCancelCommand(program);
addWorkerCommand(program);
addNodesCommand(program);
addPartitionsCommand(program);
addCheckCommand(program);
addStatsCommand(program);
addSchedulerCommand(program);
addStatusCommand(program);
addStopCommand(program);
addReportCommand(program);
addDoctorCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : WRONG_USAGE;
  else process.exitCode = exitStatusFor(error);
}
