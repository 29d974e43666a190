import type { Argument, Outcome } from "../values/types.js";
import { ArgumentList } from "./arguments.js";
import type { CheckpointRequest } from "./checkpoint/checkpoint.js";
import { cancelled } from "./future.js";
import { TaskGroup, type ProgressOptions, type Sink } from "./group.js";
import { settingsOf, type ParsedOptions } from "./options.js";
import type { Session } from "./session.js";
import { onAbort } from "./signal.js";
import type { EncodedFunction } from "./submit.js";

export type FeedOptions = ParsedOptions &
  ProgressOptions & { args?: readonly unknown[]; checkpoint?: CheckpointRequest };

/** One function, captured once, and applied to items that may come bit by bit. Tasks are numbered from 0. */
export class MapSubmission implements Sink {
  /** Items that have been added. */
  count = 0;
  private group?: TaskGroup;
  private isFinished = false;
  /** Set while some items wait in the driver for a future. Later ones queue behind them, to keep their numbers. */
  private turn?: Promise<void>;
  private readonly priority: number;
  private readonly unsubscribe?: () => void;

  constructor(
    private readonly session: Session,
    { name, key, payload }: EncodedFunction,
    options: FeedOptions,
    private readonly sink: Sink,
  ) {
    session.open();
    const { signal, args = [], priority = 0 } = options;
    this.priority = priority;
    if (signal?.aborted) throw cancelled(signal.reason);
    this.send((list) => {
      const fn = list.encode(payload, name);
      const prepared = list.prepareAll(args, "args", 0, true);
      return () => {
        const definition = {
          name,
          key,
          fn,
          args: list.bind(prepared) as Argument[],
          kind: "map" as const,
          settings: settingsOf(options),
        };
        this.group = new TaskGroup(session, definition, this, options);
      };
    });
    this.unsubscribe = signal && onAbort(signal, (reason) => this.onAbort(cancelled(reason)));
  }

  /** Takes all of `items` or, if one cannot travel, none. `onSize` is told what each weighs. */
  add(items: readonly unknown[], onSize?: (bytes: number) => void): void {
    this.send((list) => {
      const prepared = list.prepareAll(items, "items", this.count);
      if (onSize) for (const one of prepared) onSize(list.weigh(one));
      this.count += items.length;
      return () => this.group!.addAll(list.bind(prepared) as Argument[], this.priority);
    });
  }

  /** Cancels whatever is left. */
  finish(): void {
    this.isFinished = true;
    this.unsubscribe?.();
    this.group?.finish();
  }

  onValue(index: number, value: unknown, encoded: Outcome): void {
    this.group!.countOut();
    this.sink.onValue(index, value, encoded);
  }

  onError(index: number, error: unknown): void {
    this.group!.countOut();
    this.sink.onError(index, error);
  }

  onAbort(cause: Error): void {
    if (this.isFinished) return;
    this.finish();
    this.sink.onAbort(cause);
  }

  private send(prepare: (list: ArgumentList) => () => void): void {
    const list = new ArgumentList(this.session);
    let commit: () => void;
    try {
      commit = prepare(list);
    } catch (error) {
      list.abandon();
      throw error;
    }
    const waiting = list.whenReady(this.turn, () => {
      if (this.session.closedBy) this.onAbort(this.session.closedBy);
      if (this.isFinished) list.abandon();
      else commit();
    });
    this.turn = waiting;
    void waiting?.then(() => {
      if (this.turn === waiting) this.turn = undefined;
    });
  }
}

/** Adds to an error which item it came from, and leaves its message as the task wrote it. */
export function withItemIndex(error: unknown, index: number): unknown {
  if (!(error instanceof Error)) return error;
  const stack = `${error.stack ?? String(error)}\n    at item ${index}`;
  return Object.assign(error, { itemIndex: index, stack });
}
