// Reads one file of the task cache, while its writer may be adding to it or replacing it.
import { closeSync, fstatSync, openSync } from "node:fs";
import { codeOf, type BatchpoolError } from "../../common/errors.js";
import { storageFailed } from "../../host/files.js";
import type { Inline } from "../../values/types.js";
import { RecordReader } from "../checkpoint/format.js";
import { CACHE_FORMAT, PREFIXES, type ClaimRecord } from "./records.js";

export interface RecordSpan {
  start: number;
  end: number;
}

/** Reading gives these errors when the file has been replaced, on this host or on another. */
const REPLACED = ["CHECKPOINT_DAMAGED", "ESTALE"];

export class CacheFile {
  readonly path: string;
  /** The last record of each key, other than claims. */
  readonly records = new Map<string, RecordSpan>();
  /** The claims that have not ended, by the key of their path. */
  readonly claims = new Map<string, RecordSpan>();
  /** Up to here the file has whole and intact records. */
  goodLength = 0;
  /** Whether what follows `goodLength` is more than a record that was cut off. */
  isDamaged = false;
  #open?: { descriptor: number; inode: number; size: number; reader: RecordReader };

  constructor(path: string) {
    this.path = path;
  }

  /** Reads what has been added since the last call. The file is opened anew, because only then does NFS show that. */
  refresh(): void {
    const before = this.#open;
    try {
      const descriptor = openSync(this.path, "r");
      const { ino: inode, size } = fstatSync(descriptor);
      if (before?.inode === inode && before.size === size && size === this.goodLength) return closeSync(descriptor);
      if (before?.inode !== inode || size < this.goodLength) this.close();
      else closeSync(before.descriptor);
      this.#open = { descriptor, inode, size, reader: new RecordReader(this.path, descriptor, size, CACHE_FORMAT) };
      this.#scan(this.#open.reader);
    } catch (error) {
      this.close();
      if (codeOf(error) === "VERSION_MISMATCH") throw error;
      if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ESTALE") throw cacheFailed("read", this.path, error);
    }
  }

  /** Undefined if there is no such record, or not any more. */
  valueOf(key: string, span = this.records.get(key)): { value: Inline } | undefined {
    if (span === undefined || this.#open === undefined) return undefined;
    try {
      return { value: this.#open.reader.valueAt(span.start, key) };
    } catch (error) {
      if (!REPLACED.includes(codeOf(error) ?? "")) throw cacheFailed("read", this.path, error);
      this.close();
      return undefined;
    }
  }

  jsonOf<Value>(key: string, span?: RecordSpan): Value | undefined {
    const record = this.valueOf(key, span);
    return record && (JSON.parse(record.value as string) as Value);
  }

  /** A kill may have come between a result and its task's record, and an older record must not be given that result. */
  spanOfResult(taskKey: string): RecordSpan | undefined {
    const result = this.records.get(PREFIXES.result + taskKey);
    return result?.end === this.records.get(PREFIXES.task + taskKey)?.start ? result : undefined;
  }

  claimOf(key: string): ClaimRecord | undefined {
    return this.jsonOf<ClaimRecord>(PREFIXES.claim + key, this.claims.get(key));
  }

  openClaims(): ClaimRecord[] {
    return [...this.claims.keys()].flatMap((key) => this.claimOf(key) ?? []);
  }

  /** Forgets all that it has read. `refresh` opens the file again. */
  close(): void {
    if (this.#open) closeSync(this.#open.descriptor);
    this.#open = undefined;
    this.records.clear();
    this.claims.clear();
    this.goodLength = 0;
    this.isDamaged = false;
  }

  #scan(reader: RecordReader): void {
    try {
      this.goodLength = reader.scan((key, start, end) => this.#onRecord(key, { start, end }), this.goodLength);
      this.isDamaged = false;
    } catch (error) {
      if (codeOf(error) !== "CHECKPOINT_DAMAGED") throw error;
      // The records before the damage hold, and the loss of the others only makes their tasks run again.
      this.goodLength = ((error as BatchpoolError).position as number | undefined) ?? this.goodLength;
      this.isDamaged = true;
    }
  }

  #onRecord(key: string, span: RecordSpan): void {
    if (key.startsWith(PREFIXES.claim)) this.claims.set(key.slice(1), span);
    else if (key.startsWith(PREFIXES.claimEnded)) this.claims.delete(key.slice(1));
    else this.records.set(key, span);
  }
}

export function cacheFailed(action: "read" | "write", path: string, cause: unknown): BatchpoolError {
  return storageFailed(action, `the task cache ${path}`, cause);
}
