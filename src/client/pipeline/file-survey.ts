import { messageOf } from "../../common/errors.js";
import { notifyOnce } from "../../common/notify.js";
import { bytesToRead, contentsOf, isCurrent, SMALL_FILE_BYTES, type FileContents } from "../../host/file-contents.js";
import { FileViewer, type FileLook } from "../../host/file-viewer.js";
import { findProgram } from "../../host/find-program.js";
import type { TaskCache } from "../cache/task-cache.js";
import { isOrdinaryFile } from "./command-words.js";

/**
 * The driver's view of the files, for the steps that were ready before it was made. It looks at each file once, however
 * many of those steps name it.
 */
export class FileSurvey {
  readonly #cache: TaskCache;
  readonly #viewer = new FileViewer();
  readonly #looks = new Map<string, FileLook | undefined>();
  readonly #readings = new Map<string, Promise<FileContents>>();
  readonly #programs = new Map<string, string | undefined>();

  constructor(cache: TaskCache) {
    this.#cache = cache;
  }

  /** How many files it remembers. */
  get size(): number {
    return this.#looks.size;
  }

  look(path: string): FileLook | undefined {
    if (!this.#looks.has(path)) this.#looks.set(path, this.#viewer.look(path));
    return this.#looks.get(path);
  }

  /** Undefined unless `path` is an ordinary file. A program that can be run but not read counts as absent. */
  lookAtProgram(path: string): FileLook | undefined {
    if (this.#looks.has(path)) return this.#looks.get(path)?.entries ? undefined : this.#looks.get(path);
    this.#viewer.refreshWayTo(path);
    try {
      return isOrdinaryFile(path) ? this.look(path) : undefined;
    } catch (error) {
      notifyOnce(`program ${path}`, `${messageOf(error)}. The task cache will not notice changes to it.`);
      return undefined;
    }
  }

  findProgram(name: string, searchPath: string | undefined, cwd: string): string | undefined {
    const key = `${name}\0${searchPath}\0${cwd}`;
    if (!this.#programs.has(key)) this.#programs.set(key, findProgram(name, searchPath, cwd));
    return this.#programs.get(key);
  }

  /** What the cache has of a file: its present contents if it has those, and otherwise earlier ones. */
  known(look: FileLook): FileContents | undefined {
    const known = this.#cache.contentsOf(look.path);
    return known.find((contents) => isCurrent(contents, look)) ?? known[0];
  }

  isQuickToRead(look: FileLook): boolean {
    return look.size <= SMALL_FILE_BYTES || bytesToRead(look, this.known(look)) <= SMALL_FILE_BYTES;
  }

  /** Reads on this host whatever the cache lacks. A dry run adds nothing to the cache. */
  read(look: FileLook, { isDry }: { isDry: boolean }): Promise<FileContents> {
    const reading = this.#readings.get(look.path) ?? this.#read(look, isDry);
    this.#readings.set(look.path, reading);
    return reading;
  }

  async #read(look: FileLook, isDry: boolean): Promise<FileContents> {
    const known = this.known(look);
    const contents = await contentsOf(look, known);
    if (contents !== known && !isDry) void this.#cache.addContents(look.path, contents);
    return contents;
  }
}
