// Large values through the socket, for a peer that cannot see the cluster's directory.
import { BatchpoolError } from "../common/errors.js";
import { FRAME_BYTES } from "./limits.js";
import type { ChunkReply, ChunkRequest } from "../protocol/messages.js";

// Leaves room for the request around it in one frame.
export const CHUNK_BYTES = FRAME_BYTES - 1024;
const CHUNKS_IN_FLIGHT = 6;

interface Waiter {
  resolve(data: Uint8Array | undefined): void;
  reject(error: unknown): void;
}

export class Transfers {
  private readonly waiters = new Map<number, Waiter>();
  private lastRequest = 0;
  private ended?: Error;

  constructor(private readonly send: (request: ChunkRequest) => void) {}

  get isBusy(): boolean {
    return this.waiters.size > 0;
  }

  /** Fetches `length` bytes from `start` on. `take` gets each chunk with its offset from `start`. */
  download(
    file: string,
    start: number,
    length: number,
    take: (data: Uint8Array, offset: number) => unknown,
  ): Promise<void> {
    return inChunks(length, async (offset, size) => {
      const data = await this.ask({ type: "read", request: ++this.lastRequest, file, offset: start + offset, size });
      await take(data!, offset);
    });
  }

  upload(
    file: string,
    length: number,
    give: (offset: number, size: number) => Uint8Array | Promise<Uint8Array>,
  ): Promise<void> {
    return inChunks(length, async (offset, size) => {
      const data = await give(offset, size);
      await this.ask({ type: "write", request: ++this.lastRequest, file, offset, data });
    });
  }

  onReply({ request, data, problem }: ChunkReply): void {
    const waiter = this.waiters.get(request);
    this.waiters.delete(request);
    if (problem === undefined) waiter?.resolve(data);
    else waiter?.reject(new BatchpoolError("STORAGE_FAILED", problem));
  }

  end(cause: Error): void {
    this.ended = cause;
    for (const waiter of this.waiters.values()) waiter.reject(cause);
    this.waiters.clear();
  }

  private ask(request: ChunkRequest): Promise<Uint8Array | undefined> {
    return new Promise((resolve, reject) => {
      if (this.ended) throw this.ended;
      this.waiters.set(request.request, { resolve, reject });
      this.send(request);
    });
  }
}

/** Settles only when no chunk is under way any more, so that the caller can clean up. */
async function inChunks(length: number, move: (offset: number, size: number) => Promise<void>): Promise<void> {
  let next = 0;
  const moveChunks = async (): Promise<void> => {
    try {
      while (next < length) {
        const offset = next;
        next += CHUNK_BYTES;
        await move(offset, Math.min(CHUNK_BYTES, length - offset));
      }
    } finally {
      next = length;
    }
  };
  const results = await Promise.allSettled(Array.from({ length: CHUNKS_IN_FLIGHT }, moveChunks));
  for (const result of results) if (result.status === "rejected") throw result.reason;
}
