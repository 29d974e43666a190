// A command's `grace`: SIGTERM for all its processes, and the time for each to end, also after the command itself has.
import { setTimeout as sleep } from "node:timers/promises";
import { descendantsSince, readStat, signalIfPossible } from "../../host/processes.js";
import { hasSigtermCome, whenSigtermIsSettled } from "../sigterm.js";

const POLL_MS = 50;

/** Resolves when the program has ended and, if `signal` has aborted, all that it started. The worker limits that wait. */
export async function endWithGrace(program: Promise<unknown> & { pid?: number }, signal: AbortSignal): Promise<void> {
  const { pid } = program;
  if (pid === undefined) return;
  // Absent on a system without /proc.
  const startTicks = readStat(pid)?.startTicks;
  const terminate = (): void => {
    // The batch system has signalled every process of the job itself.
    if (hasSigtermCome()) return;
    for (const member of startTicks === undefined ? [pid] : descendantsSince(startTicks))
      signalIfPossible(member, "SIGTERM");
  };
  signal.addEventListener("abort", terminate);
  await program;
  await whenSigtermIsSettled();
  signal.removeEventListener("abort", terminate);
  if (startTicks === undefined || !signal.aborted) return;
  while (descendantsSince(startTicks).length > 0) await sleep(POLL_MS);
}
