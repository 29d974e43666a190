// The files that a command's options name. The program gets their descriptors, so nothing passes through memory.
import type { FileHandle } from "node:fs/promises";
import { resolve } from "node:path";
import { open } from "../../common/original-fs.js";
import type { CommandOptions } from "../../protocol/command.js";
import type { ProgramRequest } from "./command-program.js";

export class CommandFiles {
  readonly #options: CommandOptions;
  /** By path, so that stdout and stderr can share a file. */
  readonly #outputs = new Map<string, FileHandle>();
  #input: FileHandle | undefined;

  constructor(options: CommandOptions) {
    this.#options = options;
  }

  async openOutput({ file, append }: { file: string; append?: boolean }): Promise<number> {
    const path = this.#inCwd(file);
    const handle = this.#outputs.get(path) ?? (await open(path, append ? "a" : "w"));
    this.#outputs.set(path, handle);
    return handle.fd;
  }

  async openInput(): Promise<ProgramRequest["stdin"]> {
    const { input, inputFile } = this.#options;
    const bytes = typeof input === "string" ? Buffer.from(input) : input;
    if (inputFile === undefined) return bytes ?? "ignore";
    this.#input = await open(this.#inCwd(inputFile), "r");
    return bytes === undefined ? this.#input.fd : Buffer.concat([bytes, await this.#input.readFile()]);
  }

  async close(): Promise<void> {
    for (const handle of this.#outputs.values()) await handle.close();
    await this.#input?.close();
  }

  #inCwd(path: string): string {
    return resolve(this.#options.cwd ?? "", path);
  }
}
