// A runner appends each outcome of a batch to a nameless file before it starts the next task. That wakes nobody, yet
// when a task blocks or kills the runner, the worker has what was finished and knows exactly which task it was.
// The file's mode is the one way back, since a runner reads no orders during a batch: read-only means "start no more".
import { closeSync, fchmodSync, ftruncateSync, openSync, readSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { BatchpoolError, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { fstatSync, writeSync } from "../../common/original-fs.js";
import { pack, unpackWhole } from "../pack.js";
import type { Outcome } from "../../values/types.js";

const [OPEN, SEALED] = [0o600, 0o400];

/** The runner's side. Gives the bytes written: 0 if there was no room, and the batch must end here. */
export function appendToJournal(descriptor: number, outcome: Outcome): number {
  const bytes = typeof outcome === "number" ? packNumber(outcome) : pack(outcome);
  try {
    return writeSync(descriptor, bytes, 0, bytes.length) === bytes.length ? bytes.length : 0;
  } catch {
    return 0;
  }
}

export const isStopRequested = (descriptor: number): boolean => (fstatSync(descriptor).mode & 0o777) === SEALED;

const FLOAT_64 = 0xcb;
const numberBytes = Buffer.alloc(9, FLOAT_64);
const numberView = new DataView(numberBytes.buffer, numberBytes.byteOffset);

/** The same format as `pack`, into one buffer that is used again. */
function packNumber(value: number): Buffer {
  numberView.setFloat64(1, value);
  return numberBytes;
}

/** The worker's side. */
export class RunnerJournal {
  readonly descriptor: number;
  private wasSealed = false;

  /** Uses the first of `directories` that it can write in. */
  constructor(directories: string[]) {
    const problems: string[] = [];
    for (const directory of directories) {
      const path = join(directory, `batchpool-${process.pid}-${Math.random().toString(36).slice(2)}`);
      try {
        this.descriptor = openSync(path, "ax+", OPEN);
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
    return unpackWhole(bytes.subarray(0, readSync(this.descriptor, bytes, 0, bytes.length, 0))) as Outcome[];
  }

  /** The runner can still append, and stops when it notices. */
  requestStop(): void {
    try {
      fchmodSync(this.descriptor, SEALED);
      this.wasSealed = true;
    } catch (error) {
      notify(`Cannot cut a batch short, so it runs to its end: ${messageOf(error)}`);
    }
  }

  clear(): void {
    // The mode first: some file systems look at it again to truncate.
    if (this.wasSealed) fchmodSync(this.descriptor, OPEN);
    this.wasSealed = false;
    ftruncateSync(this.descriptor);
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
