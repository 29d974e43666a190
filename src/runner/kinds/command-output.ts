// All that a command prints into a pipe flows through here, as it is written.
import { constants } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import { getHeapStatistics } from "node:v8";
import type { CommandOptions, StreamName } from "../../protocol/command.js";
import { tellWorker } from "../pipe.js";
import { hasLog } from "../task-log.js";

const DEFAULT_MAX_BUFFER = 100_000_000;
/** A character may take two bytes, and is copied a few times on its way to the driver. */
const HEAP_BYTES_PER_CHARACTER = 8;
/** How much of the end of stderr an error's message shows. */
export const STDERR_TAIL_LENGTH = 2000;

export class CommandOutputs {
  /** In characters, for each stream. */
  readonly limit: number;
  /** The stream that has gone beyond the limit, if one has. */
  overflowed: StreamName | undefined;
  readonly #options: CommandOptions;
  readonly #position: number;
  readonly #kept: Partial<Record<StreamName, KeptBytes>> = {};

  /** `position` is that of the command in its batch. */
  constructor(options: CommandOptions, position: number) {
    this.#options = options;
    this.#position = position;
    // The margin is for the last group of base64, and for a character that is cut in two.
    this.limit = Math.min(options.maxBuffer ?? DEFAULT_MAX_BUFFER, constants.MAX_STRING_LENGTH - 2 ** 20);
  }

  /** Whether the stream must come through `receive`. Otherwise the program writes straight to its destination. */
  needsPipe(stream: StreamName): boolean {
    const destination = this.#options[stream] ?? "pipe";
    return destination === "pipe" || (typeof destination === "string" && hasLog());
  }

  receive(stream: StreamName, data: Buffer): void {
    if (stream === this.overflowed) return;
    // This blocks while the task's `log` is behind.
    tellWorker({ type: "commandOutput", position: this.#position, stream, data });
    const destination = this.#options[stream] ?? "pipe";
    if (destination === "inherit") process[stream].write(data);
    if (destination !== "pipe") return;

    const kept = (this.#kept[stream] ??= new KeptBytes(this.#options.encoding ?? "utf8"));
    if (kept.characters <= this.limit) kept.add(data);
    if (kept.characters > this.limit) this.overflowed ??= stream;
  }

  /** Call this once, when the command has ended. */
  finish(): Record<StreamName, string> {
    return { stdout: this.#textOf("stdout"), stderr: this.#textOf("stderr") };
  }

  #textOf(stream: StreamName): string {
    const kept = this.#kept[stream];
    if (kept === undefined) return "";
    if (kept.characters > this.limit) {
      // A runner with little memory keeps less, so that the overflow is not reported as a lack of memory.
      const room = Math.floor(getHeapStatistics().total_available_size / HEAP_BYTES_PER_CHARACTER);
      return kept.takeFirst(Math.min(this.limit, room));
    }
    const text = kept.take();
    // The decoder has held back the last few bytes until now.
    if (text.length > this.limit) {
      this.overflowed ??= stream;
      return text.slice(0, this.limit);
    }
    if (this.#options.stripFinalNewline === false || !text.endsWith("\n")) return text;
    return text.slice(0, text.endsWith("\r\n") ? -2 : -1);
  }
}

/** Output stays bytes until the end, because those do not count towards the limit of the runner's heap. */
class KeptBytes {
  characters = 0;
  readonly #encoding: BufferEncoding;
  readonly #decoder: StringDecoder;
  readonly #chunks: Buffer[] = [];

  constructor(encoding: BufferEncoding) {
    this.#encoding = encoding;
    this.#decoder = new StringDecoder(encoding);
  }

  add(data: Buffer): void {
    this.#chunks.push(data);
    this.characters += this.#decoder.write(data).length;
  }

  take(): string {
    const bytes = this.#chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    // Node refuses to decode this many bytes at once, even if they make fewer characters.
    if (bytes > constants.MAX_STRING_LENGTH) return this.takeFirst(Infinity);
    return Buffer.concat(this.#chunks.splice(0)).toString(this.#encoding);
  }

  takeFirst(characters: number): string {
    const decoder = new StringDecoder(this.#encoding);
    let text = "";
    for (const chunk of this.#chunks.splice(0)) {
      if (text.length >= characters) break;
      text += decoder.write(chunk);
    }
    return (text + decoder.end()).slice(0, characters);
  }
}
