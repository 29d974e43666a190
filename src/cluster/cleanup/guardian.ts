import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Socket } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { programPath } from "../../common/package.js";
import { READ_WITHOUT_LIMIT } from "../../common/shell.js";
import type { GuardedQueue } from "../backends/backend.js";
import { DriverRecordWriter } from "./driver-record.js";
import { encodeChange, type CleanupOrder, type OrderChange } from "./order.js";

// A shell waits in place of node, since it costs next to nothing. It holds the text of guardian.js, because the package
// may be gone by the time that it is needed. Then it reads the order from a pipe. A newline dismisses it, and otherwise
// the pipe closes, however the driver ends. Node then gets the program on stdin, and the order on descriptor 3.
// If node or a site's own adapter is away, it tries again for an hour.
const WAIT_THEN_CLEAN_UP = `
trap '' HUP INT TERM USR1
PATH=$PATH:/usr/bin:/bin
unset program order
program=$(cat <&3) || exit
exec 3<&-
IFS= ${READ_WITHOUT_LIMIT} -r order && exit
pause=1
while [ "$pause" -le 85 ]; do
  cd "$PWD" || cd /
  printf %s "$order" | { printf %s "$program" | "$0" --input-type=module - --piped; } 3<&0 && exit
  sleep "$pause"
  pause=$((pause + 1))
done`;

/**
 * A process that outlives the driver, and cleans up if the cluster was not closed. That covers SIGKILL, and needs no
 * signal handler, so the user's own handlers and the exit status are as they would be without batchpool.
 * In case the guardian dies together with the driver, this also keeps the driver's record.
 */
export class Guardian {
  readonly #record: DriverRecordWriter;
  readonly #cluster: ClusterToGuard;
  #queue?: GuardedQueue;
  #pipe?: Socket;

  constructor(cluster: ClusterToGuard) {
    this.#cluster = cluster;
    this.#record = new DriverRecordWriter(cluster.directory, cluster.tagPrefix);
  }

  start(): void {
    try {
      this.#spawnShell();
    } catch (error) {
      warnOfNoGuardian(error);
    }
    this.#send({ ...this.#cluster, ...(this.#queue && changeBetween(undefined, this.#queue)) });
  }

  /** Says how to cancel the jobs, should this process die now. */
  update(queue: GuardedQueue): void {
    const change = changeBetween(this.#queue, queue);
    this.#queue = queue;
    if (Object.keys(change).length === 0) return;
    this.#send(change);
    if (change.system || change.jobs || change.endedIds) this.#record.write(queue);
    else if (!queue.isSubmitting) this.#record.flush();
  }

  /** Lets the guardian go. If jobs may remain, it cancels them first, and waits for no successor. */
  dismiss(areJobsGone: boolean): void {
    if (areJobsGone) this.#pipe?.write("\n");
    else this.#send({ successorMs: 0 });
    // Before the pipe closes, so that the record cannot be written after the guardian has deleted it.
    this.#record.close(areJobsGone);
    this.#pipe?.end();
    this.#pipe = undefined;
  }

  #spawnShell(): void {
    const path = programPath("guardian.js");
    const program = openSync(path, "r");
    try {
      // The path is there only to show in `ps` what this shell is.
      const child = spawn("/bin/sh", ["-c", WAIT_THEN_CLEAN_UP, process.execPath, path], {
        detached: true,
        stdio: ["pipe", "ignore", "ignore", program],
        env: { ...process.env, NODE_OPTIONS: "" },
      });
      const onError = (error: Error): void => {
        if (this.#pipe) warnOfNoGuardian(error);
        this.#pipe = undefined;
      };
      child.on("error", onError).unref();
      this.#pipe = child.stdin as Socket;
      this.#pipe.on("error", onError).unref();
    } finally {
      closeSync(program);
    }
  }

  #send(change: OrderChange): void {
    this.#pipe?.write(encodeChange(change));
  }
}

type ClusterToGuard = Pick<CleanupOrder, "directory" | "tagPrefix" | "successorMs">;

/** Only changes are sent, so that a thousand submissions do not each repeat a thousand ids. */
function changeBetween(before: GuardedQueue | undefined, after: GuardedQueue): OrderChange {
  const change: OrderChange = {};
  if (!isDeepStrictEqual(before?.system, after.system)) change.system = after.system;
  if (before?.isSubmitting !== after.isSubmitting) change.isSubmitting = after.isSubmitting;
  const jobs = [...after.jobs.values()].filter((job) => before?.jobs.get(job.id) !== job);
  if (jobs.length > 0) change.jobs = jobs;
  const endedIds = [...(before?.jobs.keys() ?? [])].filter((id) => !after.jobs.has(id));
  if (endedIds.length > 0) change.endedIds = endedIds;
  return change;
}

function warnOfNoGuardian(cause: unknown): void {
  notify(`If this process is killed, nothing will cancel its jobs: no guardian runs (${messageOf(cause)}).`);
}
