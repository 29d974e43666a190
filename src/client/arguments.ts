// Users' arguments on their way out: values are encoded at once, and futures are looked at again when they are sent.
import { invalidOption } from "../common/errors.js";
import { deserialize } from "../values/binary.js";
import { STAYS_HERE, type WhyItStays } from "../values/check.js";
import { decodeInline, encodeValue } from "../values/codec.js";
import { isStored, totalBytes, type Argument, type StoredValue, type Value } from "../values/types.js";
import { stateOfFuture, FutureState } from "./future.js";
import type { Session } from "./session.js";

export type Prepared = Argument | FutureState | SharedValue | Prepared[];

export class SharedValue {
  isReleased = false;
  /** Submissions that have yet to be sent, and must still find it at the scheduler. */
  private holds = 0;
  readonly id: number;
  private readonly encoded: Value;

  constructor(
    readonly session: Session,
    value: unknown,
  ) {
    this.encoded = encodeValue(value, "the scattered value", session.store);
    this.id = session.nextId();
    session.send({ type: "share", shared: this.id, value: this.encoded });
  }

  get [STAYS_HERE](): WhyItStays {
    return {
      what: "a scattered value, which a task gets only as an argument or an element of one",
      wayOut: "Pass it that way.",
    };
  }

  /** The value as it was scattered. */
  contents(path: string): unknown {
    const { encoded, session } = this;
    if (!isStored(encoded)) return decodeInline(encoded);
    if (session.store.readSync && !this.isReleased) return deserialize(session.store.readSync(encoded));
    throw invalidOption(path, "Shared", "A checkpoint cannot read this scattered value back. Pass the value itself.");
  }

  release(): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.hold(0);
  }

  hold(change: number): void {
    this.holds += change;
    if (this.isReleased && this.holds === 0) this.session.send({ type: "release", shared: this.id });
  }
}

const markHandled = (ticket: FutureState): void => ticket.markHandled();
const isReference = (value: unknown): boolean => value instanceof SharedValue || stateOfFuture(value) !== undefined;

/** The arguments of one submission. */
export class ArgumentList {
  // Most submissions need none of these lists.
  /** Futures that the scheduler cannot be left to wait for. */
  private awaited?: FutureState[];
  private dependencies?: FutureState[];
  private shared?: Set<SharedValue>;
  private files?: string[];
  private hasReferences = false;

  constructor(private readonly session: Session) {}

  /** Lets `encodeValue` write here, so that `abandon` knows the files. */
  write(parts: Uint8Array[]): StoredValue {
    const stored = this.session.store.write(parts);
    (this.files ??= []).push(stored.file);
    return stored;
  }

  encode(value: unknown, path: string): Value {
    return encodeValue(value, path, this);
  }

  /**
   * Errors call the values `name[firstIndex]` and so on.
   * `mustBeKnown`: they belong to a whole group, for which the scheduler tracks no dependencies.
   */
  prepareAll(values: readonly unknown[], name: string, firstIndex = 0, mustBeKnown = false): Prepared[] {
    const prepared = new Array<Prepared>(values.length);
    for (let at = 0; at < values.length; at++) {
      const value = values[at];
      // A number other than -0 stands for itself, and needs no path.
      if (typeof value === "number" && value !== 0) prepared[at] = value;
      else prepared[at] = this.prepare(value, `${name}[${firstIndex + at}]`, mustBeKnown);
    }
    return prepared;
  }

  /** Calls `send` after `turn`, once all futures can be named or replaced. As a rule that is now, and it gives nothing. */
  whenReady(turn: Promise<void> | undefined, send: () => void): Promise<void> | undefined {
    this.dependencies?.forEach(markHandled);
    if (turn === undefined && this.awaited === undefined) return void send();
    this.shared?.forEach((shared) => shared.hold(+1));
    return Promise.allSettled([turn, ...(this.awaited ?? []).map(({ future }) => future)]).then(() => {
      send();
      this.shared?.forEach((shared) => shared.hold(-1));
    });
  }

  bind(prepared: Prepared): Argument {
    if (!this.hasReferences || typeof prepared !== "object") return prepared as Argument;
    if (Array.isArray(prepared)) return prepared.map((element) => this.bind(element));
    if (prepared instanceof SharedValue) return { shared: prepared.id };
    return prepared instanceof FutureState ? prepared.asArgument(this.session, this) : prepared;
  }

  weigh(prepared: Prepared): number {
    if (Array.isArray(prepared)) return prepared.reduce<number>((sum, element) => sum + this.weigh(element), 0);
    return prepared instanceof FutureState || prepared instanceof SharedValue ? 0 : totalBytes(prepared);
  }

  /** Deletes the files of a submission that will not be sent. */
  abandon(): void {
    if (this.session.closedBy === undefined) this.files?.splice(0).forEach((file) => this.session.store.remove(file));
  }

  private prepare(value: unknown, path: string, mustBeKnown: boolean): Prepared {
    if (!Array.isArray(value) || !value.some(isReference)) return this.prepareOne(value, path, mustBeKnown);
    return Array.from(value, (element, at) => this.prepareOne(element, `${path}[${at}]`, mustBeKnown));
  }

  private prepareOne(value: unknown, path: string, mustBeKnown: boolean): Prepared {
    if (typeof value !== "object") return this.encode(value, path);
    const ticket = stateOfFuture(value);
    if (ticket !== undefined) {
      this.hasReferences = true;
      (this.dependencies ??= []).push(ticket);
      if (!ticket.isSettled && (mustBeKnown || !ticket.isKnownTo(this.session))) (this.awaited ??= []).push(ticket);
      return ticket;
    }
    if (!(value instanceof SharedValue)) return this.encode(value, path);
    if (value.isReleased || value.session !== this.session) {
      const problem = value.isReleased ? "It has been released" : "Another client scattered it";
      throw invalidOption(path, "Shared", `${problem}. Call \`scatter\` again, on this client.`);
    }
    this.hasReferences = true;
    (this.shared ??= new Set()).add(value);
    return value;
  }
}
