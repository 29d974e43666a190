// A project's scheduler in the background. It gets its order, and replies, over Node's channel to its parent.
import { BatchpoolError } from "../common/errors.js";
import { exitStatusFor } from "../common/exit-status.js";
import { runDaemon, type DaemonOrder } from "./daemon.js";
import type { DaemonReply } from "./launch.js";
import { logPath } from "./project.js";

process.title = "batchpool scheduler";
// A log that cannot be written is no reason to stop.
process.stderr.on("error", () => {});
process.once("message", (order) => void run(order as DaemonOrder));

async function run(order: DaemonOrder): Promise<void> {
  try {
    const onReady = (connectionFile: string): void => reply({ connectionFile });
    if (!(await runDaemon({ ...order, logPath: logPath(order.project) }, onReady))) reply({});
  } catch (error) {
    process.exitCode = exitStatusFor(error);
    const { code, message, ...details } = error as BatchpoolError;
    reply({ error: { code, message, details } });
  }
}

/** The parent may have gone. */
function reply(message: DaemonReply): void {
  if (process.connected) process.send!(message, () => undefined);
}
