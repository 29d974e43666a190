// A pipe that a launcher's programs write to, one after another. It passes to the next program only when no process
// holds it open any more, so the late output of a background child never lands in another command's result.
import { constants } from "node:fs";
import { Socket, type OnReadOpts, type SocketConstructorOpts } from "node:net";
import { codeOf } from "../../common/errors.js";
import { closeSync, openSync, readSync } from "../../common/original-fs.js";
import { KiB, MiB } from "../../common/units.js";
import { pathOf } from "./command-launcher-script.js";

const FOR_READING = constants.O_RDONLY | constants.O_NONBLOCK;
/** The most that a pipe can be made to hold. More than that comes from a process that is still writing. */
const LARGEST_PIPE_BYTES = 1 * MiB;

const buffer = Buffer.allocUnsafeSlow(64 * KiB);

export class LauncherPipe {
  readonly descriptor: number;
  readonly #onData: (data: Buffer) => void;
  /** A new one for each program would cost more than all else that the runner does for a command. */
  #reader: Socket | undefined;
  /** The runner's own writing end, which keeps `#reader` from seeing the end of the pipe. */
  #writer: number | undefined;
  #isClosed = false;

  /** `path` names the pipe in /proc. */
  constructor(path: string, onData: (data: Buffer) => void) {
    this.descriptor = openSync(path, FOR_READING);
    this.#onData = onData;
  }

  /** Call this before each program. */
  listen(): void {
    this.#writer ??= openSync(pathOf(this.descriptor), constants.O_WRONLY);
    if (this.#reader !== undefined) return;
    const callback = (length: number): boolean => {
      this.#onData(Buffer.copyBytesFrom(buffer, 0, length));
      return true;
    };
    const fd = openSync(pathOf(this.descriptor), FOR_READING);
    const options: SocketConstructorOpts & { onread: OnReadOpts } = {
      fd,
      writable: false,
      onread: { buffer, callback },
    };
    this.#reader = new Socket(options);
  }

  /** Call this when the program has ended. Gives a promise if other processes still hold the pipe. */
  readToEnd(): Promise<void> | undefined {
    this.#closeWriter();
    if (this.readWaiting() === "ended") {
      // Before the event loop lets the reader see that.
      if (!this.#isClosed) this.listen();
      return undefined;
    }
    return new Promise((resolve) => {
      this.#reader!.once("close", () => {
        this.#reader = undefined;
        resolve();
      });
    });
  }

  /** Passes on what the pipe holds now. */
  readWaiting(): "ended" | "open" {
    let total = 0;
    while (total <= LARGEST_PIPE_BYTES) {
      const length = this.#isClosed ? 0 : this.#readOnce();
      if (length === undefined) break;
      if (length === 0) return "ended";
      total += length;
      this.#onData(Buffer.copyBytesFrom(buffer, 0, length));
    }
    return this.#isClosed ? "ended" : "open";
  }

  /** A process that writes to the pipe after this gets SIGPIPE. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#closeWriter();
    this.#reader?.destroy();
    closeSync(this.descriptor);
  }

  #readOnce(): number | undefined {
    try {
      return readSync(this.descriptor, buffer, 0, buffer.length, null);
    } catch (error) {
      if (codeOf(error) === "EAGAIN") return undefined;
      throw error;
    }
  }

  #closeWriter(): void {
    if (this.#writer !== undefined) closeSync(this.#writer);
    this.#writer = undefined;
  }
}
