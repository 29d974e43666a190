import { setImmediate as nextTurn } from "node:timers/promises";
import { codeOf } from "../../common/errors.js";
import { PacedOutput } from "../../common/paced-output.js";
import { KiB } from "../../common/units.js";
import { storageFailed } from "../../host/files.js";
import { Spool, type OutputText, type OutputTexts, type Spooled } from "./spool.js";

/** Writing to a file or a terminal never waits, so the printer gives way to the event loop after this long. */
const LONGEST_TURN_MS = 50;
/** Tagged lines are written together, up to about this much. */
const TAGGED_BYTES = 64 * KiB;
const NO_OUTPUT: OutputTexts = ["", "", ""];

export interface PrinterOptions {
  isUnordered: boolean;
  /** Where output waits that does not fit in memory. */
  spoolDirectory: string;
  onFailure(error: unknown): void;
}

export interface PrintedOutput {
  stdout?: OutputText;
  stderr?: OutputText;
  /** It comes before each line, with a tab. */
  tag?: string;
}

/** Prints each command's output in one piece, at the reader's pace: in the order of the items, or as the commands end. */
export class OutputPrinter {
  readonly #options: PrinterOptions;
  readonly #spool: Spool;
  readonly #stdout: PacedOutput;
  readonly #stderr: PacedOutput;
  /** The outputs in the order of printing, from the place `#firstPlace` on. It has holes for unfinished commands. */
  #waiting: (Spooled | undefined)[] = [];
  #firstPlace = 0;
  /** Where in `#waiting` the next output to print is. */
  #next = 0;
  #addedCount = 0;
  #expectsMore = true;
  #isStopped = false;
  #printing?: Promise<void>;

  constructor(options: PrinterOptions) {
    this.#options = options;
    this.#spool = new Spool(options.spoolDirectory);
    this.#stdout = new PacedOutput(process.stdout, (error) => this.#fail(failureToWrite("stdout", error)));
    this.#stderr = new PacedOutput(process.stderr, (error) => this.#fail(failureToWrite("stderr", error)));
  }

  /** `index` is the item's. */
  add(index: number, { stdout = "", stderr = "", tag }: PrintedOutput): void {
    const place = this.#options.isUnordered ? this.#addedCount : index;
    this.#addedCount++;
    const prefix = tag === undefined ? "" : Buffer.from(`${tag}\t`).toString("latin1");
    const isEmpty = stdout === "" && stderr === "";
    this.#waiting[place - this.#firstPlace] = isEmpty ? NO_OUTPUT : this.#spool.put([prefix, stdout, stderr]);
    if (this.#waiting[this.#next] !== undefined) this.#startPrinting();
  }

  /**
   * Gives a promise if much output waits for the reader, which resolves when the reader has taken it. Output that waits
   * for an earlier command does not count.
   */
  whenReaderKeepsUp(): Promise<void> | undefined {
    return this.#spool.isUsingFile ? this.#printing : undefined;
  }

  /** Prints what is left, also the outputs that have waited for a command that will never end. */
  async finish(): Promise<void> {
    this.#expectsMore = false;
    this.#startPrinting();
    await this.#printing;
    // A stream tells of a write that has failed only on the next tick.
    await new Promise((resolve) => process.nextTick(resolve));
  }

  /** Nothing more is printed. */
  stop(): void {
    this.#isStopped = true;
  }

  #startPrinting(): void {
    this.#printing ??= this.#printReady().catch((error: unknown) => this.#fail(error));
  }

  async #printReady(): Promise<void> {
    // This must not end before `#printing` has been set.
    await Promise.resolve();
    let turnStart = performance.now();
    while (this.#next < this.#waiting.length && !this.#isStopped) {
      const spooled = this.#waiting[this.#next];
      if (spooled === undefined && this.#expectsMore) break;
      this.#moveOn();
      if (spooled === undefined || spooled === NO_OUTPUT) continue;
      for (const [output, piece] of this.#piecesOf(spooled)) {
        if (this.#isStopped) break;
        output.write(piece);
        if (output.isBackedUp) await output.whenCaughtUp();
        if (performance.now() - turnStart < LONGEST_TURN_MS) continue;
        await nextTurn();
        turnStart = performance.now();
      }
      this.#spool.release(spooled);
    }
    this.#printing = undefined;
  }

  #moveOn(): void {
    this.#waiting[this.#next] = undefined;
    this.#next++;
    // To shorten the list only when half of it is printed keeps the cost for each output constant.
    if (2 * this.#next < this.#waiting.length) return;
    this.#waiting = this.#waiting.slice(this.#next);
    this.#firstPlace += this.#next;
    this.#next = 0;
  }

  *#piecesOf(spooled: Spooled): Generator<[PacedOutput, Buffer]> {
    const [tag = [], stdout = [], stderr = []] = this.#spool.read(spooled);
    const prefix = Array.from(tag, (piece) => piece.toString("latin1")).join("");
    for (const piece of prefix ? withPrefix(prefix, stdout) : stdout) yield [this.#stdout, piece];
    for (const piece of prefix ? withPrefix(prefix, stderr) : stderr) yield [this.#stderr, piece];
  }

  #fail(error: unknown): void {
    this.stop();
    this.#options.onFailure(error);
  }
}

/** A reader that has gone is no fault, and the run knows it by its code. */
function failureToWrite(stream: "stdout" | "stderr", cause: Error): Error {
  if (codeOf(cause) === "EPIPE") return cause;
  return storageFailed("write", `the run's ${stream}`, cause, { advice: "Free some space, or send it elsewhere." });
}

/** A carriage return starts a line too, as in GNU parallel. Unlike there, no tag is put between it and a newline. */
function* withPrefix(prefix: string, pieces: Iterable<Buffer>): Generator<Buffer> {
  let previous = "\n";
  for (const piece of pieces) {
    let text = "";
    for (const [line] of piece.toString("latin1").matchAll(/[^\r\n]*[\r\n]|[^\r\n]+/g)) {
      const startsLine = previous === "\n" || (previous === "\r" && line !== "\n");
      text += startsLine ? prefix + line : line;
      previous = line.at(-1)!;
      if (text.length < TAGGED_BYTES) continue;
      yield Buffer.from(text, "latin1");
      text = "";
    }
    yield Buffer.from(text, "latin1");
  }
}
