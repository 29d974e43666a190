// How the ranks of a step have ended. srun's exit code does not tell: it is the highest of all ranks', and so mostly that
// of one which srun has stopped because another had failed. Its messages do.
import { writeSync } from "node:fs";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import type { ProgramEnd, ProgramRequest } from "../kinds/command-program.js";

/** Such as `srun: error: node2: tasks 1-3: Exited with exit code 3`. */
const RANK_FAILED = /srun: error: (\S+): tasks? [\d,-]+: (.*)\n/g;
/** After this srun ends the step, and may yet exit with 0. */
const LAUNCH_FAILED = /srun: error: (task \d+ launch failed: .*)\n/;
/** Slurm prints this before it signals a step's ranks, which may then exit with any code. */
const STEP_CANCELLED = /\*\*\* STEP (\d+)\.\S+ ON \S+ CANCELLED AT /g;
/** Some sites' srun begins with this, in answer to our `--cpu-bind=none`, and despite `--quiet`. */
const NO_BINDING = "srun: cluster configuration lacks support for cpu binding\n";
/** More than any such line has. */
const LONGEST_LINE = 4096;
/** srun describes a signal as strsignal(3) does. */
const SIGNALS: Record<string, string> = {
  Aborted: "SIGABRT",
  "Bus error": "SIGBUS",
  "Floating point exception": "SIGFPE",
  "Illegal instruction": "SIGILL",
  "Segmentation fault": "SIGSEGV",
};

export class SrunMessages {
  readonly jobId: string;
  /** The node on which Slurm has found a rank killed for memory, if it has. */
  outOfMemoryOn: string | undefined;
  wasCancelled = false;
  /** Of the first rank that has failed by itself. */
  #firstFailure: ProgramEnd | undefined;
  /** srun's words for the first rank that Slurm could not start. */
  #launchFailure: string | undefined;
  #lastLine = "";

  constructor(jobId: string) {
    this.jobId = jobId;
  }

  /** The same request, with a stderr that is read here on its way. */
  listenTo(request: ProgramRequest): ProgramRequest {
    let destination = request.stderr;
    const onOutput: ProgramRequest["onOutput"] = (stream, printed) => {
      if (stream === "stdout") return request.onOutput(stream, printed);
      const isNoise = printed.toString("latin1", 0, NO_BINDING.length) === NO_BINDING;
      const data = isNoise ? printed.subarray(NO_BINDING.length) : printed;
      if (data.length === 0) return;
      this.read(data.toString("latin1"));
      if (destination === "pipe") return request.onOutput(stream, data);
      if (destination === "inherit") process.stderr.write(data);
      if (typeof destination !== "number") return;
      try {
        for (let at = 0; at < data.length;) at += writeSync(destination, data, at);
      } catch (error) {
        notify(`Cannot write the stderr of an MPI task to its file: ${messageOf(error)}`);
        destination = "inherit";
      }
    };
    return { ...request, stderr: "pipe", onOutput };
  }

  read(stderr: string): void {
    const text = this.#lastLine + stderr;
    this.#lastLine = text.slice(text.lastIndexOf("\n") + 1).slice(-LONGEST_LINE);
    // A rank may print the log of another job.
    this.wasCancelled ||= [...text.matchAll(STEP_CANCELLED)].some(([, jobId]) => jobId === this.jobId);
    this.#launchFailure ??= LAUNCH_FAILED.exec(text)?.[1];
    for (const [, node, how = ""] of text.matchAll(RANK_FAILED)) {
      if (how === "Out Of Memory") this.outOfMemoryOn ??= node;
      this.#firstFailure ??= ownFailureIn(how);
    }
  }

  /** `end` is the launcher's. */
  correct(end: ProgramEnd): ProgramEnd {
    if (this.#launchFailure !== undefined) {
      const message =
        `Slurm could not start a rank (${this.#launchFailure}). With \`srun --mpi=pmix\`, one cause is that the nodes ` +
        "share Slurm's TmpFS. Then set SLURM_PMIX_TMPDIR to a directory that is local to each " +
        "node, such as /dev/shm, or set the cluster's `mpiLauncher`.";
      return { startError: { code: undefined, message } };
    }
    // Ranks that leave in good order on SIGTERM have not done their work.
    if (this.wasCancelled && end.exitCode === 0) return { signal: "SIGTERM" };
    return end.exitCode ? (this.#firstFailure ?? end) : end;
  }
}

function ownFailureIn(how: string): ProgramEnd | undefined {
  const exitCode = Number(/^Exited with exit code (\d+)/.exec(how)?.[1]);
  // These are how a shell exits when SIGKILL or SIGTERM has ended its program.
  if (exitCode > 0 && exitCode !== 137 && exitCode !== 143) return { exitCode };
  const signal = SIGNALS[how.replace(" (core dumped)", "")];
  return signal === undefined ? undefined : { signal };
}
