import type { GroupDefinition } from "../protocol/messages.js";
import { isStored, type Argument, type Outcome } from "../protocol/values/types.js";
import { ArgumentList } from "./arguments.js";
import { cancelled, Ticket, type Holder } from "./future.js";
import { TaskGroup, type Sink } from "./group.js";
import { settingsOf, type ParsedOptions } from "./options.js";
import type { Session } from "./session.js";
import { onAbort } from "./signal.js";
import type { Future } from "./types.js";

/** A function or a command, as the scheduler is told of it. */
export interface Routine {
  name: string;
  key: string;
  /** `null` for a command. */
  payload: unknown;
}

interface Call {
  routine: Routine;
  options: ParsedOptions;
  args: unknown[];
}

/** Groups that are kept open for more calls of their function. */
const OPEN_GROUPS = 64;

/** Single tasks. Calls with the same function, captures and options join one group, and so can share batches. */
export class Submitter {
  /** The one unused for longest comes first. */
  private readonly open = new Map<string, FutureGroup>();
  /** A loop mostly submits what it did last. Only a function that holds no state gives the same routine twice. */
  private last?: { routine: Routine; options: ParsedOptions; group: FutureGroup };

  constructor(private readonly session: Session) {}

  /** `describe` may throw: like any other failure, that rejects the future. */
  submit(describe: () => Call): Future<unknown> {
    const ticket = new Ticket();
    const list = new ArgumentList(this.session);
    try {
      this.session.open();
      const { routine, options, args } = describe();
      const { signal } = options;
      if (signal?.aborted) throw cancelled(signal.reason);
      const fn = routine === this.last?.routine ? this.last.group.fn : list.encode(routine.payload, routine.name);
      const prepared = list.prepareAll(args, "args");
      ticket.unsubscribe = signal && onAbort(signal, (reason) => ticket.cancel(reason));
      void list.whenReady(undefined, () => {
        if (this.session.closedBy) ticket.reject(this.session.closedBy);
        if (ticket.isSettled) return list.abandon();
        const item = list.bind(prepared);
        this.groupFor(routine, fn, options).add(ticket, item);
      });
    } catch (error) {
      list.abandon();
      ticket.reject(error);
    }
    return ticket.future;
  }

  private groupFor(routine: Routine, fn: GroupDefinition["fn"], options: ParsedOptions): FutureGroup {
    if (routine === this.last?.routine && options === this.last.options) return this.last.group;
    const { name, key } = routine;
    const identity = `${key} ${settingsKey(options)}`;
    let group = this.open.get(identity);
    this.open.delete(identity);
    if (group === undefined || !isSameValue(group.fn, fn)) {
      group?.close();
      const definition = { name, key, fn, args: [], isFutures: true, settings: settingsOf(options) };
      group = new FutureGroup(this.session, definition, options);
    }
    // Its captures may be large, and no later call can match a file.
    if (isStored(fn)) queueMicrotask(() => group.close());
    else this.open.set(identity, group);
    this.last = isStored(fn) ? undefined : { routine, options, group };
    for (const [oldest, unused] of this.open) {
      if (this.open.size <= OPEN_GROUPS) break;
      this.open.delete(oldest);
      unused.close();
    }
    return group;
  }
}

const settingsKeys = new WeakMap<ParsedOptions, string>();

function settingsKey(options: ParsedOptions): string {
  let key = settingsKeys.get(options);
  if (key === undefined) settingsKeys.set(options, (key = JSON.stringify([settingsOf(options), options.progress])));
  return key;
}

function isSameValue(a: GroupDefinition["fn"], b: GroupDefinition["fn"]): boolean {
  return a === b || (a instanceof Uint8Array && b instanceof Uint8Array && Buffer.compare(a, b) === 0);
}

class FutureGroup implements Sink, Holder {
  readonly fn: GroupDefinition["fn"];
  readonly group: TaskGroup;
  private readonly tickets = new Map<number, Ticket>();
  private isOpen = true;

  constructor(session: Session, definition: Omit<GroupDefinition, "group">, options: ParsedOptions) {
    this.fn = definition.fn;
    this.group = new TaskGroup(session, definition, this, options);
  }

  add(ticket: Ticket, item: Argument): void {
    ticket.holder = this;
    ticket.index = this.group.add(item);
    this.tickets.set(ticket.index, ticket);
  }

  release(index: number): void {
    this.tickets.delete(index);
    this.group.countOut();
    this.finishIfDone();
  }

  /** It gets no more tasks. */
  close(): void {
    this.isOpen = false;
    this.finishIfDone();
  }

  onValue(index: number, value: unknown, encoded: Outcome): void {
    this.tickets.get(index)?.resolve(value, encoded);
  }

  onError(index: number, error: unknown): void {
    this.tickets.get(index)?.reject(error);
  }

  onAbort(cause: Error): void {
    for (const ticket of this.tickets.values()) ticket.reject(cause);
  }

  private finishIfDone(): void {
    if (!this.isOpen && this.tickets.size === 0) this.group.finish();
  }
}
