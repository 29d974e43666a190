// Gets SIGTERM to the ranks of a command that has a `grace`. Their launcher would answer that signal by killing them.
import { hostname } from "node:os";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { isSrun } from "../../host/kill.js";
import { readStat, signalIfPossible } from "../../host/processes.js";
import type { RankPlacement } from "../../protocol/mpi.js";
import { signalSteps } from "../../slurm-toolkit/steps.js";

const MPIEXEC_PROCESS = /^(mpiexec|mpirun|orterun|prterun|hydra_)/;

/** `pids` are all of a command's processes on this node, and `root` is the one that the runner has started. */
export function terminateAll(pids: number[], root: number, placement: RankPlacement | undefined): void {
  const areRanksHere = placement?.nodes.length === 1;
  const sruns: number[] = [];
  for (const pid of pids) {
    const stat = readStat(pid);
    if (stat === undefined) continue;
    const isLauncher = areRanksHere && (pid === root || MPIEXEC_PROCESS.test(stat.name));
    if (isSrun(stat)) sruns.push(pid);
    else if (!isLauncher) signalIfPossible(pid, "SIGTERM");
  }
  if (sruns.length > 0) void terminateSteps(sruns);
}

/** If none of these has a step in this job, there are no ranks to spare, and they get the signal themselves. */
async function terminateSteps(sruns: number[]): Promise<void> {
  const jobId = process.env.SLURM_JOB_ID;
  const [host] = hostname().split(".");
  try {
    const steps = jobId
      ? await signalSteps(jobId, "TERM", ({ srun }) => srun.host === host && sruns.includes(srun.pid))
      : [];
    if (steps.length > 0) return;
  } catch (error) {
    notify(`A task's Slurm step is ended without its \`grace\`: ${messageOf(error)}`);
  }
  for (const pid of sruns) {
    // Slurm may have taken long to answer, and the pid may be another process's by now.
    const stat = readStat(pid);
    if (stat !== undefined && isSrun(stat) && stat.session === process.pid) signalIfPossible(pid, "SIGTERM");
  }
}
