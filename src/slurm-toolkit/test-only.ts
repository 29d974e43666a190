// Asks sbatch whether it would take a script, without submitting it.
import { runBatchCommand } from "../host/batch-command.js";
import { SBATCH_FAILURES, slurmEnvironment } from "./commands.js";

/** Failures that are about this host, or about the cluster's state at the moment. */
const NOT_ABOUT_THE_SCRIPT =
  /configuration (source|file)|munge|authentication|submissions disabled|nodes are busy|down, drained or reserved/i;

export interface SbatchVerdict {
  /** `unknown` if sbatch could not run, or failed for a cause that is not the script's, such as a submit limit. */
  result: "accepted" | "refused" | "unknown";
  /** What went wrong, in sbatch's own words. */
  failure?: string;
}

export async function askSbatch(script: string | Uint8Array): Promise<SbatchVerdict> {
  const { exitCode, timedOut, failure } = await runBatchCommand(["sbatch", "--test-only"], {
    input: script,
    env: slurmEnvironment(),
  });
  if (failure === undefined) return { result: "accepted" };
  // 126 and 127 come from a wrapper that could not run the real sbatch.
  const hasAnswered = !timedOut && exitCode !== undefined && exitCode !== 126 && exitCode !== 127;
  const otherCauses = [SBATCH_FAILURES.limited, SBATCH_FAILURES.uncertain, NOT_ABOUT_THE_SCRIPT];
  const isRefused = hasAnswered && !otherCauses.some((cause) => cause.test(failure));
  return { result: isRefused ? "refused" : "unknown", failure };
}
