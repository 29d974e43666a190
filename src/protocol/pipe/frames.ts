// Lists of messages on a pipe. Each list is one frame: its length in four bytes, and then the encoded list.
import { decodeMessages, encodeMessages, type Message } from "../encoding.js";

const HEADER_BYTES = 4;

export function toFrame(messages: readonly Message[]): Buffer {
  const body = encodeMessages(messages);
  const length = Buffer.byteLength(body);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + length);
  frame.writeUInt32BE(length);
  if (typeof body === "string") frame.write(body, HEADER_BYTES);
  else frame.set(body, HEADER_BYTES);
  return frame;
}

/**
 * Gives a function to call with each chunk that a pipe delivers. Decoded messages may point into a chunk, so the caller
 * must not write to it again.
 */
export function frameReader<Incoming>(onMessage: (message: Incoming) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = [];
  let available = 0;
  /** Chunks are joined only when a whole frame is there, so that a large frame is copied once. */
  let wanted = HEADER_BYTES;

  return (chunk) => {
    chunks.push(chunk);
    available += chunk.length;
    if (available < wanted) return;

    let bytes = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    const messages: Incoming[][] = [];
    while (bytes.length >= frameLength(bytes)) {
      const end = frameLength(bytes);
      messages.push(decodeMessages(bytes.subarray(HEADER_BYTES, end)) as Incoming[]);
      bytes = bytes.subarray(end);
    }
    chunks = bytes.length === 0 ? [] : [bytes];
    available = bytes.length;
    wanted = frameLength(bytes);
    for (const list of messages) list.forEach((message) => onMessage(message));
  };
}

/** The length of the first frame in `bytes`, or of its header while that is incomplete. */
function frameLength(bytes: Buffer): number {
  return bytes.length < HEADER_BYTES ? HEADER_BYTES : HEADER_BYTES + bytes.readUInt32BE(0);
}
