import type { Command } from "commander";
import { absolutePath } from "../common/paths.js";
import { addRunArgument, openNamedRun, type RunLocationFlags } from "./run-argument.js";

export function addReportCommand(program: Command): void {
  addRunArgument(program.command("report"))
    .description("Save a run's report as one HTML file, during the run or after it.")
    .requiredOption("--output <file>", "the file to write, such as run.html")
    .action(async (run: string | undefined, flags: RunLocationFlags & { output: string }) => {
      const [{ saveReport }, { RunView }] = await Promise.all([
        import("../monitor/report.js"),
        import("../monitor/run-view.js"),
      ]);
      const path = absolutePath(flags.output);
      await saveReport(new RunView(await openNamedRun(run, flags)), path);
      console.log(path);
    });
}
