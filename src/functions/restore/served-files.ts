// Node has no hook for the source of a CommonJS module, and loaders such as tsx read some files by themselves. They all
// read through `fs`, so that is where a submitted source can take the place of a file.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { fileURLToPath } from "node:url";

type ReadOptions = BufferEncoding | { encoding?: BufferEncoding | null } | null | undefined;

/**
 * Until the function that it gives is first called, a file for which `contentsOf` gives bytes reads as those.
 */
export function serveFiles(contentsOf: (file: string) => Uint8Array | undefined): () => void {
  const { readFileSync } = fs;
  const { readFile } = fs.promises;

  function serve(path: unknown, options: ReadOptions): string | Buffer | undefined {
    const file = path instanceof URL ? fileURLToPath(path) : path;
    const contents = typeof file === "string" ? contentsOf(file) : undefined;
    if (contents === undefined) return undefined;
    const encoding = typeof options === "string" ? options : options?.encoding;
    return encoding ? Buffer.from(contents).toString(encoding) : Buffer.from(contents);
  }

  function install(readSync: unknown, read: unknown): void {
    Object.assign(fs, { readFileSync: readSync });
    Object.assign(fs.promises, { readFile: read });
    syncBuiltinESMExports();
  }

  install(
    (path: string, options: ReadOptions) => serve(path, options) ?? readFileSync(path, options),
    async (path: string, options: ReadOptions) => serve(path, options) ?? readFile(path, options),
  );
  let isServing = true;
  return () => {
    if (isServing) install(readFileSync, readFile);
    isServing = false;
  };
}
