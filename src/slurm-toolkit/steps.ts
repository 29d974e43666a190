// The steps of a job that this process is in.
import { commandOutput } from "../host/batch-command.js";
import { slurmEnvironment } from "./commands.js";

export interface JobStep {
  /** As scancel takes it. */
  id: string;
  name: string;
  /** The srun that started it. The host has no domain. */
  srun: { host: string; pid: number };
}

const STEP_LINE = /^StepId=(\S+) .*? Name=(.*) Network=.* SrunHost:Pid=([^.:\s]+)\S*:(\d+)/gm;

/** Sends the signal to the tasks of those of the job's steps that `isWanted` picks. Gives those steps. */
export async function signalSteps(
  jobId: string,
  signal: "TERM" | "KILL",
  isWanted: (step: JobStep) => boolean,
): Promise<JobStep[]> {
  const options = { env: slurmEnvironment() };
  const reply = await commandOutput(["scontrol", "--oneliner", "show", "step", jobId], options);
  const steps = readSteps(reply).filter(isWanted);
  if (steps.length > 0) await commandOutput(["scancel", `--signal=${signal}`, ...steps.map(({ id }) => id)], options);
  return steps;
}

export function readSteps(reply: string): JobStep[] {
  return [...reply.matchAll(STEP_LINE)].map(([, id = "", name = "", host = "", pid]) => {
    return { id, name, srun: { host, pid: Number(pid) } };
  });
}
