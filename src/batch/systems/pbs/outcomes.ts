// How a job of PBS or Torque ended, from its exit status or from the system's log.
import { outcomeOfExit } from "../../outcome.js";
import type { JobOutcome } from "../../system.js";

export type PbsName = "pbs" | "torque";
type Verdict = Omit<JobOutcome, "state">;

const SIGNAL_BASE = 256;
const SIGTERM = 15;

// A job that passes a limit is stopped with SIGTERM.
const WALLTIME: Verdict = { result: "timeout", signal: SIGTERM, reason: "It reached its walltime." };
const CPU_TIME: Verdict = { result: "timeout", signal: SIGTERM, reason: "It reached its limit of CPU time." };
const MEMORY: Verdict = { result: "out-of-memory", signal: SIGTERM, reason: "It used more memory than it asked for." };
const CPUS: Verdict = { result: "failed", signal: SIGTERM, reason: "It used more CPUs than it asked for." };
const NODE_LOST: Verdict = { result: "lost", reason: "PBS lost its connection to the job's first node." };

/** A negative exit status is the system's own verdict. */
const VERDICTS: Record<PbsName, Record<number, Verdict | undefined>> = {
  pbs: { [-29]: WALLTIME, [-28]: CPU_TIME, [-27]: MEMORY, [-26]: MEMORY, [-25]: CPUS, [-24]: CPUS, [-20]: NODE_LOST },
  torque: { [-12]: CPU_TIME, [-11]: WALLTIME, [-10]: MEMORY },
};
const VERDICT_OF_LIMIT = new Map(
  Object.entries({ walltime: WALLTIME, cput: CPU_TIME, mem: MEMORY, vmem: MEMORY, ncpus: CPUS }),
);

/** `status` is NaN if the job's record has none. */
export function outcomeOfStatus(name: PbsName, state: string, status: number): JobOutcome {
  if (Number.isNaN(status)) {
    if (state === "M") return { result: "unknown", state, reason: "It was moved to another server, and ended there." };
    return { result: state === "X" ? "unknown" : "cancelled", state };
  }
  if (status < 0)
    return { result: "failed", reason: `Its exit status is ${status}.`, ...VERDICTS[name][status], state };
  if (status < SIGNAL_BASE) return outcomeOfExit(state, status);
  const signal = status - SIGNAL_BASE;
  return { result: signal === SIGTERM ? "cancelled" : "failed", state, signal };
}

/** Without a job history, a line such as `=>> PBS: job killed: walltime 7 exceeded limit 5` is all that remains. */
export function outcomeInLog(log: string): JobOutcome | undefined {
  const [, cause, limit = ""] = /=>> PBS: job killed: ((\w+).*)/.exec(log) ?? [];
  if (cause === undefined) return undefined;
  const verdict = VERDICT_OF_LIMIT.get(limit) ?? { result: "failed", reason: `PBS killed it: ${cause}.` };
  return { ...verdict, state: verdict.result === "timeout" ? "TIMEOUT" : "FAILED" };
}
