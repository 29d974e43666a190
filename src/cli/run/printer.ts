import { PacedOutput } from "../../common/paced-output.js";
import { MiB } from "../../common/units.js";
import { Spool, type Spooled } from "./spool.js";

/** With this much output waiting only for the reader, no more commands start until the reader has taken all of it. */
const MAX_BACKLOG_BYTES = 16 * MiB;

export interface PrinterOptions {
  isUnordered: boolean;
  /** Where output waits that does not fit in memory. */
  spoolDirectory: string;
  /** Told when the reader has fallen too far behind, and when it has caught up. */
  setPaused(isPaused: boolean): void;
  onFailure(error: unknown): void;
}

type CommandOutputs<Content> = Record<"stdout" | "stderr", Content>;

/** Prints each command's output in one piece, at the reader's pace: in the order of the items, or as the commands end. */
export class OutputPrinter {
  readonly #options: PrinterOptions;
  readonly #spool: Spool;
  readonly #outputs: CommandOutputs<PacedOutput>;
  /** By their place in the order of printing. */
  readonly #waiting = new Map<number, CommandOutputs<Spooled>>();
  #addedCount = 0;
  /** The outputs before this place wait for no other command. */
  #readyCount = 0;
  #printedCount = 0;
  /** The size of the outputs that are ready and not yet printed. */
  #backlogBytes = 0;
  #isPaused = false;
  #printing: Promise<void> = Promise.resolve();

  constructor(options: PrinterOptions) {
    this.#options = options;
    this.#spool = new Spool(options.spoolDirectory);
    this.#outputs = {
      stdout: new PacedOutput(process.stdout, (error) => options.onFailure(error)),
      stderr: new PacedOutput(process.stderr, (error) => options.onFailure(error)),
    };
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  /** `index` is the item's. The texts have one character for each byte. */
  add(index: number, { stdout, stderr }: CommandOutputs<string>): void {
    const place = this.#options.isUnordered ? this.#addedCount : index;
    this.#addedCount++;
    this.#waiting.set(place, { stdout: this.#spool.put(stdout), stderr: this.#spool.put(stderr) });
    if (place !== this.#readyCount) return;

    const isPrinting = this.#printedCount < this.#readyCount;
    for (let ready = this.#waiting.get(place); ready !== undefined; ready = this.#waiting.get(this.#readyCount)) {
      this.#backlogBytes += sizeOf(ready);
      this.#readyCount++;
    }
    if (this.#backlogBytes >= MAX_BACKLOG_BYTES) this.#setPaused(true);
    if (!isPrinting) this.#printing = this.#printReady().catch((error: unknown) => this.#options.onFailure(error));
  }

  /** Resolves when all output that waits for no other command has been printed. */
  whenPrinted(): Promise<void> {
    return this.#printing;
  }

  async #printReady(): Promise<void> {
    while (this.#printedCount < this.#readyCount) {
      const next = this.#waiting.get(this.#printedCount)!;
      this.#waiting.delete(this.#printedCount);
      for (const stream of ["stdout", "stderr"] as const) {
        const output = this.#outputs[stream];
        for (const piece of this.#spool.take(next[stream])) {
          output.write(piece);
          if (output.isBackedUp) await output.whenCaughtUp();
        }
      }
      this.#backlogBytes -= sizeOf(next);
      this.#printedCount++;
    }
    this.#setPaused(false);
  }

  #setPaused(isPaused: boolean): void {
    if (isPaused !== this.#isPaused) this.#options.setPaused(isPaused);
    this.#isPaused = isPaused;
  }
}

function sizeOf({ stdout, stderr }: CommandOutputs<Spooled>): number {
  return stdout.length + stderr.length;
}
