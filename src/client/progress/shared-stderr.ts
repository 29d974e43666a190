import { fstatSync } from "node:fs";

type OutputStream = typeof process.stdout | typeof process.stderr;

const NEWLINE = 0x0a;

/**
 * Writes progress to stderr. If that is a terminal, it also wraps the `write` methods of the streams that print there,
 * so that progress can keep out of the way of the script's own output. Otherwise it leaves the streams alone.
 */
export class SharedStderr {
  /** Whether the script has left a line unfinished on the terminal, such as a prompt. */
  isMidLine = false;
  readonly #write = process.stderr.write.bind(process.stderr);
  readonly #restorers: (() => void)[];
  #beforeOutput?: () => void;

  /** `beforeOutput` is called before the script writes to the terminal. */
  constructor(beforeOutput?: () => void) {
    this.#beforeOutput = beforeOutput;
    this.#restorers = streamsOnTerminal().map((stream) => this.#watch(stream));
  }

  write(text: string): void {
    this.#write(text, (error) => {
      // The reader may have gone, as `head` does. That is no reason to end the run with an unhandled "error" event.
      if (error) process.stderr.once("error", () => {});
    });
  }

  /** Gives the streams their own `write` back. */
  release(): void {
    this.#beforeOutput = undefined;
    for (const restore of this.#restorers) restore();
  }

  /** Gives the function that stops watching. */
  #watch(stream: OutputStream): () => void {
    const ownWrite = Object.getOwnPropertyDescriptor(stream, "write");
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    const wrapper = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      this.#beforeOutput?.();
      const result = write(chunk, ...rest);
      if (chunk.length > 0) this.isMidLine = !endsLine(chunk);
      return result;
    };
    stream.write = wrapper;
    return () => {
      // If other code has wrapped our wrapper since, ours has to stay. It passes everything on.
      if (stream.write !== wrapper) return;
      if (ownWrite) Object.defineProperty(stream, "write", ownWrite);
      else Reflect.deleteProperty(stream, "write");
    };
  }
}

/** The streams whose output appears on stderr's terminal. There are none if stderr is not a terminal. */
function streamsOnTerminal(): OutputStream[] {
  const { stderr } = process;
  if (!stderr.isTTY) return [];
  const { stdout } = process;
  // A pipe to `tee` or the like most likely ends on the terminal too.
  return stdout.isTTY || fstatSync(stdout.fd).isFIFO() ? [stdout, stderr] : [stderr];
}

function endsLine(chunk: string | Uint8Array): boolean {
  if (typeof chunk !== "string") return chunk.at(-1) === NEWLINE;
  // eslint-disable-next-line no-control-regex -- A colour is often reset after the newline.
  return /\n(\x1b\[[\d;]*m)*$/.test(chunk.slice(-32));
}
