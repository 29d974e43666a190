import { randomUUID } from "node:crypto";
import { chmod, link, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";

/** Writes a file so that a reader sees the old contents or the new, never a part. */
export async function replaceFile(path: string, data: string | Uint8Array, mode?: number): Promise<void> {
  await throughDraft(path, data, async (draft) => {
    if (mode !== undefined) await chmod(draft, mode);
    await rename(draft, path);
  });
}

/** Creates a whole file unless it exists, and tells which. Of several processes exactly one succeeds, on NFS too. */
export async function createFile(path: string, data: string): Promise<boolean> {
  let isOurs = true;
  await throughDraft(path, data, (draft) =>
    link(draft, path).catch((error: unknown) => {
      if (codeOf(error) !== "EEXIST") throw error;
      isOurs = false;
    }),
  );
  return isOurs;
}

/** A file's text, or nothing if there is no such file. */
export async function readIfPresent(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, "utf8");
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw storageFailed("read", path, error);
  }
}

export function storageFailed(verb: string, path: string, cause: unknown): BatchpoolError {
  return new BatchpoolError("STORAGE_FAILED", `Cannot ${verb} ${path}: ${messageOf(cause)}`, { cause });
}

async function throughDraft(
  path: string,
  data: string | Uint8Array,
  publish: (draft: string) => Promise<void>,
): Promise<void> {
  const draft = join(dirname(path), `.draft-${randomUUID()}`);
  try {
    await writeFile(draft, data, { flag: "wx" });
    await publish(draft).finally(() => rm(draft, { force: true }));
  } catch (error) {
    throw storageFailed("write", path, error);
  }
}
