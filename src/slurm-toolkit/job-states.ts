type Phase = "pending" | "running" | "ending" | "ended";
type Result = "completed" | "failed" | "cancelled" | "timeout" | "out-of-memory" | "lost";

export interface SlurmState {
  name: string;
  code: string;
  phase: Phase;
  /** For a job that has ended. */
  result?: Result;
}

const inPhase = (phase: Phase, codes: Record<string, string>): SlurmState[] =>
  Object.entries(codes).map(([name, code]) => ({ name, code, phase }));
const ended = (result: Result, codes: Record<string, string>): SlurmState[] =>
  inPhase("ended", codes).map((state) => ({ ...state, result }));

export const SLURM_STATES: readonly SlurmState[] = [
  ...inPhase("pending", { PENDING: "PD", REQUEUED: "RQ", REQUEUE_FED: "RF", REQUEUE_HOLD: "RH" }),
  ...inPhase("pending", { RESV_DEL_HOLD: "RD", SPECIAL_EXIT: "SE" }),
  // It is being requeued ahead of other jobs. We know no short code for it.
  ...inPhase("pending", { EXPEDITING: "EXPEDITING" }),
  ...inPhase("running", { RUNNING: "R", CONFIGURING: "CF", RESIZING: "RS", SIGNALING: "SI" }),
  ...inPhase("running", { STOPPED: "ST", SUSPENDED: "S" }),
  ...inPhase("ending", { COMPLETING: "CG", STAGE_OUT: "SO" }),
  ...ended("completed", { COMPLETED: "CD" }),
  ...ended("failed", { FAILED: "F" }),
  ...ended("cancelled", { CANCELLED: "CA", REVOKED: "RV" }),
  ...ended("timeout", { TIMEOUT: "TO", DEADLINE: "DL" }),
  ...ended("out-of-memory", { OUT_OF_MEMORY: "OOM" }),
  ...ended("lost", { NODE_FAIL: "NF", BOOT_FAIL: "BF", PREEMPTED: "PR" }),
];

const BY_WORD = new Map(SLURM_STATES.flatMap((state) => [state.name, state.code].map((word) => [word, state])));

/** The state for a long name or a short code, as in `CANCELLED by 1000`, `CANCELLED+` or `PD`. */
export function readState(text: string): SlurmState | undefined {
  return BY_WORD.get(/^\w+/.exec(text.trim().toUpperCase())?.[0] ?? "");
}
