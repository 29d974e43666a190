import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { notify } from "../../common/notify.js";
import { programPath } from "../../common/package.js";
import type { GuardedQueue } from "../backends/backend.js";
import { DriverRecordWriter } from "./driver-record.js";

/** What guardian.main.ts cleans up. It has no `system` before the first submission. */
export interface CleanupOrder extends Partial<GuardedQueue> {
  /** The cluster's own subdirectory. A master job has none. */
  directory?: string;
  tagPrefix: string;
  /** Wait this long first, and do nothing if another scheduler has written the connection file meanwhile. */
  successorMs?: number;
}

// A shell waits in place of node, since it costs next to nothing. Each line that it reads is a `CleanupOrder`. The pipe
// closes however the driver ends, and the shell then runs node on the last line, unless that is empty.
const WAIT_THEN_CLEAN_UP = `
trap '' HUP INT TERM
while IFS= read -r line; do order=$line; done
[ -z "$order" ] || exec "$0" "$1" "$order"`;

/**
 * A process that outlives the driver, and cleans up if the cluster was not closed. That covers SIGKILL, and needs no
 * signal handler, so the user's own handlers and the exit status are as they would be without batchpool.
 * In case the guardian dies together with the driver, this also keeps the driver's record.
 */
export class Guardian {
  readonly #record: DriverRecordWriter;
  #order: CleanupOrder;
  #pipe?: Socket;

  constructor(order: CleanupOrder & { directory: string }) {
    this.#order = order;
    this.#record = new DriverRecordWriter(order.directory, order.tagPrefix);
  }

  start(): void {
    const child = spawn("/bin/sh", ["-c", WAIT_THEN_CLEAN_UP, process.execPath, programPath("guardian.js")], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
      env: { ...process.env, NODE_OPTIONS: "" },
    });
    const onError = ({ message }: Error): void => {
      if (this.#pipe) notify(`If this process is killed, nothing will cancel its jobs: no guardian runs (${message}).`);
      this.#pipe = undefined;
    };
    this.#pipe = child.stdin as Socket;
    this.#pipe.on("error", onError).unref();
    child.on("error", onError).unref();
    this.#sendOrder();
  }

  /** Says how to cancel the jobs, should this process die now. */
  update(queue: GuardedQueue): void {
    this.#order = { ...this.#order, ...queue };
    this.#sendOrder();
    this.#record.write(queue.system);
  }

  /** Lets the guardian go. If jobs may remain, it cancels them first, and waits for no successor. */
  dismiss(areJobsGone: boolean): void {
    this.#order = { ...this.#order, successorMs: 0 };
    this.#sendOrder();
    this.#record.close(areJobsGone);
    if (areJobsGone) this.#pipe?.write("\n");
    this.#pipe?.end();
    this.#pipe = undefined;
  }

  #sendOrder(): void {
    this.#pipe?.write(`${JSON.stringify(this.#order)}\n`);
  }
}
