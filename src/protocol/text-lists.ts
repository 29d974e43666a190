// Sends a long list of small records as one block of bytes, with a line for each.
//
// A small record is encoded as JSON text, and crosses four hops on its way to a runner and back. At each of them,
// msgpackr would spend more on one short string than on a whole line of a block. A map over records of about
// 65 characters takes a sixth less CPU time this way. At 100 characters the gain is nearly gone.

/** The fields in which messages carry their tasks' encoded values. */
const LIST_FIELDS = ["items", "outcomes"];

/** A shorter list gains nothing, and may still go as JSON. */
const FEWEST_TEXTS = 32;

/** Joining copies each text twice more, which for a longer one costs more than it saves. */
const LONGEST_TEXT = 128;

const NEWLINE = 0x0a;

type Fields = Record<string, unknown>;

/** Gives a copy of `message` with its list as bytes, or `message` itself if it has no long list of short texts. */
export function joinTextList(message: object): object {
  for (const field of LIST_FIELDS) {
    const list = (message as Fields)[field];
    if (!Array.isArray(list) || list.length < FEWEST_TEXTS || !list.every(isShortLine)) continue;
    return { ...message, [field]: Buffer.from(list.join("\n")) };
  }
  return message;
}

/** Undoes `joinTextList`, in place. No schema has checked `message` yet, so it may be anything. */
export function splitTextList(message: unknown): void {
  if (typeof message !== "object" || message === null) return;
  for (const field of LIST_FIELDS) {
    const block = (message as Fields)[field];
    if (Buffer.isBuffer(block)) (message as Fields)[field] = linesOf(block);
  }
}

function isShortLine(value: unknown): boolean {
  return typeof value === "string" && value.length <= LONGEST_TEXT && !value.includes("\n");
}

/** Each line is decoded by itself. Slices of one string would keep all of it in memory while any of them is in use. */
function linesOf(block: Buffer): string[] {
  const lines: string[] = [];
  let start = 0;
  for (let end = block.indexOf(NEWLINE); end !== -1; end = block.indexOf(NEWLINE, start)) {
    lines.push(block.toString("utf8", start, end));
    start = end + 1;
  }
  lines.push(block.toString("utf8", start));
  return lines;
}
