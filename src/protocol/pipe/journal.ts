// A runner's journal is a nameless file that it shares with its worker. The runner appends each outcome of a batch to
// it before it starts the next task. That wakes no other process, and yet when a task blocks or kills the runner, the
// worker has all that was finished and knows exactly which task it was.
//
// A runner reads its pipe only when a task waits for something, so the file's mode carries the requests that cannot wait
// for that. They are "start no more tasks" and, once the batch's deadline has seen to that, "abort the running one".
import { closeSync, fchmodSync, ftruncateSync, openSync, readSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { BatchpoolError, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { fstatSync, writeSync } from "../../common/original-fs.js";
import type { Outcome } from "../../values/types.js";
import { pack, unpackWhole } from "../pack.js";
import type { AbortReason } from "./messages.js";

const USUAL_MODE = 0o600;
const STOP_MODE = 0o400;
/** A file system that keeps no modes shows none of these. */
const ABORT_MODES: Record<AbortReason, number> = { cancelled: 0o100, timeout: 0o200, jobEnding: 0o300 };

// ---- The runner's side ----

/** Gives the number of bytes written. 0 means that there was no room, and that the batch must end here. */
export function appendToJournal(descriptor: number, outcome: Outcome): number {
  if (typeof outcome === "string" && outcome.length <= LONGEST_SHORT_TEXT) {
    return append(descriptor, textBytes, packShortText(outcome));
  }
  const bytes = typeof outcome === "number" ? packNumber(outcome) : pack(outcome);
  return append(descriptor, bytes, bytes.length);
}

function append(descriptor: number, bytes: Buffer, length: number): number {
  try {
    const written = writeSync(descriptor, bytes, 0, length);
    return written === length ? written : 0;
  } catch {
    // The outcome is not lost: it goes through the pipe when the batch ends.
    return 0;
  }
}

export function isStopRequested(descriptor: number): boolean {
  return modeOf(descriptor) === STOP_MODE;
}

export function requestedAbort(descriptor: number): AbortReason | undefined {
  const mode = modeOf(descriptor);
  return (Object.keys(ABORT_MODES) as AbortReason[]).find((reason) => ABORT_MODES[reason] === mode);
}

function modeOf(descriptor: number): number {
  return fstatSync(descriptor).mode & 0o777;
}

const FLOAT_64 = 0xcb;
const numberBytes = Buffer.alloc(9, FLOAT_64);
const numberView = new DataView(numberBytes.buffer, numberBytes.byteOffset);

/** Gives the same format as `pack`, in one buffer that is used again. A long map of numbers gains about a tenth. */
function packNumber(value: number): Buffer {
  numberView.setFloat64(1, value);
  return numberBytes;
}

const STRING_16 = 0xda;
const TEXT_HEADER_BYTES = 3;
const LONGEST_SHORT_TEXT = 1024;
/** A character takes at most three bytes. */
const textBytes = Buffer.alloc(TEXT_HEADER_BYTES + 3 * LONGEST_SHORT_TEXT, STRING_16);

/** The same for the JSON of a small record, in two fifths of the time of `pack`. Gives its length in `textBytes`. */
function packShortText(text: string): number {
  const length = textBytes.write(text, TEXT_HEADER_BYTES);
  textBytes.writeUInt16BE(length, 1);
  return TEXT_HEADER_BYTES + length;
}

// ---- The worker's side ----

export class RunnerJournal {
  readonly descriptor: number;
  #mode = USUAL_MODE;

  /** Creates the file in the first of `directories` that can be written to. */
  constructor(directories: string[]) {
    const problems: string[] = [];
    for (const directory of directories) {
      const path = join(directory, `batchpool-${process.pid}-${Math.random().toString(36).slice(2)}`);
      try {
        this.descriptor = openSync(path, "ax+", USUAL_MODE);
        unlinkSync(path);
        return;
      } catch (error) {
        problems.push(messageOf(error));
      }
    }
    throw new BatchpoolError(
      "STORAGE_FAILED",
      `Cannot create a scratch file: ${problems.join("; ")}. Set \`localDirectory\`.`,
    );
  }

  read(): Outcome[] {
    const bytes = Buffer.allocUnsafe(fstatSync(this.descriptor).size);
    const length = readSync(this.descriptor, bytes, 0, bytes.length, 0);
    return unpackWhole(bytes.subarray(0, length)) as Outcome[];
  }

  /** The runner can still append, because it has the file open already. */
  requestStop(): void {
    if (this.#mode === USUAL_MODE) this.#request(STOP_MODE);
  }

  requestAbort(reason: AbortReason): void {
    this.#request(ABORT_MODES[reason]);
  }

  #request(mode: number): void {
    try {
      fchmodSync(this.descriptor, mode);
      this.#mode = mode;
    } catch (error) {
      notify(`Cannot stop a batch early, so it runs until its time is up: ${messageOf(error)}`);
    }
  }

  /** Prepares the journal for the next batch. `mayHoldOutcomes` is false after a batch of one task. */
  reset(mayHoldOutcomes: boolean): void {
    // The mode comes first, because some file systems refuse to truncate a read-only file.
    if (this.#mode !== USUAL_MODE) fchmodSync(this.descriptor, USUAL_MODE);
    this.#mode = USUAL_MODE;
    if (mayHoldOutcomes) ftruncateSync(this.descriptor);
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
