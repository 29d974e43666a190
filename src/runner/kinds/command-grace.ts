// A command's `grace`: SIGTERM for all its processes, and the time for each to end, also after the command itself has.
import { setTimeout as sleep } from "node:timers/promises";
import { descendantsSince, readStat, signalIfPossible } from "../../host/processes.js";
import type { RankPlacement } from "../../protocol/mpi.js";
import type { SrunMessages } from "../mpi/srun-messages.js";
import { terminateAll } from "../mpi/terminate.js";
import { hasSigtermCome, whenSigtermIsSettled } from "../sigterm.js";
import { spawnProgram, type Program, type ProgramRequest } from "./command-program.js";

const POLL_MS = 50;

/** Only an MPI task has a `placement`, and only on Slurm a `step`. */
interface Ranks {
  placement: RankPlacement | undefined;
  step: SrunMessages | undefined;
}

/** A launcher would not do: it tells no pid, and the SIGTERM at the end of a job would end it before its program. */
export function spawnWithGrace(request: ProgramRequest, signal: AbortSignal, ranks: Ranks): Program {
  signal.throwIfAborted();
  const program = spawnProgram(request);
  let wasKilled = false;
  return {
    ended: endWithGrace(program, signal, ranks, () => wasKilled).then(() => program.ended),
    kill() {
      wasKilled = true;
      program.kill();
    },
  };
}

/** Resolves when the program has ended and, if `signal` has aborted, all that it started. The worker limits that wait. */
async function endWithGrace(
  program: Program & { pid?: number },
  signal: AbortSignal,
  { placement, step }: Ranks,
  wasKilled: () => boolean,
): Promise<void> {
  const { pid } = program;
  if (pid === undefined) return;
  // Absent on a system without /proc.
  const startTicks = readStat(pid)?.startTicks;
  const terminate = (): void => {
    // The batch system has signalled every process of the job itself, or the ranks. A second signal could end their clean-up.
    if (hasSigtermCome() || step?.wasCancelled) return;
    if (startTicks === undefined) signalIfPossible(pid, "SIGTERM");
    else terminateAll(descendantsSince(startTicks), pid, placement);
  };
  signal.addEventListener("abort", terminate);
  await program.ended;
  await whenSigtermIsSettled();
  signal.removeEventListener("abort", terminate);
  if (startTicks === undefined || !signal.aborted) return;
  while (!wasKilled() && descendantsSince(startTicks).length > 0) await sleep(POLL_MS);
}
