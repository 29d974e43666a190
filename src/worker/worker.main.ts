// What a job script starts: `batchpool worker` without the rest of the command.
import { exitStatusFor } from "../common/exit-status.js";
import { parseWorkerFlags } from "./flags.js";
import { runWorker } from "./worker.js";

async function main(): Promise<void> {
  await runWorker(parseWorkerFlags(process.argv.slice(2)));
}

main().catch((error) => (process.exitCode = exitStatusFor(error)));
