import { Client } from "batchpool";
import { execa } from "execa";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { programPath } from "../../src/common/package.js";
import { OPEN_CHANNEL } from "../../src/protocol/channel.js";
import { SchedulerServer } from "../../src/scheduler/server.js";
import { scratchDirectory } from "./scratch.js";

/** A scheduler with no cluster around it, for workers that are started by hand. */
export async function bareScheduler({ advertise = ["127.0.0.1"], ...options } = {}) {
  const directory = scratchDirectory();
  const server = new SchedulerServer({
    directory: join(directory, "cluster"),
    heartbeatTimeoutMs: 30_000,
    ...options,
  });
  onTestFinished(() => server.close());
  await server.listen({ bind: "127.0.0.1", advertise });
  return { server, directory, client: new Client({ [OPEN_CHANNEL]: () => server.openChannel() }) };
}

export function startWorker(connectionFile, ...flags) {
  const worker = execa(process.execPath, [programPath("worker.cjs"), connectionFile, "--cores=1", ...flags], {
    reject: false,
  });
  onTestFinished(async () => {
    worker.kill();
    await worker;
  });
  return worker;
}
