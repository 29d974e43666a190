// Lists of messages on a pipe. Text is a line; bytes follow a zero and their length.
import { isText, readText, encodeMessages, decodeMessages, type Message, type RowCodec } from "../envelope.js";

const NEWLINE = 0x0a;
const HEADER_BYTES = 5;

export function toFrame(messages: readonly Message[], shorthand: RowCodec): string | Buffer {
  const body = encodeMessages(messages, shorthand);
  if (typeof body === "string") return `${body}\n`;
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32BE(body.length, 1);
  return Buffer.concat([header, body]);
}

/** Gives the function that takes the first `length` bytes of each of a stream's chunks. It keeps no hold of a chunk. */
export function frameReader<Incoming>(
  onMessage: (message: Incoming) => void,
  shorthand: RowCodec,
): (chunk: Buffer, length?: number) => void {
  let chunks: Buffer[] = [];
  let available = 0;
  let wanted = 0;
  return (chunk, length = chunk.length) => {
    // Nearly every chunk is one whole line, for which no further Buffer is made.
    if (available === 0 && isText(chunk) && chunk[length - 1] === NEWLINE) {
      const text = chunk.toString("utf8", 0, length);
      if (text.indexOf("\n") === text.length - 1) return (readText(text, shorthand) as Incoming[]).forEach(onMessage);
    }
    const copy = Buffer.copyBytesFrom(chunk, 0, length);
    chunks.push(copy);
    available += length;
    if (wanted === Infinity ? !copy.includes(NEWLINE) : available < wanted) return;
    if (chunks.length > 1) chunks = [Buffer.concat(chunks)];
    while (available > 0 && (wanted = frameLength(chunks[0]!)) <= available) {
      const bytes = chunks[0]!;
      const body = bytes.subarray(isText(bytes) ? 0 : HEADER_BYTES, wanted);
      available -= wanted;
      chunks = available === 0 ? [] : [bytes.subarray(wanted)];
      wanted = 0;
      (decodeMessages(body, shorthand) as Incoming[]).forEach(onMessage);
    }
  };
}

/** Of the first frame, as far as can be told: a line that has yet to end is endless. */
function frameLength(bytes: Buffer): number {
  if (isText(bytes)) return bytes.indexOf(NEWLINE) + 1 || Infinity;
  return HEADER_BYTES + (bytes.length < HEADER_BYTES ? 0 : bytes.readUInt32BE(1));
}
