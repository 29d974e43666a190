// Commands that are themselves an `mpirun`.
import { basename } from "node:path";
import { tellWorker } from "../pipe.js";

/** Also Debian's names, such as `mpirun.mpich`. */
const MPI_LAUNCHER = /^mpi(run|exec)(\.\w+)?$/;

export function isMpirun(file: string): boolean {
  return MPI_LAUNCHER.test(basename(file));
}

/** On a Slurm node, points to `ranks`. The driver prints the text once. */
export function tellOfOwnMpirun(file: string): void {
  if (!isMpirun(file) || process.env.SLURMD_NODENAME === undefined) return;
  const text =
    "A task's own mpirun knows of no other task, so its ranks may share their CPUs, on any node of the job. " +
    "To give them CPUs of their own, run the program itself with the option `ranks` (--task-ranks).";
  tellWorker({ type: "notice", text });
}
