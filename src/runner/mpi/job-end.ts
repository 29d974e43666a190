// The end of a job may reach the ranks of an MPI task before their worker, since Slurm signals one step after another.
// When the `GraceTime` of a preempted job begins, it does not signal the job's script at all, which is the worker of a job
// of one node.
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { isJobEnding } from "../../slurm-toolkit/job-end.js";
import { tellWorker } from "../pipe.js";

/** For a task whose step Slurm has cancelled. If its job is ending, all goes on as if the signal had come here too. */
export async function followEndOfJob(jobId: string): Promise<void> {
  try {
    if (!(await isJobEnding(jobId))) return;
  } catch (error) {
    return notify(`Cannot tell whether the end of its job has stopped an MPI task, so it fails: ${messageOf(error)}`);
  }
  tellWorker({ type: "jobIsEnding" });
  process.kill(process.pid, "SIGTERM");
}
