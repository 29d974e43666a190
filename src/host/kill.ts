// Ends what a task has started.
//
// The tasks of an srun are children of Slurm's daemon, perhaps on other nodes. SIGKILL for srun, and for the copy of
// itself that it keeps for that very case, leaves them running. So an srun gets SIGTERM, on which it kills its step, and
// exits once the step has ended.
import { setTimeout as sleep } from "node:timers/promises";
import { processTable, signalIfPossible, type ProcessStat } from "./processes.js";

/** srun signals its step at once. It takes longer to exit only if it waits for a node or a controller that is silent. */
const SRUN_END_LIMIT_MS = 15_000;
const POLL_MS = 20;

export function isSrun({ name }: ProcessStat): boolean {
  return name === "srun";
}

/**
 * Kills a runner, and all that its tasks have started. Its process group would not be enough: `timeout`, `mpirun` and
 * shells with job control make groups of their own, and a `detached` child a session. If there are Slurm steps to wait
 * for, this gives a promise, which tells whether they have ended in time.
 */
export function killRunner(pid: number): Promise<boolean> | undefined {
  // The runner leads a session.
  const sessions = new Set([pid]);
  if (membersOf(sessions).some(([, stat]) => isSrun(stat))) {
    return endSteps(sessions).finally(() => killGroups(sessions, pid));
  }
  killGroups(sessions, pid);
  return undefined;
}

/** Kills a process and its descendants. Those whose parents have ended earlier are nobody's descendants any more. */
export function killTree(pid: number): void {
  // A process that is stopped starts no child that the table would lack.
  signalIfPossible(pid, "SIGSTOP");
  const table = processTable();
  // The loop also visits the processes that it adds on the way.
  const family = new Set([pid]);
  for (const member of family) {
    for (const [other, { parent }] of table) {
      if (parent === member) family.add(other);
    }
  }
  for (const member of family) {
    const stat = table.get(member);
    signalIfPossible(member, stat !== undefined && isSrun(stat) ? "SIGTERM" : "SIGKILL");
  }
  // If it is an srun, it has yet to act on its signal.
  signalIfPossible(pid, "SIGCONT");
}

/** The living processes of these sessions, and of those that they have started, which this adds to the set. */
function membersOf(sessions: Set<number>): [pid: number, stat: ProcessStat][] {
  const table = processTable();
  // The loop also visits the sessions that it adds on the way.
  for (const known of sessions) {
    for (const { parent, session } of table.values()) {
      if (table.get(parent)?.session === known) sessions.add(session);
    }
  }
  return [...table].filter(([, { session, isZombie }]) => sessions.has(session) && !isZombie);
}

/** The runner's own group comes last, because its watchdog is in that. */
function killGroups(sessions: Set<number>, runner: number): void {
  const groups = new Set(membersOf(sessions).map(([, { group }]) => group));
  groups.delete(runner);
  for (const group of [...groups, runner]) {
    // To `kill`, the groups 0 and 1 would mean our own, and every process.
    if (group > 1) signalIfPossible(-group, "SIGKILL");
  }
}

/** All else is killed at once, so that no script goes on to its next line when its srun has ended. */
async function endSteps(sessions: Set<number>): Promise<boolean> {
  const giveUpAt = performance.now() + SRUN_END_LIMIT_MS;
  const asked = new Set<number>();
  while (performance.now() < giveUpAt) {
    const members = membersOf(sessions).filter(([pid]) => pid !== process.pid);
    for (const [pid, stat] of members) if (!isSrun(stat)) signalIfPossible(pid, "SIGKILL");
    const sruns = members.filter(([, stat]) => isSrun(stat));
    if (sruns.length === 0) return true;
    for (const [pid] of sruns) {
      if (!asked.has(pid)) signalIfPossible(pid, "SIGTERM");
      asked.add(pid);
    }
    await sleep(POLL_MS);
  }
  return false;
}
