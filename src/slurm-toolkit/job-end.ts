import { commandOutput } from "../host/batch-command.js";
import { slurmEnvironment } from "./commands.js";

/** Whether Slurm is ending a job that still has processes. One that it preempts runs on for the site's `GraceTime`. */
export async function isJobEnding(jobId: string): Promise<boolean> {
  const words = ["squeue", "--noheader", `--jobs=${jobId}`, "--Format=JobID,State,PreemptTime"];
  const reply = await commandOutput(words, { env: slurmEnvironment() });
  const rows = reply.split("\n").map((line) => line.trim().split(/\s+/));
  // One element of an array has the array's id, for which squeue lists them all.
  const [, state, preemptedAt] = rows.find(([id]) => id === jobId) ?? [];
  return state === "COMPLETING" || Number(preemptedAt) > 0;
}
