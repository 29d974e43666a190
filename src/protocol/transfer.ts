// Large values through the socket, for a peer that cannot see the cluster's directory.
import { BatchpoolError } from "../common/errors.js";
import { FRAME_BYTES } from "../values/limits.js";
import type { ChunkReply, ChunkRequest } from "./chunk-messages.js";

/** A chunk and the request around it fit in one frame. */
const CHUNK_BYTES = FRAME_BYTES - 1024;
const CHUNKS_IN_FLIGHT = 6;

interface Waiter {
  resolve(data: Uint8Array | undefined): void;
  reject(error: unknown): void;
}

/** Uploads and downloads files in chunks, and matches the scheduler's replies with the requests. */
export class Transfers {
  readonly #send: (request: ChunkRequest) => void;
  /** By request number. */
  readonly #waiters = new Map<number, Waiter>();
  #lastRequest = 0;
  #endedBy?: Error;

  constructor(send: (request: ChunkRequest) => void) {
    this.#send = send;
  }

  get isBusy(): boolean {
    return this.#waiters.size > 0;
  }

  /** Fetches `length` bytes from `start` on. `onChunk` gets each chunk with its offset from `start`. */
  download(
    file: string,
    start: number,
    length: number,
    onChunk: (data: Uint8Array, offset: number) => unknown,
  ): Promise<void> {
    return inChunks(length, async (offset, size) => {
      const data = await this.#ask({ type: "read", request: this.#nextRequest(), file, offset: start + offset, size });
      await onChunk(data!, offset);
    });
  }

  upload(
    file: string,
    length: number,
    readChunk: (offset: number, size: number) => Uint8Array | Promise<Uint8Array>,
  ): Promise<void> {
    return inChunks(length, async (offset, size) => {
      const data = await readChunk(offset, size);
      await this.#ask({ type: "write", request: this.#nextRequest(), file, offset, data });
    });
  }

  onReply({ request, data, problem }: ChunkReply): void {
    const waiter = this.#waiters.get(request);
    this.#waiters.delete(request);
    if (problem === undefined) waiter?.resolve(data);
    else waiter?.reject(new BatchpoolError("STORAGE_FAILED", problem));
  }

  /** Rejects the transfers that are under way, and all later ones. */
  end(cause: Error): void {
    this.#endedBy = cause;
    for (const waiter of this.#waiters.values()) waiter.reject(cause);
    this.#waiters.clear();
  }

  #nextRequest(): number {
    return ++this.#lastRequest;
  }

  #ask(request: ChunkRequest): Promise<Uint8Array | undefined> {
    return new Promise((resolve, reject) => {
      if (this.#endedBy) throw this.#endedBy;
      this.#waiters.set(request.request, { resolve, reject });
      this.#send(request);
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
      // After a failure, this stops the other loops too.
      next = length;
    }
  };
  const results = await Promise.allSettled(Array.from({ length: CHUNKS_IN_FLIGHT }, moveChunks));
  for (const result of results) if (result.status === "rejected") throw result.reason;
}
