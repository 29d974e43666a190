// Has workers read the large files whose size is as it was, and whose times are not. Only their contents can decide.
import { hostname } from "node:os";
import type { FileContents } from "../../host/file-contents.js";
import { sightingOf, type FileLook } from "../../host/file-viewer.js";
import type { TaskCache } from "../cache/task-cache.js";

/** Submits a task of the kind `digests`. */
export type DigestSubmitter = (name: string, args: unknown[]) => Promise<unknown>;

interface Reading {
  /** As the driver saw the file. */
  stamp: string;
  done: Promise<void>;
  contents?: FileContents;
}

export class WorkerDigests {
  readonly #cache: TaskCache;
  readonly #submit: DigestSubmitter;
  /** The latest for each path. */
  readonly #readings = new Map<string, Reading>();

  constructor(cache: TaskCache, submit: DigestSubmitter) {
    this.#cache = cache;
    this.#submit = submit;
  }

  /** Undefined until `read` has resolved for the file as it is. */
  contentsOf({ path, stamp }: FileLook): FileContents | undefined {
    const reading = this.#readings.get(path);
    return reading?.stamp === stamp ? reading.contents : undefined;
  }

  /** One task serves all the steps that name the file. */
  read(look: FileLook, known: FileContents | undefined): Promise<void> {
    const { path, stamp } = look;
    const earlier = this.#readings.get(path);
    if (earlier?.stamp === stamp) return earlier.done;
    const onRead = (contents: unknown): Promise<void> => {
      reading.contents = contents as FileContents;
      return this.#cache.addContents(path, reading.contents);
    };
    const onFailed = (error: unknown): never => {
      this.#readings.delete(path);
      throw error;
    };
    const task = this.#submit(`read ${path}`, [path, sightingOf(look), hostname(), known]);
    const reading: Reading = { stamp, done: task.then(onRead, onFailed) };
    this.#readings.set(path, reading);
    return reading.done;
  }
}
