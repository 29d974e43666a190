// When the `GraceTime` of a preempted job begins, Slurm sends SIGTERM to its steps, and not to its script. So the ranks of
// an MPI task get the signal, and the worker of a job of one node does not.
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { isBeingPreempted } from "../../slurm-toolkit/preemption.js";
import { tellWorker } from "../pipe.js";

/** For a task whose step Slurm has cancelled. If that was preemption, all goes on as if the whole job had had the signal. */
export async function endJobIfPreempted(jobId: string): Promise<void> {
  try {
    if (!(await isBeingPreempted(jobId))) return;
  } catch (error) {
    return notify(`Cannot tell whether preemption has ended an MPI task, which therefore fails: ${messageOf(error)}`);
  }
  tellWorker({ type: "preempted" });
  process.kill(process.pid, "SIGTERM");
}
