// A lone task waits for four messages to be written and parsed, which is quicker without their keys.
import type { Message, Row, RowCodec } from "./envelope.js";
import type { Batch, Report } from "./messages.js";
import type { Argument, Outcome } from "../values/types.js";

const [BATCH, REPORT] = [0, 1];
type BatchRow = [
  tag: number,
  batch: number,
  slot: number,
  client: number,
  group: number,
  budgetUs: number,
  items: Argument[],
];
type ReportRow = [tag: number, batch: number, from: number, returnFrom: number, busyUs: number, outcomes: Outcome[]];

/** Whole numbers are printed and parsed much faster than fractions. */
export const toMicroseconds = (ms: number): number => Math.round(1000 * ms);

/** For a socket's batches and reports, unless there is something unusual to them. */
export const SOCKET_SHORTHAND: RowCodec = {
  write(message: Message): Row | undefined {
    if (message.type === "run") return writeBatch(message as Batch);
    return message.type === "report" ? writeReport(message as Report) : undefined;
  },
  read: (row: Row): Batch | Report => (row[0] === BATCH ? readBatch(row as BatchRow) : readReport(row as ReportRow)),
};

function writeBatch(message: Batch): BatchRow | undefined {
  const { batch, slot, client, group, budgetMs, items, shared, files, needsNewRunner } = message;
  if (shared.length > 0 || files.length > 0 || needsNewRunner) return undefined;
  return [BATCH, batch, slot, client, group, toMicroseconds(budgetMs), items];
}

// By index: destructuring an array runs its iterator.
function readBatch(row: BatchRow): Batch {
  return {
    type: "run",
    batch: row[1],
    slot: row[2],
    client: row[3],
    group: row[4],
    items: row[6],
    shared: [],
    files: [],
    budgetMs: row[5] / 1000,
    needsNewRunner: false,
  };
}

function writeReport({ batch, from, returnFrom, busyMs, outcomes, crash, isStalled }: Report): ReportRow | undefined {
  if (returnFrom === undefined || busyMs === undefined || crash !== undefined || isStalled) return undefined;
  return [REPORT, batch, from, returnFrom, toMicroseconds(busyMs), outcomes];
}

function readReport(row: ReportRow): Report {
  return { type: "report", batch: row[1], from: row[2], returnFrom: row[3], busyMs: row[4] / 1000, outcomes: row[5] };
}
