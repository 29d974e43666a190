// A class that travels by source is made anew wherever it arrives. So that all its copies can be told to be one class,
// the driver gives it a number, which travels with it. The same goes for a symbol, which may be a key of instances.
import type { KnownClasses, Payload } from "../payload.js";
import { isNativeSource, sourceOf } from "../source.js";

/** Null for a function that is not a class. */
const identities = new WeakMap<WeakKey, number | null>();
const valuesByIdentity = new Map<number, WeakRef<WeakKey>>();
const whenCollected = new FinalizationRegistry<number>((identity) => valuesByIdentity.delete(identity));
let lastIdentity = 0;

/** Undefined for anything but a class, and a symbol that is not the same in every process. */
export function identityOf(value: unknown): number | undefined {
  const isOwnSymbol = typeof value === "symbol" && Symbol.keyFor(value) === undefined;
  if (!isOwnSymbol && typeof value !== "function") return undefined;
  if (!identities.has(value)) {
    const needsOne = typeof value === "symbol" ? !isWellKnown(value) : mayBeClass(value);
    identities.set(value, needsOne ? register(value) : null);
  }
  return identities.get(value) ?? undefined;
}

/** The driver's classes and symbols in a payload that it has just made. */
export function classesIn({ identities = [] }: Payload): KnownClasses {
  return new Map(identities.map(({ identity }) => [identity, valuesByIdentity.get(identity)?.deref()]));
}

function register(value: WeakKey): number {
  lastIdentity++;
  valuesByIdentity.set(lastIdentity, new WeakRef(value));
  whenCollected.register(value, lastIdentity);
  return lastIdentity;
}

function isWellKnown(symbol: symbol): boolean {
  return Reflect.get(Symbol, symbol.description?.replace(/^Symbol\./, "") ?? "") === symbol;
}

/** Every plain function has a `prototype`. To number them all would make the closures of a loop differ. */
function mayBeClass(fn: object): boolean {
  const prototype: unknown = Object.getOwnPropertyDescriptor(fn, "prototype")?.value;
  if (typeof prototype !== "object" || prototype === null) return false;
  const source = sourceOf(fn);
  if (isNativeSource(source)) return false;
  return /^class\b|\bthis\b/.test(source) || Reflect.ownKeys(prototype).length > 1;
}
