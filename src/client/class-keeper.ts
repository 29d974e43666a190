// The driver's side of `keepClasses`.
//
// An argument is packed as a captured value is, with the source of its classes. Each class has a number
// (functions/capture/identities.ts), by which a runner sees that the argument's class is one that the function captured
// too. A result names those classes by their numbers, and so gets the driver's own.
import { captureValue, isImported, type IsKnown } from "../functions/capture/capture-value.js";
import { classesIn, identityOf } from "../functions/capture/identities.js";
import type { KeptContents, KnownClasses, Payload } from "../functions/payload.js";
import { restoreResult } from "../functions/restore/restore-result.js";
import { encodeValue, KeptValue, type ValueWriter } from "../values/codec.js";
import type { KeptArgument, SharedReference, Value } from "../values/types.js";
import type { ClientSession } from "./session.js";

/** The classes of one task, or of all the tasks of a map. */
export class ClassKeeper {
  readonly classes: KnownClasses = new Map();
  readonly #session: ClientSession;
  /** The classes of a map's items. Each is sent once, as a shared value, when the first task needs it. */
  readonly #itemClasses = new Map<object, SharedReference | undefined>();

  /** `fn` is the payload of the task's function. */
  constructor(session: ClientSession, fn: Payload) {
    this.#session = session;
    this.add(classesIn(fn));
  }

  add(classes: KnownClasses): void {
    for (const [identity, type] of classes) this.classes.set(identity, type);
  }

  encodeArgument(value: object | symbol, path: string, store: ValueWriter): KeptArgument {
    const { encoded, classes } = encodeWithClasses(value, path, store, (member) => this.#hasSymbol(member));
    this.add(classes);
    return { kept: [encoded] };
  }

  encodeItem(item: object | symbol, path: string, store: ValueWriter): KeptArgument {
    const payload = this.captureItem(item, path);
    const shared = namedClasses(payload, this.classes).map((type) => this.#share(type));
    return { kept: [...shared, encodeValue(new KeptValue({ payload }), path, store)] };
  }

  /** Packs an item without the source of its classes. */
  captureItem(item: object | symbol, path: string): Payload {
    const payload = captureValue(item, path, (value) => this.#isSentApart(value));
    this.add(classesIn(payload));
    return payload;
  }

  restore({ contents }: KeptValue): Promise<{ value: unknown }> {
    return restoreResult(contents as KeptContents, this.classes);
  }

  /** The map has ended. */
  release(): void {
    for (const reference of this.#itemClasses.values()) if (reference) this.#session.release(reference.shared);
    this.#itemClasses.clear();
  }

  #hasSymbol(value: unknown): boolean {
    const identity = typeof value === "symbol" ? identityOf(value) : undefined;
    return identity !== undefined && this.classes.has(identity);
  }

  #isSentApart(value: unknown): boolean {
    if (typeof value !== "function") return this.#hasSymbol(value);
    if (identityOf(value) === undefined || isImported(value)) return false;
    if (!this.#itemClasses.has(value)) {
      // The item's keys may be symbols that only this class has.
      this.add(classesIn(captureClass(value)));
      this.#itemClasses.set(value, undefined);
    }
    return true;
  }

  #share(type: object): SharedReference {
    let reference = this.#itemClasses.get(type);
    if (reference === undefined) {
      reference = { shared: this.#session.share(encodeClass(type, this.#session.store)) };
      this.#itemClasses.set(type, reference);
    }
    return reference;
  }
}

/** Encodes a value together with all its classes. */
export function encodeWithClasses(
  value: object | symbol,
  path: string,
  store: ValueWriter,
  isKnown?: IsKnown,
): { encoded: Value; classes: KnownClasses } {
  const payload = captureValue(value, path, isKnown);
  return { encoded: encodeValue(new KeptValue({ payload }), path, store), classes: classesIn(payload) };
}

export function encodeClass(type: object, store: ValueWriter): Value {
  return encodeWithClasses(type, nameOf(type), store).encoded;
}

export function captureClass(type: object): Payload {
  return captureValue(type, nameOf(type));
}

/** The classes that a payload names without holding them. */
export function namedClasses({ parts, identities = [] }: Payload, classes: KnownClasses): object[] {
  const named = identities.filter(({ part }) => parts[part]?.kind === "known");
  return named.map(({ identity }) => classes.get(identity) as object);
}

function nameOf(type: object): string {
  const name: unknown = Reflect.get(type, "name");
  return typeof name === "string" && name !== "" ? name : "a class";
}
