// Reads files that another node has only just written.
import { open, opendir, type FileHandle } from "node:fs/promises";
import { dirname } from "node:path";
import { BatchpoolError, codeOf } from "../common/errors.js";
import { storageFailed } from "../host/files.js";
import { formatSize, MiB } from "../common/units.js";

const MAX_FILE_BYTES = 256 * MiB;
const MAX_LOG_BYTES = 8 * MiB;

/** A whole file, or nothing if it is not there. */
export function readFresh(path: string): Promise<Buffer | undefined> {
  return withFile(path, (file, size) => {
    if (size <= MAX_FILE_BYTES) return file.readFile();
    const message = `${path} has ${formatSize(size)}, and the limit is ${formatSize(MAX_FILE_BYTES)}. Read it yourself.`;
    throw new BatchpoolError("TOO_LARGE", message);
  });
}

/** A log, or its end if it is long. */
export function readStageLog(path: string): Promise<string | undefined> {
  return withFile(path, async (file, size) => {
    const skipped = Math.max(0, size - MAX_LOG_BYTES);
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(size - skipped), position: skipped });
    return (skipped > 0 ? `[${skipped} earlier bytes are in ${path}]\n` : "") + buffer.toString("utf8", 0, bytesRead);
  });
}

async function withFile<Result>(
  path: string,
  read: (file: FileHandle, size: number) => Promise<Result>,
): Promise<Result | undefined> {
  let file: FileHandle | undefined;
  try {
    file = await open(path).catch(async (error: unknown) => {
      if (codeOf(error) !== "ENOENT") throw error;
      await (await opendir(dirname(path))).close(); // makes NFS forget that the file was absent
      return open(path);
    });
    return await read(file, (await file.stat()).size);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error instanceof BatchpoolError ? error : storageFailed("read", path, error);
  } finally {
    await file?.close();
  }
}
