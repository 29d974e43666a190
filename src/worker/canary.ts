// A process that does nothing, and that gets the SIGTERM at the end of a job before any program of a task does.
//
// Under `proctrack/linuxproc`, Slurm signals a job's processes one by one, each after all its descendants. On a busy node
// a shell can see its program die, go on and exit with 0, all before its runner has had the signal. But of a process's
// grandchildren, Slurm takes those of the child with the lowest pid first. So the canary is a grandchild of the worker,
// started before any runner, and runners look at it before they trust an outcome (runner/canary.ts).
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { READ_WITHOUT_LIMIT } from "../common/shell.js";

/**
 * Both shells end when the worker does, however it ends, since that closes their pipe. Their stdout ends at once. They
 * outlive SIGUSR1 as a runner does, since sites send that to a whole job as a warning.
 */
const SCRIPT = `
trap '' USR1
(exec >&-; ${READ_WITHOUT_LIMIT} nothing <&3) &
echo $!
exec >&-
wait
`;

/** Gives its pid. A worker that cannot start one says so, and works without. */
export async function startCanary(): Promise<number | undefined> {
  try {
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "batchpool-canary"], {
      stdio: ["ignore", "pipe", "ignore", "pipe"],
    });
    await once(shell, "spawn");
    const printed = await text(shell.stdout!);
    shell.unref();
    (shell.stdio[3] as Socket).unref();
    if (printed === "") throw new Error("/bin/sh could not start a process.");
    return Number(printed);
  } catch (error) {
    notify(`A program that the end of this job cuts short may pass for finished: ${messageOf(error)}`);
    return undefined;
  }
}
