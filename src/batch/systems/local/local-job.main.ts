// Supervises one job of the local system, detached from whoever submitted it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync } from "node:fs";
import { constants } from "node:os";
import { codeOf, messageOf } from "../../../common/errors.js";
import { replaceFile } from "../../../host/files.js";
import { startHeartbeat } from "../../../host/heartbeat.js";
import { after } from "../../../common/timer.js";
import type { JobOutcome } from "../../system.js";
import { cancelPath, jobPath, outcomePath, type JobLaunch } from "./spool.js";

const CANCEL_CHECK_MS = 100;
const KILL_WAIT_MS = 5000;

type Cause = Pick<JobOutcome, "result" | "state">;
const CANCELLED: Cause = { result: "cancelled", state: "CANCELLED" };
const TIMEOUT: Cause = { result: "timeout", state: "TIMEOUT" };
const FAILED: Cause = { result: "failed", state: "FAILED" };
const COMPLETED: Cause = { result: "completed", state: "COMPLETED" };

const launch = JSON.parse(process.argv[2] ?? "") as JobLaunch;
startHeartbeat(jobPath(launch.directory));
const outcome = await supervise(launch).catch((error: unknown) => ({ ...FAILED, reason: messageOf(error) }));
replaceFile(outcomePath(launch.directory), JSON.stringify(outcome));
process.exit();

async function supervise({ directory, command, stdout, stderr, seconds }: JobLaunch): Promise<JobOutcome> {
  const [program = "", ...args] = command;
  const job = spawn(program, args, { detached: true, stdio: ["ignore", openSync(stdout, "a"), openSync(stderr, "a")] });
  const signalAll = (signal: NodeJS.Signals): void => {
    try {
      if (job.pid !== undefined) process.kill(-job.pid, signal);
    } catch (error) {
      if (codeOf(error) !== "ESRCH" && codeOf(error) !== "EPERM") throw error; // no process of the job is left
    }
  };
  let stoppedBy: Cause | undefined;
  const stop = (cause: Cause): void => {
    if (stoppedBy) return;
    stoppedBy = cause;
    signalAll("SIGTERM");
    setTimeout(signalAll, KILL_WAIT_MS, "SIGKILL");
  };
  // The job stops too if its directory is deleted, since nobody could then cancel it or read its results.
  setInterval(() => {
    if (existsSync(cancelPath(directory)) || !existsSync(directory)) stop(CANCELLED);
  }, CANCEL_CHECK_MS);
  process.on("SIGTERM", () => stop(CANCELLED));
  if (seconds) after(seconds * 1000, () => stop(TIMEOUT));

  const [exitCode, signal] = (await once(job, "exit")) as [number, null] | [null, NodeJS.Signals];
  signalAll("SIGKILL"); // as a batch system ends what a job leaves behind
  const cause = stoppedBy ?? (exitCode === 0 ? COMPLETED : FAILED);
  return signal ? { ...cause, signal: constants.signals[signal] } : { ...cause, exitCode };
}
