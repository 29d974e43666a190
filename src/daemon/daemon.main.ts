// A project's scheduler in the background. It gets its options, and replies, over Node's channel to its parent.
import type { BatchpoolError } from "../common/errors.js";
import { exitStatusFor } from "../common/exit-status.js";
import { runDaemon, type DaemonOptions } from "./daemon.js";
import type { LaunchReply } from "./launch.js";
import { daemonLogPath } from "./project.js";

process.title = "batchpool scheduler";
// A log that cannot be written is no reason to stop.
process.stderr.on("error", () => {});
process.once("message", (options) => void run(options as DaemonOptions));

async function run(options: DaemonOptions): Promise<void> {
  try {
    const onReady = (connectionFile: string): void => reply({ connectionFile });
    const wasFirst = await runDaemon({ ...options, logPath: daemonLogPath(options.project) }, onReady);
    if (!wasFirst) reply({});
  } catch (error) {
    process.exitCode = exitStatusFor(error);
    const { code, message, ...details } = error as BatchpoolError;
    reply({ error: { code, message, details } });
  }
}

/** Does nothing if the parent has gone, or has had its reply. */
function reply(message: LaunchReply): void {
  if (process.connected) process.send?.(message, () => undefined);
}
