// Opens one source of items: the words after `:::`, a file, or stdin.
import { createReadStream, fstatSync, open, type Stats } from "node:fs";
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { promisify } from "node:util";
import { BatchpoolError, messageOf } from "../../../common/errors.js";
import type { FormFlags } from "./flags.js";
import { badInput, listTooLarge, MAX_ITEMS, MAX_LIST_BYTES, tooManyItems } from "./limits.js";
import { ListCopy } from "./list-copy.js";
import { readRows, rowsOfWords, type Row } from "./rows.js";
import type { Source } from "./sources.js";
import { Table, type TableRules } from "./table.js";

export type Stdin = Readable & { isTTY?: boolean; fd?: number };

export interface List {
  source: Source;
  table: Table;
  /** Undefined for a pipe that is read as the run goes on. Such a list can be read only once. */
  size: number | undefined;
  /** The values of each item. */
  read(): AsyncIterable<string[]> | Iterable<string[]>;
  /** Lets go of a pipe, whose writer would otherwise keep this process alive. */
  close?(): void;
}

export interface ListOptions {
  flags: FormFlags;
  stdin: Stdin;
  rules: TableRules;
  /** Whether it is the run's only list, which need not be read more than once. */
  isAlone: boolean;
}

export async function openList(source: Source, options: ListOptions): Promise<List> {
  if (source.kind === "words") {
    const table = new Table(source.name, { ...options.rules, blankRows: "keep" });
    const items = [...valuesIn(rowsOfWords(source.words, options.flags), table)];
    return { source, table, size: items.length, read: () => items };
  }
  const { stream, stats } = source.kind === "file" ? await openFile(source.path) : openStdin(options.stdin);
  const isFile = stats?.isFile() ?? false;
  if (isFile && stats!.size > MAX_LIST_BYTES) {
    stream.destroy();
    throw listTooLarge(source.name);
  }
  return options.isAlone && !isFile ? followPipe(source, stream, options) : readWhole(source, stream, options);
}

interface Input {
  stream: Readable;
  stats: Stats | undefined;
}

async function openFile(path: string): Promise<Input> {
  try {
    const fd = await promisify(open)(path, "r");
    const stats = fstatSync(fd);
    // A file stream that waits on a pipe, such as `<(find .)`, cannot be stopped, and keeps the process from exiting.
    const stream = stats.isFIFO() ? new Socket({ fd, writable: false }) : createReadStream(path, { fd });
    return { stats, stream };
  } catch (error) {
    throw unreadable(path, error);
  }
}

function openStdin(stdin: Stdin): Input {
  if (stdin.isTTY) throw badInput("There are no items. List them after :::, name a file after ::::, or pipe them in.");
  return { stream: stdin, stats: stdin.fd === undefined ? undefined : fstatSync(stdin.fd) };
}

/** Waits only for the first item, which shows how many columns there are. */
async function followPipe(source: Source, stream: Readable, { flags, rules }: ListOptions): Promise<List> {
  const table = new Table(source.name, rules);
  const items = itemsIn(readRows(chunksOf(stream, source), source.name, flags), table);
  const first = await items.next();
  if (first.done) return { source, table, size: 0, read: () => [] };
  const read = async function* (): AsyncGenerator<string[]> {
    yield first.value;
    yield* items;
  };
  return { source, table, size: undefined, read, close: () => stream.destroy() };
}

/** Checks and counts every line now, so that a bad one is found before anything runs. */
async function readWhole(source: Source, stream: Readable, { flags, rules }: ListOptions): Promise<List> {
  const table = new Table(source.name, rules);
  const copy = new ListCopy(source.name);
  /** A small list is not parsed again for each item of the lists before it. */
  const items: string[][] = [];
  let size = 0;
  for await (const rows of readRows(copy.copying(chunksOf(stream, source)), source.name, flags)) {
    for (const values of valuesIn(rows, table)) {
      size++;
      if (copy.isInMemory) items.push(values);
    }
    if (size > MAX_ITEMS) throw tooManyItems();
  }
  if (copy.isInMemory) return { source, table, size, read: () => items };
  const read = (): AsyncIterable<string[]> =>
    itemsIn(readRows(copy.read(), source.name, flags), new Table(source.name, rules));
  return { source, table, size, read };
}

async function* chunksOf(stream: Readable, source: Source): AsyncGenerator<Uint8Array> {
  try {
    yield* stream as AsyncIterable<Uint8Array>;
  } catch (error) {
    throw unreadable(source.name, error);
  }
}

async function* itemsIn(batches: AsyncIterable<Row[]>, table: Table): AsyncGenerator<string[], void> {
  for await (const rows of batches) yield* valuesIn(rows, table);
}

function* valuesIn(rows: Row[], table: Table): Generator<string[]> {
  for (const row of rows) {
    const values = table.valuesOf(row);
    if (values) yield values;
  }
}

function unreadable(listName: string, cause: unknown): BatchpoolError {
  const nextStep = "After :::: come files that list items; the items themselves follow :::.";
  return new BatchpoolError("INVALID_OPTION", `Cannot read ${listName}: ${messageOf(cause)}. ${nextStep}`, { cause });
}
