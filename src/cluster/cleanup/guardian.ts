import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { notify } from "../../common/notify.js";
import { programPath } from "../../common/package.js";
import type { GuardedQueue } from "../backends/backend.js";
import { DriverRecord } from "./driver-record.js";

/** What guardian.main.ts cleans up. */
export interface CleanupOrder extends Partial<GuardedQueue> {
  /** The cluster's own subdirectory. */
  directory?: string;
  tagPrefix: string;
  /** Wait this long first, and do nothing if another scheduler has written the connection file meanwhile. */
  successorMs?: number;
}

// A shell costs next to nothing while it waits. The pipe closes however the driver ends; its last line is the order.
const WAIT_THEN_CLEAN = `
trap '' HUP INT TERM
while IFS= read -r line; do remains=$line; done
[ -z "$remains" ] || exec "$0" "$1" "$remains"`;

/**
 * A process that outlives the driver, and cleans up if the cluster was not closed. That covers SIGKILL, and needs no
 * signal handler, so the user's own handlers and the exit status are as they would be without batchpool.
 */
export class Guardian {
  readonly #trace = new DriverRecord();
  #pipe?: Socket;

  constructor(private remains: CleanupOrder) {}

  start(): void {
    const child = spawn("/bin/sh", ["-c", WAIT_THEN_CLEAN, process.execPath, programPath("guardian.js")], {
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
    this.update({});
  }

  update(changes: Partial<CleanupOrder>): void {
    this.remains = { ...this.remains, ...changes };
    this.#pipe?.write(`${JSON.stringify(this.remains)}\n`);
    if (changes.system) this.#trace.update(this.remains);
  }

  /** Ends it. Unless all is clean, it cleans up first. */
  dismiss(isClean: boolean): void {
    this.update({ successorMs: 0 });
    this.#trace.end(isClean);
    this.#pipe?.end(isClean ? "\n" : "");
    this.#pipe = undefined;
  }
}
