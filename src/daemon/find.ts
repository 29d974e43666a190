import { setTimeout as sleep } from "node:timers/promises";
import { findClusterKind } from "../cluster/create-cluster.js";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { absolutePath } from "../common/paths.js";
import { formatDuration } from "../common/units.js";
import { isAlive } from "../host/heartbeat.js";
import { isRunning } from "../host/process-identity.js";
import { connectionFilePath } from "../protocol/connection-file.js";
import { LeaseFile, type Lease } from "./lease.js";
import { daemonLogPath, locateProject, stopCommand, withNamedProjects, type Project } from "./project.js";
import {
  askDaemon,
  type DaemonAnswer,
  type DaemonQuestion,
  type QuestionType,
  type SchedulerStatus,
} from "./questions.js";

const LOOK_EVERY_MS = 20;
/** A process that has just been killed closes its sockets up to this long before it is seen to be gone. */
const EXIT_DELAY_MS = 200;
const TELL_AFTER_MS = 5000;
/** How long to wait for a scheduler that is starting or stopping. */
const WAIT_LIMIT_MS = 5 * 60_000;

export type FoundScheduler<Answer> =
  | { kind: "absent"; latestLeaseNumber: number }
  | { kind: "answering"; lease: Lease; answer: Answer }
  | { kind: "unreachable"; lease: Lease; error: BatchpoolError };

export interface ProjectStatus extends SchedulerStatus {
  /** For one of several schedulers in a directory. */
  name?: string;
  dashboardUrl?: string;
}

/** Puts a question to the project's scheduler. One that is starting or stopping is waited for. */
export async function findScheduler<Type extends QuestionType>(
  project: Project,
  questionFor: (lease: Lease) => DaemonQuestion<Type>,
): Promise<FoundScheduler<DaemonAnswer<Type>>> {
  const since = performance.now();
  let hasTold = false;
  for (;;) {
    const file = LeaseFile.latest(project);
    const lease = file.read();
    const absent = { kind: "absent", latestLeaseNumber: file.number } as const;
    if (!lease || lease.state === "ended" || isRunning(lease.holder) === false) return absent;

    let problem: string | undefined;
    if (lease.state === "running") {
      try {
        return { kind: "answering", lease, answer: await askLeaseHolder(lease, questionFor(lease)) };
      } catch (error) {
        problem = messageOf(error);
        await sleep(EXIT_DELAY_MS);
      }
    } else {
      const waitedMs = performance.now() - since;
      if (waitedMs > WAIT_LIMIT_MS) problem = `It is still ${lease.state} after ${formatDuration(WAIT_LIMIT_MS)}.`;
      if (waitedMs > TELL_AFTER_MS && !hasTold) {
        hasTold = true;
        const log = daemonLogPath(project);
        notify(`Waiting for the scheduler on ${lease.holder.host}, which is ${lease.state}. See ${log}.`);
      }
    }

    const isDaemonAlive = await isAlive(lease.holder, file.path);
    // That can take ten seconds, in which the daemon may have moved on.
    if (file.read()?.state !== lease.state) continue;
    if (!isDaemonAlive) return absent;
    if (problem !== undefined) return { kind: "unreachable", lease, error: unreachable(project, lease, problem) };
    await sleep(LOOK_EVERY_MS);
  }
}

/** The status of each scheduler that runs for a project. With no `place`, `BATCHPOOL_SCHEDULER` is asked if it is set. */
export async function readSchedulerStatuses(
  place: string | undefined,
  type: "status" | "dashboard",
): Promise<ProjectStatus[]> {
  const connectionFile = process.env.BATCHPOOL_SCHEDULER;
  if (place === undefined && connectionFile) return [await askDaemon(absolutePath(connectionFile), { type })];
  const statuses = withNamedProjects(locateProject(place)).map(async (project) => {
    const found = await findScheduler(project, () => ({ type }));
    if (found.kind === "unreachable") throw found.error;
    return found.kind === "absent" ? [] : [{ name: project.name, ...found.answer }];
  });
  return (await Promise.all(statuses)).flat();
}

async function askLeaseHolder<Type extends QuestionType>(
  { directory, holder, plan }: Lease,
  question: DaemonQuestion<Type>,
): Promise<DaemonAnswer<Type>> {
  // Another host's loopback address would lead to whoever has that port on this host.
  const isElsewhere = isRunning(holder) === undefined;
  if (isElsewhere && findClusterKind(plan.system)?.isLoopbackOnly) {
    throw new Error("Its workers are local, so it listens only on that host.");
  }
  return await askDaemon(connectionFilePath(directory), question);
}

function unreachable(project: Project, { holder: { host, pid } }: Lease, problem: string): BatchpoolError {
  return new BatchpoolError(
    "CONNECTION_FAILED",
    `The project's scheduler is alive, as process ${pid} on ${host}, but does not answer here. ${problem} ` +
      `Use it from that host, or end it with ${stopCommand(project)}.`,
    { details: { host, pid } },
  );
}
