import { rowsFor } from "../../batch/options/row.js";
import { COMMON_OPTIONS } from "../../batch/options/table.js";
import { originFor } from "../../client/remote-channel.js";
import { newSubdirectory, parseClusterOptions } from "../../cluster/options.js";
import { notify } from "../../common/notify.js";
import { absolutePath } from "../../common/paths.js";
import { ensureScheduler } from "../../daemon/ensure.js";
import { visibleValuesDirectory } from "../../protocol/connection-file.js";
import { clusterOptions, flagFor } from "../cluster-flags.js";
import { ConnectedRun } from "./connected-run.js";
import type { RunFlags } from "./flags.js";
import type { RunPlace } from "./run-place.js";

/** The size of its jobs is not known here. A scheduler that adapts must see enough of the work to ask for more. */
const ASSUMED_SLOTS = 1000;

/** The commands go to a shared scheduler, which has its own jobs. Only the run's record is made here. */
export function placeAtScheduler(connectionFile: string, flags: RunFlags, runDirectory?: string): RunPlace {
  const { directory: parent, runName, ...others } = clusterOptions(flags);
  const ignored = Object.keys(others).map(flagFor);
  if (flags.jobs !== undefined) ignored.push("--jobs");
  if (ignored.length > 0) {
    notify(
      `This runs on the workers of the scheduler that BATCHPOOL_SCHEDULER names, without ${ignored.join(", ")}. ` +
        "Unset the variable to give the run jobs of its own.",
    );
  }
  const settings = parseClusterOptions(rowsFor(COMMON_OPTIONS, "local"), { directory: parent, runName });
  const directory = runDirectory ?? newSubdirectory(settings.directory);
  let run: ConnectedRun | undefined;
  return {
    directory,
    origin: originFor(visibleValuesDirectory(absolutePath(connectionFile))),
    slots: ASSUMED_SLOTS,
    async open() {
      // If the scheduler cannot be used, this says that it came from the variable.
      await ensureScheduler();
      run = await ConnectedRun.open({ connectionFile, directory, name: settings.runName });
      return run;
    },
    onLastItem() {},
    close: async (cause) => run?.close(cause),
  };
}
