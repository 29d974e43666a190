// The scheduler's end of large values that travel through the socket. It holds a chunk at a time, never a value.
import { constants, open } from "node:fs/promises";
import { MAX_VALUE_BYTES } from "../values/limits.js";
import type { ChunkReply, ChunkRequest } from "../protocol/chunk-messages.js";
import { readAll, valueStorageFailed, writeAll, type DirectoryStore } from "../values/store.js";

export async function serveChunk(store: DirectoryStore, chunk: ChunkRequest): Promise<ChunkReply> {
  const { request, file, offset } = chunk;
  try {
    if (offset > 2 * MAX_VALUE_BYTES) throw new RangeError("it is above the limit for one value");
    const flags = chunk.type === "read" ? constants.O_RDONLY : constants.O_WRONLY | constants.O_CREAT;
    const handle = await open(store.pathOf(file), flags, 0o600);
    try {
      if (chunk.type === "write") {
        await writeAll(handle, chunk.data, offset);
        return { type: "chunk", request };
      }
      const data = Buffer.allocUnsafeSlow(chunk.size);
      await readAll(handle, data, offset);
      return { type: "chunk", request, data };
    } finally {
      await handle.close();
    }
  } catch (error) {
    return { type: "chunk", request, problem: valueStorageFailed(chunk.type, store.directory, error).message };
  }
}
