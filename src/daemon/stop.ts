import { listOwnDirectories } from "../host/files.js";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanUpAfterDriver, findDriver } from "../cluster/cleanup/dead-drivers.js";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { formatDuration } from "../common/units.js";
import { isAlive } from "../host/heartbeat.js";
import { isRunning, type ProcessIdentity } from "../host/process-identity.js";
import { LeaseFile, type Lease } from "./lease.js";
import { clustersDirectory, withNamedProjects, type Project } from "./project.js";

/** Long enough for a cluster to close, which waits for the batch system three times, for epilogues and for workers. */
const STOP_LIMIT_MS = 60_000;
const TELL_AFTER_MS = 3000;
const LOOK_EVERY_MS = 20;

type HostAndPid = Pick<ProcessIdentity, "host" | "pid">;

export interface StopReport {
  stopped: HostAndPid[];
  /** The jobs that dead drivers had left. */
  cancelledJobs: string[];
  /** Scripts that are alive, whose jobs were left alone. */
  liveDrivers: HostAndPid[];
  problems: string[];
}

/**
 * Ends the project's schedulers, and cancels the jobs of its dead drivers. `otherDirectory` is one more place to look
 * for those. A problem with one scheduler or driver goes into the report, and the others are still dealt with.
 */
export async function stopProject(project: Project, otherDirectory?: string): Promise<StopReport> {
  const report: StopReport = { stopped: [], cancelledJobs: [], liveDrivers: [], problems: [] };
  const parents = new Set([clustersDirectory(project)]);
  if (otherDirectory) parents.add(otherDirectory);

  const timer = setTimeout(notify, TELL_AFTER_MS, "Waiting for the scheduler, the batch system, or another host.");
  const projects = await attempt(report, () => withNamedProjects(project));
  for (const each of projects ?? []) await attempt(report, () => stopScheduler(each, report));
  for (const parent of parents) await attempt(report, () => cleanUpDeadDrivers(parent, report));
  clearTimeout(timer);
  return report;
}

/** Gives what `action` gives. If it fails, the report gets the problem. */
async function attempt<Result>(
  report: StopReport,
  action: () => Result | Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await action();
  } catch (error) {
    report.problems.push(messageOf(error));
    return undefined;
  }
}

async function stopScheduler(project: Project, report: StopReport): Promise<void> {
  const file = LeaseFile.latest(project);
  const lease = file.read();
  if (!lease) return;
  const wasRunning = await endDaemon(file, lease);
  if (wasRunning) report.stopped.push({ host: lease.holder.host, pid: lease.holder.pid });
  // If the daemon was dead, another may have adopted its jobs while this process waited.
  if (file.status() !== "superseded") await cleanUp(lease.directory, report);
}

async function cleanUpDeadDrivers(parent: string, report: StopReport): Promise<void> {
  // All at once, since each driver on another host takes up to ten seconds to judge.
  const lookUps = listOwnDirectories(parent).map((directory) => attempt(report, () => findDriver(directory)));
  for (const driver of await Promise.all(lookUps)) {
    if (driver === undefined) continue;
    if (driver.isAlive) report.liveDrivers.push({ host: driver.host, pid: driver.pid });
    else await attempt(report, () => cleanUp(driver.directory, report));
  }
}

async function cleanUp(directory: string, report: StopReport): Promise<void> {
  const { cancelled, problem } = await cleanUpAfterDriver(directory);
  // A scheduler's cluster that its lease has led to is met again among the dead drivers, if jobs remained.
  report.cancelledJobs = [...new Set([...report.cancelledJobs, ...cancelled])];
  if (problem && !report.problems.includes(problem)) report.problems.push(problem);
}

/** Resolves once the daemon has ended. Gives false if it had ended or died before. */
async function endDaemon(file: LeaseFile, { holder: daemon, state }: Lease): Promise<boolean> {
  if (state === "ended" || isRunning(daemon) === false) return false;
  // A signal needs no room on the disk.
  if (isRunning(daemon) === undefined) file.requestStop();
  signalIfHere(daemon, "SIGCONT");
  signalIfHere(daemon, "SIGTERM");

  const hasLeaseEnded = (): boolean => (file.read()?.state ?? "ended") === "ended";
  const isGone = async (): Promise<boolean> => {
    // On another host, the lease tells sooner than the heartbeat does.
    if (isRunning(daemon) === undefined && hasLeaseEnded()) return true;
    return !(await isAlive(daemon, file.path));
  };
  const since = performance.now();
  let wasSeenAlive = isRunning(daemon) === true;
  while (!(await isGone())) {
    wasSeenAlive = true;
    if (performance.now() - since > STOP_LIMIT_MS) killDaemon(daemon);
    await sleep(LOOK_EVERY_MS);
  }
  return wasSeenAlive || hasLeaseEnded();
}

function killDaemon(daemon: ProcessIdentity): void {
  if (isRunning(daemon) === undefined) {
    const scheduler = `The scheduler, process ${daemon.pid} on ${daemon.host},`;
    throw new BatchpoolError(
      "TIMEOUT",
      `${scheduler} has not ended in ${formatDuration(STOP_LIMIT_MS)}. Kill it there.`,
    );
  }
  signalIfHere(daemon, "SIGKILL");
}

/** Signals only a process that is on this host, and is the very one that took the lease. */
function signalIfHere(daemon: ProcessIdentity, signal: NodeJS.Signals): void {
  try {
    if (isRunning(daemon) === true) process.kill(daemon.pid, signal);
  } catch (error) {
    if (codeOf(error) !== "ESRCH") throw error;
  }
}
