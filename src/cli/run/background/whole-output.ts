// `batchpool logs` with no task: all that a detached run has printed.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { codeOf } from "../../../common/errors.js";
import { notify } from "../../../common/notify.js";
import { MiB } from "../../../common/units.js";
import { withFileIfPresent } from "../../../host/files.js";
import type { RunRecord } from "../../../monitor/record/run-record.js";
import { readMasterJobFile } from "./master-job-file.js";
import { RunWatch } from "./master-job-watch.js";
import { hasOutputFiles, OUTPUT_FILES, waitForLastLines } from "./output-files.js";

const LOOK_EVERY_MS = 250;

/** False for a run that printed to its own terminal. */
export function hasWholeOutput(run: RunRecord): boolean {
  return hasOutputFiles(run) || readMasterJobFile(run.clusterDirectory) !== undefined;
}

/** Prints the run's stdout on stdout, and its stderr on stderr. With `follow` it goes on until the run is over. */
export async function printWholeOutput(run: RunRecord, { follow = false }: { follow?: boolean }): Promise<void> {
  const copies = (["stdout", "stderr"] as const).map((stream) => new OutputCopy(run, stream));
  const watch = new RunWatch(run);
  try {
    if (run.header.isQueued) notify("The run's master job has not started it, so it has printed nothing yet.");
    for (;;) {
      // What is there is printed first, since it may take ten seconds to learn whether more is to come.
      for (const copy of copies) await copy.printNewPart();
      if (!follow || (await watch.status()).state !== "running") break;
      await sleep(LOOK_EVERY_MS);
    }
    await waitForLastLines(run);
    for (const copy of copies) await copy.printNewPart();
  } catch (error) {
    // A reader such as `head` has seen enough.
    if (codeOf(error) !== "EPIPE") throw error;
  } finally {
    watch.close();
  }
}

class OutputCopy {
  readonly #path: string;
  readonly #stream: "stdout" | "stderr";
  readonly #write: (bytes: Uint8Array) => Promise<void>;
  #position = 0;
  #inode?: number;

  constructor(run: RunRecord, stream: "stdout" | "stderr") {
    this.#path = join(run.directory, OUTPUT_FILES[stream]);
    this.#stream = stream;
    this.#write = promisify<Uint8Array, void>((bytes, done) => void process[stream].write(bytes, done));
    // A write that fails rejects.
    process[stream].on("error", () => {});
  }

  async printNewPart(): Promise<void> {
    for (let bytes; (bytes = await this.#readSome())?.length;) await this.#write(bytes);
  }

  #readSome(): Promise<Uint8Array | undefined> {
    return withFileIfPresent(this.#path, async (file) => {
      const { ino, size } = await file.stat();
      if (this.#inode !== undefined && this.#inode !== ino) {
        if (this.#stream === "stdout") notify("The master job has started again, and so does the run's output.");
        this.#position = 0;
      }
      this.#inode = ino;
      const length = Math.max(0, Math.min(size - this.#position, MiB));
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, this.#position);
      this.#position += bytesRead;
      return buffer.subarray(0, bytesRead);
    });
  }
}
