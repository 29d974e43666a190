import { types } from "node:util";
import type { PackedValue } from "../payload.js";
import { sourceOf } from "../source.js";
import { isBuiltinFunction } from "./closure-cache.js";
import type { Closure } from "./closure.js";
import { classOf, ownProperty, packProperties } from "./pack-object.js";
import { packPartialCopy } from "./pack-variables.js";
import { isObject, type Packer } from "./packer.js";
import { cannotTravel, type ValuePath, variablePath } from "./path.js";
import { syntaxOf, type VariableUse } from "./syntax.js";

/** Packs the `this` of an arrow function. */
export function packThis(closure: Closure, use: VariableUse, parent: ValuePath, packer: Packer): PackedValue {
  const path = variablePath(parent, "this");
  const self = closure.readThis();
  if (!self) {
    const wayOut = "Copy what it needs into a variable first, as in `const { size } = this`.";
    throw cannotTravel(path, "the engine does not show for this function", wayOut);
  }
  const { value } = self;
  const { members, namedMembers } = use;
  if (!isObject(value) || types.isProxy(value) || !namedMembers) return packer.pack(value, path);
  if (packer.packedValues.has(value) && isPropertyOf(value, closure.fn)) return packer.pack(value, path);

  // An object that submits tasks usually holds the client too. So if only its fields are used, only those are sent.
  const usesOnlyFields = members && typeof value === "object" && [...members].every((key) => isField(value, key));
  if (usesOnlyFields) return packPartialCopy(value, members, path, packer);
  // Any other `this` travels whole if it can, as stored fingerprints expect. If not, only the members that are used do.
  const owners = ownersOfUsedMembers(value, namedMembers);
  if (!owners || !packer.fallsBackOn("methods")) return packer.pack(value, path);
  const copy = packer.partialCopyOf(value);
  for (const [key, owner] of owners) {
    if (!owner || copy.keys.has(key)) continue;
    copy.keys.add(key);
    copy.part.properties.push(...packProperties(owner, [key], path, packer));
  }
  return copy.packed;
}

function isPropertyOf(owner: object, member: unknown): boolean {
  return !ArrayBuffer.isView(owner) && Reflect.ownKeys(owner).some((key) => ownProperty(owner, key).value === member);
}

function isField(owner: object, key: string): boolean {
  const property = ownProperty(owner, key);
  return "value" in property && typeof property.value !== "function";
}

/**
 * These members and all that their methods use in turn, each with the object or prototype that has it, if one does.
 * Undefined if a method does more with `this` than to name a member.
 */
function ownersOfUsedMembers(instance: object, members: Set<string>): Map<string, object | undefined> | undefined {
  const owners = new Map<string, object | undefined>();
  const keys = new Set(members);
  for (const key of keys) {
    const owner = ownerOf(instance, key);
    owners.set(key, owner);
    if (!owner) continue;
    const type = classOf(owner);
    if (type && isBuiltinFunction(type)) return undefined;
    const { value, get, set } = ownProperty(owner, key);
    for (const method of [value, get, set]) {
      const use = typeof method === "function" ? syntaxOf(sourceOf(method))?.receiverUse : undefined;
      if (use && !use.namedMembers) return undefined;
      for (const used of use?.namedMembers ?? []) keys.add(used);
    }
  }
  return owners;
}

function ownerOf(object: object | null, key: string): object | undefined {
  if (object === null) return undefined;
  return Object.hasOwn(object, key) ? object : ownerOf(Object.getPrototypeOf(object) as object | null, key);
}
