// Puts what the scheduler knows of a task into words, for the record. This is the only place outside a client and a
// runner where users' values are decoded.
import { inspect, stripVTControlCharacters } from "node:util";
import { messageOf } from "../../common/errors.js";
import { joinShell } from "../../common/shell.js";
import { formatSize, KiB, MiB } from "../../common/units.js";
import { LAST_OUTPUT_HEADING } from "../../protocol/runner-end.js";
import { holdsCommands } from "../../protocol/task-history.js";
import type { ReportedGroup, SchedulerAttempt, TaskAttempt, TaskNews } from "../../protocol/task-history.js";
import { decodeInline, decodeParts } from "../../values/codec.js";
import { rebuildThrown } from "../../values/failure.js";
import { inlineBytes, isFailure, isSelfContained, isShared, isStored, storedBytes } from "../../values/types.js";
import type { Argument, Failure, StoredValue } from "../../values/types.js";
import type { RecordedError, RecordedTask } from "./format.js";

const MAX_LENGTHS = { item: 200, cause: 300, message: 4000, stack: 8000 };
/** A larger item is described by its size. */
const MAX_DECODED_ITEM_BYTES = 32 * KiB;
const MAX_DECODED_ERROR_BYTES = 256 * MiB;
const MAX_CAUSES = 8;
const MAX_LISTED = 10;
const SHORT_FORM = { depth: 2, breakLength: Infinity, compact: true, maxArrayLength: MAX_LISTED, maxStringLength: 100 };
/** What is thrown in place of an `Error` is all that there is to go on, so more of it is kept. */
const THROWN_FORM = { ...SHORT_FORM, depth: 5, maxStringLength: MAX_LENGTHS.message };

export class TaskDescriber {
  readonly #readFile: (stored: StoredValue) => Uint8Array[];
  /** Each attempt's error is decoded once, while its file is still there. Many tasks may also share one. */
  readonly #errors = new WeakMap<Failure, RecordedError>();

  constructor(readFile: (stored: StoredValue) => Uint8Array[]) {
    this.#readFile = readFile;
  }

  describe(news: TaskNews, now: number): RecordedTask {
    const { id, client, parent, group, name, state, failure } = news;
    const code = group.label ?? group.name;
    return {
      id,
      client,
      parent,
      name: name === group.name ? code : name,
      code,
      isCommand: holdsCommands(group) || undefined,
      index: group.kind === "map" ? news.index : undefined,
      item: previewOfItem(group, news.item),
      state,
      at: now,
      attempts: news.attempts.map((attempt) => this.#describeAttempt(attempt, now)),
      error: failure && this.#errorOf(failure),
      isDependent: news.isDependent || undefined,
    };
  }

  #describeAttempt({ failure, ...attempt }: SchedulerAttempt, now: number): TaskAttempt {
    const error = failure && this.#errorOf(failure);
    if (attempt.end !== undefined) attempt.endedAt ??= now;
    if (attempt.end === "failed" && error?.code === "TIMEOUT") attempt.end = "timeout";
    const cause = error ? [error.name, error.message].filter(Boolean).join(": ") : attempt.cause;
    attempt.cause = cause && shorten(firstLineOf(cause), MAX_LENGTHS.cause);
    return attempt;
  }

  #errorOf(failure: Failure): RecordedError {
    const error = this.#errors.get(failure) ?? this.#decodeError(failure);
    this.#errors.set(failure, error);
    return error;
  }

  #decodeError({ error }: Failure): RecordedError {
    try {
      if (!isStored(error)) return describeThrown(rebuildThrown(decodeInline(error)));
      if (storedBytes(error) > MAX_DECODED_ERROR_BYTES) return { message: "(This error is too large to record.)" };
      return describeThrown(rebuildThrown(decodeParts(this.#readFile(error))));
    } catch (cause) {
      return { message: `(This error cannot be read: ${messageOf(cause)})` };
    }
  }
}

/** `outer` has the errors that `thrown` is a cause or a part of. */
function describeThrown(thrown: unknown, outer: unknown[] = []): RecordedError {
  if (!(thrown instanceof Error)) return { message: shorten(inspect(thrown, THROWN_FORM), MAX_LENGTHS.message) };
  const { code, exitCode, signal, errors } = thrown as Error & Record<string, unknown>;
  const chain = [...outer, thrown];
  const inner = (error: unknown): RecordedError => describeThrown(error, chain);
  const mayGoDeeper = outer.length < MAX_CAUSES && !chain.includes(thrown.cause);
  return {
    name: shorten(String(thrown.name), MAX_LENGTHS.cause),
    message: shorten(String(thrown.message), MAX_LENGTHS.message),
    code: typeof code === "string" ? shorten(code, MAX_LENGTHS.cause) : undefined,
    // The frames of batchpool's own errors are not the user's.
    stack: typeof thrown.stack === "string" && thrown.name !== "BatchpoolError" ? stackOf(thrown) : undefined,
    exitCode: typeof exitCode === "number" ? exitCode : undefined,
    signal: typeof signal === "string" ? shorten(signal, MAX_LENGTHS.cause) : undefined,
    cause: mayGoDeeper && thrown.cause !== undefined ? inner(thrown.cause) : undefined,
    errors: outer.length === 0 && Array.isArray(errors) ? errors.slice(0, MAX_LISTED).map(inner) : undefined,
  };
}

/** A long message must not push the frames out, and those of the runner say nothing about the task. */
function stackOf({ stack = "", message }: Error): string {
  const text = String(message);
  const lines = stack.replace(text, () => shorten(text, MAX_LENGTHS.message)).split("\n");
  return shorten(
    lines.filter((line) => !/^\s+at .*\/runner\.cjs:\d+:\d+\)?$/.test(line)).join("\n"),
    MAX_LENGTHS.stack,
  );
}

/** A crashed runner's last output is on the lines after the first, so the words that announce it go too. */
function firstLineOf(cause: string): string {
  return cause.split("\n", 1)[0]!.replace(LAST_OUTPUT_HEADING, "");
}

function previewOfItem(group: ReportedGroup, sent: Argument): string {
  const item = withoutOrder(group, sent);
  if (holdsCommands(group)) return shorten(previewOfCommand(item), MAX_LENGTHS.item);
  if (group.kind === "map") {
    const value = decodeForPreview(item);
    return shorten(typeof value === "string" ? value : inspect(value, SHORT_FORM), MAX_LENGTHS.item);
  }
  if (group.kind !== "closures") return shorten(listOf(decodeForPreview(item) as unknown[]), MAX_LENGTHS.item);
  const [bindings, ...args] = group.args.concat(item).map(decodeForPreview);
  const captured = capturedDataIn(bindings);
  const texts = [listOf(args), captured.length > 0 ? `(captures ${listOf(captured)})` : ""];
  return shorten(texts.join(" ").trim(), MAX_LENGTHS.item);
}

function listOf(values: unknown[]): string {
  return values
    .slice(0, MAX_LISTED)
    .map((value) => inspect(value, SHORT_FORM))
    .join(", ");
}

/**
 * The plain data in a closure's own variables, which may be all that tells it from the others of its loop. The shape is
 * that of `ClosureBindings`, in functions/template.ts. Bindings that were too large to decode have no `parts`.
 */
function capturedDataIn(bindings: unknown): unknown[] {
  const { parts = [] } = bindings as { parts?: { variables?: unknown[] }[] };
  return (parts[0]?.variables ?? []).flatMap((value) => {
    if (typeof value !== "object" || value === null) return [value];
    return "data" in value ? [value.data] : [];
  });
}

function withoutOrder({ kind, settings }: ReportedGroup, item: Argument): Argument {
  if (!settings.isHeld) return item;
  const [, ...rest] = item as Argument[];
  return kind === "map" ? rest[0] : rest;
}

/** A command of `batchpool run` has its item's text after its options. */
function previewOfCommand(item: Argument): string {
  const decoded = decodeForPreview(item);
  if (!Array.isArray(decoded)) return inspect(decoded);
  const [file, args, , ownText] = decoded as unknown[];
  if (typeof ownText === "string") return ownText;
  const words = [file, args].flat().slice(0, MAX_LENGTHS.item);
  return joinShell(words.map((word) => (typeof word === "string" ? word : inspect(word, SHORT_FORM))));
}

function decodeForPreview(argument: Argument): unknown {
  if (Array.isArray(argument)) return argument.slice(0, MAX_LENGTHS.item).map(decodeForPreview);
  if (isStored(argument)) return placeholder(formatSize(storedBytes(argument)));
  if (isShared(argument)) return placeholder("scattered");
  if (isFailure(argument)) return placeholder("failed");
  if (!isSelfContained(argument)) return placeholder("kept" in argument ? "instance" : "future");
  if (inlineBytes(argument) > MAX_DECODED_ITEM_BYTES) return placeholder(formatSize(inlineBytes(argument)));
  try {
    return decodeInline(argument);
  } catch {
    // The task itself reports an item that cannot be decoded.
    return placeholder("unreadable");
  }
}

function placeholder(text: string): object {
  return { [inspect.custom]: () => `<${text}>` };
}

function shorten(text: string, length: number): string {
  return stripVTControlCharacters(text.length > length ? `${text.slice(0, length)}...` : text);
}
