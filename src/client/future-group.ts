import { KiB } from "../common/units.js";
import type { GroupDefinition } from "../protocol/messages.js";
import { inlineBytes, isSameValue, type Argument, type Outcome, type Value } from "../values/types.js";
import type { FutureOwner, FutureState } from "./future.js";
import { TaskGroup, type Sink } from "./group.js";
import type { ParsedOptions } from "./options.js";
import type { Session } from "./session.js";

/** Contents that have been sent again and again for this many bytes get a group, and then travel no more. */
const REPEATED_BYTES = 16 * KiB;

/** The futures of one function, or of all closures with one outline. */
export class FutureGroup implements Sink, FutureOwner {
  readonly group: TaskGroup;
  private readonly tickets = new Map<number, FutureState>();
  private isOpen = true;
  /** The contents of the latest closures. */
  private repeated?: { contents: Value; bytes: number; group?: FutureGroup };

  constructor(
    private readonly session: Session,
    private readonly definition: Omit<GroupDefinition, "group">,
    private readonly options: ParsedOptions,
  ) {
    this.group = new TaskGroup(session, definition, this, options);
  }

  get fn(): Value {
    return this.definition.fn;
  }

  add(ticket: FutureState, args: Argument[], priority: number, contents?: Value): void {
    const own = contents === undefined ? undefined : this.groupWith(contents);
    if (own !== undefined) return own.add(ticket, args, priority);
    ticket.holder = this;
    ticket.index = this.group.add(contents === undefined ? args : [contents, ...args], priority);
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
    this.repeated?.group?.close();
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

  private groupWith(contents: Value): FutureGroup | undefined {
    const { repeated, session, definition, options } = this;
    if (repeated === undefined || !isSameValue(repeated.contents, contents)) {
      repeated?.group?.close();
      this.repeated = { contents, bytes: 0 };
    } else if ((repeated.bytes += inlineBytes(contents)) >= REPEATED_BYTES) {
      return (repeated.group ??= new FutureGroup(session, { ...definition, args: [contents] }, options));
    }
    return undefined;
  }

  private finishIfDone(): void {
    if (!this.isOpen && this.tickets.size === 0) this.group.finish();
  }
}
