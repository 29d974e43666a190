// The process that runs a stored line with no terminal. `--detach` starts one, and so does the master job of `--master`.
import { spawn, type ChildProcess } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { BatchpoolError, messageOf, type ErrorCode } from "../../../common/errors.js";
import { programPath } from "../../../common/package.js";
import { storageFailed } from "../../../host/files.js";
import { recordDirectory } from "../../../protocol/connection-file.js";
import { OWNER_ONLY } from "../stored/stored-line.js";
import { OUTPUT_FILES } from "./output-files.js";

export interface DriverOrder {
  /** The run's own directory. */
  directory: string;
  /** The command line that the user typed, for the record. */
  command: string[];
  isInMasterJob?: boolean;
  /** Set in a master job that may start again: the checkpoint to keep for that, if the run has no way of its own. */
  restartCheckpoint?: string;
}

/** The driver ends with its parent, unless it has been released. */
export type ToDriver = { type: "start"; order: DriverOrder } | { type: "release" };

/** The driver's one message, if the run as a whole has failed. */
export interface DriverFailure {
  code: ErrorCode;
  message: string;
}

export interface DriverExit {
  /** Absent if it was killed, or never started. */
  exitCode?: number;
  /** The same in words. */
  description: string;
  error?: BatchpoolError;
}

export class DriverProcess {
  readonly exited: Promise<DriverExit>;
  readonly #child: ChildProcess;

  /** With `isDetached` it has a session of its own, which the signals of a closing terminal do not reach. */
  constructor(order: DriverOrder, { isDetached }: { isDetached: boolean }) {
    const outputs = Object.values(OUTPUT_FILES).map((name) => openOutput(join(recordDirectory(order.directory), name)));
    try {
      const program = programPath("run-driver.js");
      // The directory is there only to show in `ps` which run this is.
      this.#child = spawn(process.execPath, [program, order.directory], {
        detached: isDetached,
        stdio: ["ignore", ...outputs, "ipc"],
      });
    } finally {
      for (const descriptor of outputs) closeSync(descriptor);
    }
    this.exited = whenExited(this.#child);
    void this.#send({ type: "start", order });
  }

  /** Lets this process end, and the driver go on. */
  async release(): Promise<void> {
    await this.#send({ type: "release" });
    if (this.#child.connected) this.#child.disconnect();
    this.#child.unref();
  }

  kill(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  /** Sending fails only if the driver has gone, which `exited` tells. */
  #send(message: ToDriver): Promise<void> {
    return new Promise((resolve) => {
      if (this.#child.connected) this.#child.send(message, () => resolve());
      else resolve();
    });
  }
}

function whenExited(child: ChildProcess): Promise<DriverExit> {
  return new Promise((resolve) => {
    let error: BatchpoolError | undefined;
    child.on("message", ({ code, message }: DriverFailure) => {
      error = new BatchpoolError(code, message);
    });
    child.on("error", (cause) => resolve({ description: messageOf(cause) }));
    child.once("close", (code, signal) => {
      resolve({ exitCode: code ?? undefined, description: signal ?? `exit code ${code}`, error });
    });
  });
}

function openOutput(path: string): number {
  try {
    return openSync(path, "a", OWNER_ONLY);
  } catch (cause) {
    throw storageFailed("write", path, cause);
  }
}
