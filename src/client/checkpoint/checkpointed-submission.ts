import { invalidOption } from "../../common/errors.js";
import type { Payload } from "../../functions/payload.js";
import { checkValue } from "../../values/check.js";
import { decodeInline, encodeValue } from "../../values/codec.js";
import { isStored, type Inline, type Outcome } from "../../values/types.js";
import { SharedValue } from "../arguments.js";
import { MapSubmission, type FeedOptions } from "../map-submission.js";
import { stateOfFuture } from "../future.js";
import type { Sink } from "../group.js";
import type { Session } from "../session.js";
import type { EncodedFunction } from "../submit.js";
import { itemKey } from "./canonical.js";
import { Checkpoint, type CheckpointRequest } from "./checkpoint.js";
import { fingerprintOf } from "./fingerprint.js";

export type AnyFeed = Pick<MapSubmission, "count" | "add" | "finish">;

export function openFeed(session: Session, routine: EncodedFunction, options: FeedOptions, sink: Sink): AnyFeed {
  const { checkpoint } = options;
  return checkpoint
    ? new CheckpointedFeed(session, routine, options, checkpoint, sink)
    : new MapSubmission(session, routine, options, sink);
}

/** A feed that answers from a checkpoint where it can, at once, and records the results of the other items. */
class CheckpointedFeed implements Sink {
  count = 0;
  private readonly checkpoint: Checkpoint;
  private readonly feed: MapSubmission;
  /** By the number of their task. */
  private readonly running = new Map<number, { index: number; key: string }>();

  constructor(
    session: Session,
    routine: EncodedFunction,
    options: FeedOptions,
    request: CheckpointRequest,
    private readonly sink: Sink,
  ) {
    const args = itemKey((options.args ?? []).map((argument, at) => keyOfArgument(argument, `args[${at}]`)));
    const fingerprint = { ...fingerprintOf((routine.payload as Payload).parts), args };
    this.checkpoint = Checkpoint.open(request, fingerprint, (error) => this.onAbort(error));
    try {
      this.feed = new MapSubmission(session, routine, options, this);
    } catch (error) {
      this.checkpoint.close();
      throw error;
    }
  }

  add(items: readonly unknown[], onSize?: (bytes: number) => void): void {
    const missing: unknown[] = [];
    const found: [index: number, encoded: Inline][] = [];
    for (let at = 0; at < items.length; at++) {
      const [item, index] = [items[at], this.count + at];
      const isPlain = typeof item === "number" || typeof item === "string";
      const key = isPlain ? itemKey(item) : keyOfArgument(item, `items[${index}]`);
      const saved = this.checkpoint.take(key);
      if (saved) found.push([index, saved.encoded]);
      else this.running.set(this.feed.count + missing.push(item) - 1, { index, key });
    }
    if (missing.length > 0) this.feed.add(missing, onSize);
    this.count += items.length;
    for (const [index, encoded] of found) this.sink.onValue(index, decodeInline(encoded), encoded);
  }

  finish(): void {
    this.feed.finish();
    this.checkpoint.close();
  }

  onValue(task: number, value: unknown, encoded: Outcome): void {
    const { index, key } = this.running.get(task)!;
    this.checkpoint.record(key, isStored(encoded) ? encodeValue(value, "the result") : (encoded as Inline));
    this.running.delete(task);
    this.sink.onValue(index, value, encoded);
  }

  onError(task: number, error: unknown): void {
    const { index } = this.running.get(task)!;
    this.running.delete(task);
    this.sink.onError(index, error);
  }

  onAbort(cause: Error): void {
    this.finish();
    this.sink.onAbort(cause);
  }
}

const sharedKeys = new WeakMap<SharedValue, { scattered: string }>();

function keyOfArgument(argument: unknown, path: string): string {
  const resolve = (value: unknown): unknown => {
    if (stateOfFuture(value)) throw invalidOption(path, "Future", "A checkpoint needs its value, so await it first.");
    if (!(value instanceof SharedValue)) return value;
    if (!sharedKeys.has(value)) sharedKeys.set(value, { scattered: itemKey(value.contents(path)) });
    return sharedKeys.get(value);
  };
  const hasReferences = Array.isArray(argument) && argument.some((element) => resolve(element) !== element);
  const value = hasReferences ? argument.map(resolve) : resolve(argument);
  checkValue(value, path);
  return itemKey(value);
}
