// The files of a task cache: `1.cache`, `2.cache` and so on. A driver reads them all, and adds to the first that no other
// driver has. So there are as many as there have been drivers at once.
//
// Every record stays true, so any of them may be used, and to lose one costs no more than a rerun.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { FileViewer } from "../../host/file-viewer.js";
import { listDirectory } from "../../host/files.js";
import { cacheFailed, CacheFile } from "./cache-file.js";
import { CacheWriter } from "./cache-writer.js";

const FILE_NAME = /^\d+\.cache$/;

export class CacheStore {
  /** The subjects of the records that this driver has found or written. */
  readonly used = new Set<string>();
  readonly #directory: string;
  readonly #onTakeOver: (writer: CacheWriter) => void;
  /** By name. */
  readonly #files = new Map<string, CacheFile>();
  #writer?: CacheWriter;
  #unwritten: Buffer[] = [];
  #writing?: Promise<void>;
  #hasFailed = false;

  /** `onTakeOver` is to end the claims that a file's last writer has left open. */
  constructor(directory: string, onTakeOver: (writer: CacheWriter) => void) {
    this.#directory = directory;
    this.#onTakeOver = onTakeOver;
  }

  get files(): CacheFile[] {
    return [...this.#files.values()];
  }

  get othersFiles(): CacheFile[] {
    return this.files.filter((file) => file !== this.#writer?.file);
  }

  /** Reads what any driver has written since the last call. */
  refresh(): void {
    new FileViewer().refreshWayTo(join(this.#directory, "1.cache"));
    for (const name of listDirectory(this.#directory)) {
      if (FILE_NAME.test(name)) this.#fileNamed(name);
    }
    for (const file of this.#files.values()) file.refresh();
  }

  /**
   * Resolves once the records are in the file, together with all others of this turn. It never rejects: a cache that
   * cannot be written gives one warning.
   */
  write(records: Buffer[]): Promise<void> {
    if (this.#hasFailed) return Promise.resolve();
    for (const record of records) this.#unwritten.push(record);
    this.#writing ??= this.#writeSoon();
    return this.#writing;
  }

  /** Takes over each file that has open claims and no writer. */
  async takeOverAbandonedFiles(): Promise<void> {
    for (const file of this.othersFiles.filter(({ claims }) => claims.size > 0)) {
      const writer = await CacheWriter.open(file);
      try {
        if (writer) this.#onTakeOver(writer);
      } finally {
        writer?.close();
      }
    }
  }

  /** Lets another driver have this one's file, and frees what was read. The store can be used again afterwards. */
  close(): void {
    try {
      if (this.#unwritten.length > 0 && this.#writer?.append(Buffer.concat(this.#unwritten))) this.#unwritten = [];
      if (!this.#hasFailed) this.#writer?.compact((subject) => this.used.has(subject));
    } catch (error) {
      this.#fail(error);
    }
    this.#dropWriter();
    for (const file of this.#files.values()) file.close();
  }

  /** Resolves when nothing waits to be written. */
  async whenWritten(): Promise<void> {
    while (this.#writing) await this.#writing;
  }

  async #writeSoon(): Promise<void> {
    await Promise.resolve();
    try {
      while (this.#unwritten.length > 0 && !this.#writer?.append(Buffer.concat(this.#unwritten))) {
        this.#dropWriter();
        this.#writer = await this.#openWriter();
      }
    } catch (error) {
      this.#fail(error);
    }
    this.#unwritten = [];
    this.#writing = undefined;
  }

  async #openWriter(): Promise<CacheWriter> {
    mkdirSync(dirname(this.#directory), { recursive: true });
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    writeFileSync(join(this.#directory, ".gitignore"), "*\n");
    for (let number = 1; ; number++) {
      const writer = await CacheWriter.open(this.#fileNamed(`${number}.cache`));
      if (writer === undefined) continue;
      try {
        this.#onTakeOver(writer);
        // A driver that is killed every time never gets to do this at its end.
        writer.compact(() => true);
        return writer;
      } catch (error) {
        writer.close();
        throw error;
      }
    }
  }

  #dropWriter(): void {
    this.#writer?.close();
    this.#writer = undefined;
  }

  #fileNamed(name: string): CacheFile {
    const file = this.#files.get(name) ?? new CacheFile(join(this.#directory, name));
    this.#files.set(name, file);
    return file;
  }

  #fail(error: unknown): void {
    if (this.#hasFailed) return;
    this.#hasFailed = true;
    const problem = messageOf(cacheFailed("write", this.#directory, error));
    notify(`${problem}. The tasks go on, but those that finish from now on will run again next time.`);
  }
}
