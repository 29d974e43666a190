import { commandOutput } from "../host/batch-command.js";
import { slurmEnvironment } from "./commands.js";

/** Whether Slurm has chosen this job for preemption. It runs on for the site's `GraceTime`. */
export async function isBeingPreempted(jobId: string): Promise<boolean> {
  const words = ["squeue", "--noheader", `--jobs=${jobId}`, "--Format=JobID,PreemptTime"];
  const reply = await commandOutput(words, { env: slurmEnvironment() });
  // One element of an array has the array's id, for which squeue lists them all.
  const rows = reply.split("\n").map((line) => line.trim().split(/\s+/));
  return rows.some(([id, preemptedAt]) => id === jobId && Number(preemptedAt) > 0);
}
