import { setTimeout as sleep } from "node:timers/promises";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { formatDuration } from "../common/units.js";
import { askScheduler } from "../protocol/ask.js";
import { connectionFilePath } from "../protocol/connection-file.js";
import { LeaseFile, type Lease } from "./lease.js";
import { isAlive } from "../host/heartbeat.js";
import { isRunning } from "../host/process-identity.js";
import { logPath, stopCommand, type Project } from "./project.js";
import type { DaemonRequest } from "./questions.js";

const LOOK_EVERY_MS = 20;
/** A process that has just been killed closes its sockets before it is seen to be gone. */
const DYING_MS = 200;
const TELL_AFTER_MS = 5000;
const PATIENCE_MS = 5 * 60_000;

export type Found =
  /** `lease` is its predecessor's, if it had one. */
  | { is: "absent"; file: LeaseFile; lease?: Lease }
  | { is: "answering"; lease: Lease; answer: unknown }
  | { is: "unreachable"; lease: Lease; error: BatchpoolError };

/** Puts a question to the project's scheduler. One that is starting or stopping is waited for. */
export async function findScheduler(project: Project, questionFor: (lease: Lease) => DaemonRequest): Promise<Found> {
  const since = performance.now();
  let hasTold = false;
  for (;;) {
    const file = LeaseFile.latest(project);
    const lease = file.read();
    if (!lease || lease.state === "ended" || isRunning(lease.holder) === false) return { is: "absent", file, lease };

    const waitedMs = performance.now() - since;
    let problem = waitedMs > PATIENCE_MS ? `It is still ${lease.state} after ${formatDuration(PATIENCE_MS)}.` : "";
    if (lease.state === "running") {
      try {
        return { is: "answering", lease, answer: await ask(lease, questionFor(lease)) };
      } catch (error) {
        problem = messageOf(error);
        await sleep(DYING_MS);
      }
    } else if (waitedMs > TELL_AFTER_MS && !hasTold) {
      hasTold = true;
      notify(`Waiting for the scheduler on ${lease.holder.host}, which is ${lease.state}. See ${logPath(project)}.`);
    }

    const isHeld = await isAlive(lease.holder, file.path);
    if (file.read()?.state !== lease.state) continue;
    if (!isHeld) return { is: "absent", file, lease };
    if (problem) return { is: "unreachable", lease, error: unreachable(project, lease, problem) };
    await sleep(LOOK_EVERY_MS);
  }
}

async function ask({ directory, holder, plan }: Lease, question: DaemonRequest): Promise<unknown> {
  // Its address would lead to whoever has that port on this host.
  if (plan.system === "local" && isRunning(holder) === undefined) {
    throw new Error("Its workers are local, so it listens only on that host.");
  }
  return await askScheduler(connectionFilePath(directory), JSON.stringify(question));
}

function unreachable(project: Project, { holder: { host, pid } }: Lease, problem: string): BatchpoolError {
  return new BatchpoolError(
    "CONNECTION_FAILED",
    `The project's scheduler is alive, as process ${pid} on ${host}, but does not answer here. ${problem} ` +
      `Use it from that host, or end it with ${stopCommand(project)}.`,
    { details: { host, pid } },
  );
}
