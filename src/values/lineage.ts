// What an object inherits from classes that do not travel with it.

export interface Lineage {
  /** The name of the nearest class. It is empty if that has none. */
  className: string;
  /** The methods, getters and other properties that a copy lacks. */
  members: (string | symbol)[];
  /** Those of the members that are getters. */
  getters: string[];
  /** One of the classes is the engine's or an addon's, so its instances have contents that JavaScript cannot read. */
  isNative: boolean;
}

/** The built-in classes that a copy keeps. They are known by name, because each `vm` context has its own. */
const KEPT_CLASS =
  /^(Object|Array|Map|Set|Date|RegExp|Number|String|Boolean|BigInt|ArrayBuffer|DataView|\w+\d(Clamped)?Array|\w*Error)$/;

const NOTHING: Lineage = { className: "", members: [], getters: [], isNative: false };
const lineages = new WeakMap<object, Lineage>();

export function lineageOf(value: object): Lineage {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === null) return NOTHING;
  let lineage = lineages.get(prototype);
  if (lineage === undefined) {
    lineage = readLineage(prototype);
    lineages.set(prototype, lineage);
  }
  return lineage;
}

function readLineage(prototype: object): Lineage {
  const owner: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  const isClass = typeof owner === "function";
  const name = isClass && typeof owner.name === "string" ? owner.name : "";
  const isNative = isClass && /\{\s*\[native code\]\s*\}$/.test(Function.prototype.toString.call(owner));
  if (prototype === Buffer.prototype || (isNative && KEPT_CLASS.test(name))) return NOTHING;

  const inherited = lineageOf(prototype);
  const members = Reflect.ownKeys(prototype).filter((key) => key !== "constructor");
  const getters = members.filter(
    (key): key is string =>
      typeof key === "string" && Object.getOwnPropertyDescriptor(prototype, key)?.get !== undefined,
  );
  return {
    className: name || inherited.className,
    members: [...new Set([...members, ...inherited.members])],
    getters: [...new Set([...getters, ...inherited.getters])],
    isNative: isNative || inherited.isNative,
  };
}
