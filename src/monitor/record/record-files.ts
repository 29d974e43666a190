// Writes the files of one run's record. What is appended goes to the system at once, so that it outlives a SIGKILL.
// What may have to wait for a file server is done in the background.
import * as fs from "node:fs";
import { join } from "node:path";
import { codeOf, messageOf } from "../../common/errors.js";
import { notifyOnce } from "../../common/notify.js";
import { replaceFile } from "../../host/files.js";
import { recordDirectory } from "../../protocol/connection-file.js";
import { RECORD_FILES, type RunEnd, type RunHeader, type RunProgress } from "./format.js";

const OWNER_ONLY = { file: 0o600, directory: 0o700 };
/** The progress is padded to this, so that each write replaces all of the one before, also on a full disk. */
const PROGRESS_BYTES = 512;
/** How often other hosts are shown what was written, and that the driver lives. */
const BEAT_MS = 1000;

type LineFile = "events" | "failed" | "frames";

export class RecordFiles {
  readonly #directory: string;
  readonly #onCancelRequest: () => void;
  #descriptors: Partial<Record<LineFile | "progress", number>> = {};
  readonly #unsynced = new Set<number>();
  readonly #timer = setInterval(() => void this.#beat(), BEAT_MS).unref();
  #beating?: Promise<void>;
  #hasFailed = false;

  /** `clusterDirectory` must exist. Nothing here throws: a record that cannot be written gives one warning. */
  constructor(clusterDirectory: string, header: RunHeader, onCancelRequest: () => void) {
    this.#directory = recordDirectory(clusterDirectory);
    this.#onCancelRequest = onCancelRequest;
    this.#attempt(() => {
      setEarlierRecordAside(this.#directory);
      fs.mkdirSync(this.#directory, { recursive: true, mode: OWNER_ONLY.directory });
      fs.closeSync(this.#open("cancel", "a"));
      this.#descriptors.progress = this.#open("progress", "w");
      this.#descriptors.events = this.#open("events", "a");
    });
    this.#attempt(() => writeRunHeader(this.#directory, header));
  }

  /** `lines` ends with a line feed. After a failure nothing is added, since a line may have been cut short. */
  append(file: LineFile, lines: string): void {
    if (this.#hasFailed || lines === "") return;
    this.#attempt(() => {
      const descriptor = (this.#descriptors[file] ??= this.#open(file, "a"));
      fs.writeFileSync(descriptor, lines);
      this.#unsynced.add(descriptor);
    });
  }

  writeProgress(progress: RunProgress): void {
    const descriptor = this.#descriptors.progress;
    if (descriptor === undefined) return;
    this.#attempt(() => fs.writeSync(descriptor, this.#textOf(progress), 0));
    this.#unsynced.add(descriptor);
  }

  /** `header` comes last, since a reader that sees the end takes all else to be complete. */
  close(header: RunHeader, progress: RunProgress): void {
    clearInterval(this.#timer);
    this.writeProgress(progress);
    const descriptors = Object.values(this.#descriptors);
    this.#descriptors = {};
    // Closing is when NFS sends what was written. A beat that is under way fails on a closed file, and says nothing.
    for (const descriptor of descriptors) this.#attempt(() => fs.closeSync(descriptor));
    const hasWrittenEnd = this.#attempt(() => writeRunHeader(this.#directory, header));
    if (!hasWrittenEnd) this.#putEndInProgress(header.end!, progress);
    this.#hasFailed = true;
  }

  /** After `close`. If this fails, the header stays as it was. */
  amendHeader(header: RunHeader): void {
    this.#attempt(() => writeRunHeader(this.#directory, header));
  }

  /** That file has its space already. Without an end, the run would show as lost. */
  #putEndInProgress(end: RunEnd, progress: RunProgress): void {
    const shortEnd = { ...end, message: end.message && "There was no room to record what went wrong." };
    const text = this.#textOf({ ...progress, end: shortEnd });
    this.#attempt(() => fs.writeFileSync(join(this.#directory, RECORD_FILES.progress), text, { flag: "r+" }));
  }

  #textOf(progress: RunProgress): string {
    return `${JSON.stringify({ ...progress, isIncomplete: this.#hasFailed || undefined }).padEnd(PROGRESS_BYTES - 1)}\n`;
  }

  #open(file: keyof typeof RECORD_FILES, flags: string): number {
    return fs.openSync(join(this.#directory, RECORD_FILES[file]), flags, OWNER_ONLY.file);
  }

  async #beat(): Promise<void> {
    this.#beating ??= this.#syncAndLook()
      .catch((error: unknown) => this.#fail(error))
      .finally(() => {
        this.#beating = undefined;
      });
    await this.#beating;
  }

  async #syncAndLook(): Promise<void> {
    const written = Object.entries(this.#descriptors).filter(([, descriptor]) => this.#unsynced.delete(descriptor));
    const pathOf = (file: string): string => join(this.#directory, RECORD_FILES[file as keyof typeof RECORD_FILES]);
    // To close any writable descriptor of a file makes NFS send it, without the cost of a sync on a local disk.
    for (const [file] of written) await (await fs.promises.open(pathOf(file), "r+")).close();
    await fs.promises.utimes(pathOf("progress"), new Date(), new Date());
    const request = await fs.promises.readFile(pathOf("cancel"));
    if (request.length > 0) this.#onCancelRequest();
  }

  /** Gives false if it has failed. */
  #attempt(action: () => void): boolean {
    try {
      action();
      return true;
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  #fail(error: unknown): void {
    if (this.#hasFailed) return;
    this.#hasFailed = true;
    warnOfIncompleteRecord(this.#directory, error);
  }
}

/** Once for each record, whichever of its files fail. */
export function warnOfIncompleteRecord(directory: string, error: unknown): void {
  const problem = codeOf(error) === "ENOENT" ? "it has been deleted" : messageOf(error);
  notifyOnce(directory, `The run's record in ${directory} stays incomplete, and the work goes on: ${problem}`);
}

/** `directory` is the record's, and must exist. */
export function writeRunHeader(directory: string, header: RunHeader): void {
  replaceFile(join(directory, RECORD_FILES.header), `${JSON.stringify(header, null, 2)}\n`, OWNER_ONLY.file);
}

/** A shared scheduler that takes over from a dead one, and a master job that is requeued, use the same directory again. */
export function setEarlierRecordAside(directory: string): void {
  if (!fs.existsSync(join(directory, RECORD_FILES.events))) return;
  let number = 1;
  while (fs.existsSync(`${directory}.${number}`)) number++;
  fs.renameSync(directory, `${directory}.${number}`);
}
