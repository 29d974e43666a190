import { setTimeout as sleep } from "node:timers/promises";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { formatDuration } from "../common/units.js";
import { LeaseFile, type Lease } from "./lease.js";
import { isAlive } from "../host/heartbeat.js";
import { isRunning, type ProcessIdentity } from "../host/process-identity.js";
import { clustersDirectory, withNamedProjects, type Project } from "./project.js";
import { findDrivers, cleanUpAfterDriver } from "../cluster/cleanup/dead-drivers.js";

/** Closing a cluster waits for the batch system three times, for epilogues, and then for the workers. */
const PATIENCE_MS = 60_000;
const TELL_AFTER_MS = 3000;

type Process = Pick<ProcessIdentity, "host" | "pid">;

export interface StopReport {
  stopped: Process[];
  /** The jobs that dead drivers had left. */
  cancelledJobs: string[];
  /** Scripts that are alive, whose jobs were left alone. */
  liveDrivers: Process[];
  problems: string[];
}

/** Ends the project's schedulers, and sweeps up after its dead drivers. `directory` is another place to find those. */
export async function stopProject(project: Project, directory?: string): Promise<StopReport> {
  const report: StopReport = { stopped: [], cancelledJobs: [], liveDrivers: [], problems: [] };
  const attempt = (action: () => Promise<unknown>): Promise<unknown> =>
    action().catch((error) => report.problems.push(messageOf(error)));
  const sweep = async (cluster: string): Promise<number> =>
    report.cancelledJobs.push(...(await cleanUpAfterDriver(cluster)));
  const timer = setTimeout(notify, TELL_AFTER_MS, "Waiting for the scheduler, the batch system, or another host.");

  for (const file of withNamedProjects(project).map((each) => LeaseFile.latest(each))) {
    await attempt(async () => {
      const lease = file.read();
      if (!lease) return;
      if (await stopHolder(file, lease)) report.stopped.push({ host: lease.holder.host, pid: lease.holder.pid });
      // One that died may have been succeeded while it was watched.
      if (file.standing() !== "superseded") await sweep(lease.directory);
    });
  }
  for (const parent of new Set([clustersDirectory(project), directory ?? []].flat())) {
    await attempt(async () => {
      for (const { directory, holder, isAlive } of await findDrivers(parent)) {
        if (isAlive) report.liveDrivers.push({ host: holder.host, pid: holder.pid });
        else await attempt(() => sweep(directory));
      }
    });
  }
  clearTimeout(timer);
  return report;
}

/** Resolves once it has ended. Gives false if it had already. */
async function stopHolder(file: LeaseFile, { holder, state }: Lease): Promise<boolean> {
  if (state === "ended" || isRunning(holder) === false) return false;
  file.requestStop();
  signal(holder, "SIGCONT");
  signal(holder, "SIGTERM");
  const since = performance.now();
  const hasEnded = (): boolean => (file.read()?.state ?? "ended") === "ended";
  let wasAlive = isRunning(holder) === true;
  while (!(isRunning(holder) === undefined && hasEnded()) && (await isAlive(holder, file.path))) {
    wasAlive = true;
    if (performance.now() - since > PATIENCE_MS && !signal(holder, "SIGKILL")) {
      const scheduler = `The scheduler, process ${holder.pid} on ${holder.host},`;
      throw new BatchpoolError(
        "TIMEOUT",
        `${scheduler} has not ended in ${formatDuration(PATIENCE_MS)}. Kill it there.`,
      );
    }
    await sleep(20);
  }
  return wasAlive || hasEnded();
}

/** Only if the process is on this host, and is the very one that took the lease. */
function signal(holder: ProcessIdentity, name: NodeJS.Signals): boolean {
  try {
    return isRunning(holder) === true && process.kill(holder.pid, name);
  } catch (error) {
    if (codeOf(error) === "ESRCH") return true;
    throw error;
  }
}
