// Points to `ranks` when a command on a Slurm node is itself an `mpirun`.
import { basename } from "node:path";
import { tellWorker } from "../pipe.js";

/** Also Debian's names, such as `mpirun.mpich`. */
const MPI_LAUNCHER = /^mpi(run|exec)(\.\w+)?$/;

/** The driver prints the text once. */
export function tellOfOwnMpirun(file: string): void {
  if (!MPI_LAUNCHER.test(basename(file)) || process.env.SLURMD_NODENAME === undefined) return;
  const text =
    "A task's own mpirun knows of no other task, so its ranks may share their CPUs, on any node of the job. " +
    "To give them CPUs of their own, run the program itself with the option `ranks` (--task-ranks).";
  tellWorker({ type: "notice", text });
}
