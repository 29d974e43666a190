// With `keepClasses`, arguments and results are packed as a function's captured values are.
import type { Part, Payload } from "../payload.js";
import { DRIVERS_PACKING, packPayload, type Packing, withLoading } from "./capture.js";
import { hasInspector, type AnyFunction } from "./inspector.js";
import { functionName, packFunction } from "./pack-function.js";
import { classOf, ownProperty, packObject } from "./pack-object.js";
import type { Packer } from "./packer.js";
import { cannotTravel, type ValuePath } from "./path.js";

/** Says whether the receiver has this class or symbol already. */
export type IsKnown = (value: unknown) => boolean;

/** For the driver. `name` is what messages call the value. The classes that `isKnown` accepts are only named. */
export function captureValue(value: object | symbol, name: string, isKnown: IsKnown = () => false): Payload {
  const path = { key: name, isValue: true };
  const packing = { ...DRIVERS_PACKING, ...leavingOut(isKnown) };
  return withLoading(packPayload(value, path, packing), path);
}

/** What `Packing` needs in order to leave out what the receiver has. */
export function leavingOut(isKnown: IsKnown): Pick<Packing, "makers"> {
  const makers = {
    packFunction: (fn: AnyFunction, path: ValuePath, packer: Packer): Part =>
      isKnown(fn) ? { kind: "known", name: functionName(fn) } : packFunction(fn, path, packer),
    packObject(value: object, path: ValuePath, packer: Packer): Part {
      if (!hasInspector()) {
        const what = "can keep its class only through node:inspector, and this Node has none or does not allow it";
        throw cannotTravel(path, what, "Send plain data.");
      }
      linkPrototype(value, path, packer, isKnown);
      return packObject(value, path, packer);
    },
    isKnownSymbol: isKnown,
  };
  return { makers };
}

/**
 * Some libraries give `constructor` to each instance and not to the prototype, which then looks like any other object.
 * A copy of it would not pass `instanceof`, so this packs it as the prototype of that class.
 */
function linkPrototype(value: object, parent: ValuePath, packer: Packer, isKnown: IsKnown): void {
  const owner = ownProperty(value, "constructor").value;
  if (typeof owner !== "function") return;
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (!prototype || owner.prototype !== prototype || classOf(prototype) || packer.packedValues.has(prototype)) return;
  // A class that travels by source gets its prototype from the payload, and so cannot also supply it.
  if (!isKnown(owner) && !isImported(owner)) return;
  packer.packAs(prototype, { kind: "prototype", of: packer.pack(owner, { parent, key: "constructor" }) });
}

const importedClasses = new WeakMap<object, boolean>();

/** Whether a class travels as a reference to a module. */
export function isImported(type: object): boolean {
  let verdict = importedClasses.get(type);
  if (verdict === undefined) {
    const quietly = { ...DRIVERS_PACKING, warn: () => {} };
    const { parts } = packPayload(
      type,
      { key: functionName(type as AnyFunction) || "a class", isValue: true },
      quietly,
    );
    verdict = parts[0]?.kind !== "function";
    importedClasses.set(type, verdict);
  }
  return verdict;
}
