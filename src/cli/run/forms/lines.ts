// Cuts a stream of bytes into lines, without waiting for more than a line's own end.
import { badInput, lineTooLong, listTooLarge, MAX_LINE_LENGTH, MAX_LIST_BYTES } from "./limits.js";

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Lines that came together. */
export interface LineBatch {
  /** The number of the first, from 1. */
  firstLine: number;
  lines: string[];
}

const NOT_TEXT = /[\0\ufffd]/;

/** The lines before a bad one are given before the error is thrown. */
export async function* readLines(
  chunks: Chunks,
  listName: string,
  isNullSeparated: boolean,
): AsyncGenerator<LineBatch> {
  let firstLine = 1;
  let unfinished = "";
  for await (const text of decode(chunks, listName, isNullSeparated)) {
    const lines = (unfinished + text).split(isNullSeparated ? "\0" : /\r\n?|\n/);
    const badAt = lines.findIndex((line) => line.length > MAX_LINE_LENGTH || NOT_TEXT.test(line));
    if (badAt >= 0) {
      yield { firstLine, lines: lines.slice(0, badAt) };
      const place = `${isNullSeparated ? "Item" : "Line"} ${firstLine + badAt} of ${listName}`;
      if (!NOT_TEXT.test(lines[badAt]!)) throw lineTooLong(place);
      throw badInput(`${place} is not UTF-8 text. Save the list as UTF-8, or use --null if NULs separate it.`);
    }
    unfinished = lines.pop()!;
    yield { firstLine, lines };
    firstLine += lines.length;
  }
  if (unfinished !== "") yield { firstLine, lines: [unfinished] };
}

async function* decode(chunks: Chunks, listName: string, isNullSeparated: boolean): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let bytes = 0;
  let endedWithReturn = false;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > MAX_LIST_BYTES) throw listTooLarge(listName);
    const text = decoder.decode(chunk, { stream: true });
    // A CRLF that is cut in two is still one line break.
    yield endedWithReturn && text.startsWith("\n") ? text.slice(1) : text;
    endedWithReturn = !isNullSeparated && text.endsWith("\r");
  }
  yield decoder.decode();
}
