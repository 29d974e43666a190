// What earlier runs have found out: the tasks that were done, and the contents of files.
import { join } from "node:path";
import type { FileContents } from "../../host/file-contents.js";
import type { Inline } from "../../values/types.js";
import { encodeRecord } from "../checkpoint/format.js";
import { CacheStore } from "./cache-store.js";
import { OutputClaims } from "./output-claims.js";
import type { ProjectPaths } from "./project-paths.js";
import { PREFIXES, type TaskRecord } from "./records.js";

export interface CachedTask {
  record: TaskRecord;
  /** Undefined if its file has been replaced since. */
  readResult(): { value: Inline } | undefined;
}

export class TaskCache {
  readonly store: CacheStore;
  readonly claims: OutputClaims;
  readonly #paths: ProjectPaths;

  /** `directory` is the cluster's option. A group may share it, and results are private, so each user has a cache. */
  constructor(directory: string, paths: ProjectPaths) {
    this.#paths = paths;
    const own = join(directory, `cache-${process.getuid!()}`);
    this.store = new CacheStore(own, (writer) => this.claims.endAbandoned(writer));
    this.claims = new OutputClaims(this.store, paths);
  }

  /** At most one from each file, the newest first. */
  tasksOf(key: string): CachedTask[] {
    this.store.used.add(key);
    const tasks = this.store.files.flatMap((file) => {
      const span = file.spanOfResult(key);
      const record = span && file.jsonOf<TaskRecord>(PREFIXES.task + key);
      return record ? [{ record, readResult: () => file.valueOf(PREFIXES.result + key, span) }] : [];
    });
    return tasks.sort((a, b) => b.record.at - a.record.at);
  }

  addTask(key: string, record: TaskRecord, result: Inline): Promise<void> {
    this.store.used.add(key);
    const task = encodeRecord(PREFIXES.task + key, JSON.stringify(record));
    return this.store.write([encodeRecord(PREFIXES.result + key, result), task]);
  }

  /** At most one from each file. Any may be out of date. */
  contentsOf(path: string): FileContents[] {
    const key = this.#paths.keyOf(path);
    this.store.used.add(key);
    return this.store.files.flatMap((file) => file.jsonOf<FileContents>(PREFIXES.file + key) ?? []);
  }

  /** Contents without a stamp would spare no reading, and are left out. */
  async addContents(path: string, contents: FileContents): Promise<void> {
    if (contents.stamp === undefined || this.contentsOf(path).some(({ stamp }) => stamp === contents.stamp)) return;
    await this.store.write([encodeRecord(PREFIXES.file + this.#paths.keyOf(path), JSON.stringify(contents))]);
  }
}
