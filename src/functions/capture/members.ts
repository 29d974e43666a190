// Tells the members that a class's source declares, and that a runner so gets by compiling it, from those that were
// assigned, replaced or deleted afterwards.
import type { FunctionPart, PackedValue } from "../payload.js";
import { sourceOf } from "../source.js";
import type { DeclaredMethod } from "./class-syntax.js";
import { closureOf } from "./closure-cache.js";
import type { Closure } from "./closure.js";
import { type AnyFunction, lookUp } from "./inspector.js";
import { ownProperty } from "./pack-object.js";
import type { Packer } from "./packer.js";
import { contains } from "./parser.js";
import { syntaxOf } from "./syntax.js";

type Key = string | symbol;
type Role = "value" | "get" | "set";

const ROLES: Role[] = ["value", "get", "set"];

/** The class that each function was found to be a member of. */
const owners = new WeakMap<object, Closure>();

/**
 * The keys of the properties of a function, or of its prototype, that compiling its source again would not bring back.
 * A declared method that one of them holds is packed as that member, so that it keeps its `super` and private names.
 */
export function addedKeys(closure: Closure, isStatic: boolean, packer: Packer): Key[] {
  const { fn, syntax } = closure;
  const owner = (isStatic ? fn : fn.prototype) as object;
  const keys = Reflect.ownKeys(owner);
  if (!syntax.class) return keys;
  return keys.filter((key) => {
    const property = ownProperty(owner, key);
    const members = ROLES.flatMap((role) => {
      const member = property[role];
      return member === undefined ? [] : { role, member, methods: declarationsOf(member, closure) };
    });
    const isInPlace = members.every(
      ({ role, member, methods }) =>
        methods.some((method) => method.isStatic === isStatic) && isNamed(member, key, role),
    );
    if (isInPlace && members.length > 0) return false;
    for (const { member, methods } of members) {
      if (methods[0]) packMember(member as AnyFunction, methods[0], fn, packer);
    }
    return true;
  });
}

/** A member whose key is computed is not found, because its key is not known. */
export function deletedMembers({ fn, syntax }: Closure): NonNullable<FunctionPart["deleted"]> {
  return (syntax.class?.methods ?? []).flatMap(({ key, isStatic }) => {
    const owner = (isStatic ? fn : fn.prototype) as object;
    return key === undefined || Object.hasOwn(owner, key) ? [] : { key, isStatic };
  });
}

function packMember(member: AnyFunction, { isStatic }: DeclaredMethod, owner: AnyFunction, packer: Packer): void {
  const of: PackedValue = packer.pack(owner, { key: owner.name });
  if (!packer.packedValues.has(member)) packer.packAs(member, { kind: "member", of, name: member.name, isStatic });
}

/** The declarations in the class that may have made this value. There are two if a static one has the same text. */
function declarationsOf(member: unknown, closure: Closure): DeclaredMethod[] {
  if (typeof member !== "function") return [];
  const source = sourceOf(member);
  const methods = closure.syntax.class?.methods.filter((method) => method.source === source) ?? [];
  return methods.length > 0 && isMemberOf(member as AnyFunction, closure) ? methods : [];
}

/**
 * Another class may have a method with the same text, above all one that the same factory has made. If the method
 * takes nothing from its surroundings, it makes no difference whose it is.
 */
function isMemberOf(member: AnyFunction, owner: Closure): boolean {
  const syntax = syntaxOf(sourceOf(member));
  if (!syntax || (syntax.free.size === 0 && !syntax.obstacle) || owners.get(member) === owner) return true;
  const method = closureOf(member, syntax);
  method.forgetScopes();
  const hasSameValue = (name: string): boolean =>
    Object.is(lookUp(method.scopes(), name)?.value, lookUp(owner.scopes(), name)?.value);
  const isInside = method.script === owner.script && contains(owner.site.range, method.site.range[0]);
  const isMember = isInside && [...syntax.free.keys()].every(hasSameValue);
  method.forgetScopes();
  if (isMember) owners.set(member, owner);
  return isMember;
}

/** The engine names a method after the key under which it was declared. */
function isNamed(member: unknown, key: Key, role: Role): boolean {
  const symbolName = typeof key === "symbol" && key.description !== undefined ? `[${key.description}]` : "";
  const name = typeof key === "string" ? key : symbolName;
  return (member as AnyFunction).name === (role === "value" ? name : `${role} ${name}`);
}
