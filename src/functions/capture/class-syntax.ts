import type { Class, MethodDefinition, Node } from "estree";
import { PARENT } from "../payload.js";
import { isAssignmentTarget } from "./changes.js";
import { namesIn, type Parents, rangeOf, type SourceEdit, walk } from "./parser.js";

/** What the source of a class says about its members. */
export interface ClassSyntax {
  /** The public methods, getters and setters. */
  methods: DeclaredMethod[];
  /** The first private member that the class gives its instances. */
  privateMember?: string;
  /** The source of a computed key that calls a function or changes a variable. */
  activeKey?: string;
  /** Why the class cannot be rebuilt from its source, in words that can follow "it". */
  obstacle?: string;
  edits: SourceEdit[];
}

export interface DeclaredMethod {
  /** As the engine gives it, which is without the word `static`. */
  source: string;
  isStatic: boolean;
  /** Absent if it is computed. */
  key?: string;
}

const STATIC_KEYWORD = /^static(\s|\/\*.*?\*\/|\/\/[^\n]*)*/s;

/**
 * The edits take out the code that ran when the class was defined, so that it does not run again. Its results travel
 * instead: the parent class and the static properties.
 */
export function readClass({ superClass, body }: Class, textOf: (node: Node) => string): ClassSyntax {
  const syntax: ClassSyntax = { methods: [], edits: [] };
  if (superClass) syntax.edits.push({ range: rangeOf(superClass), text: PARENT });
  for (const member of body.body) {
    if (member.type !== "StaticBlock" && member.key.type === "PrivateIdentifier") {
      const name = `#${member.key.name}`;
      if (!member.static) {
        syntax.privateMember ??= name;
      } else if (member.type === "PropertyDefinition" && !isConstantField(member.key.name, member.value, body)) {
        syntax.obstacle = `keeps state in the private static field ${name}, which cannot be read from outside`;
      }
    } else if (member.type === "StaticBlock" || (member.type === "PropertyDefinition" && member.static)) {
      syntax.edits.push({ range: rangeOf(member), text: ";" });
    } else {
      if (member.computed && isActive(member.key)) syntax.activeKey ??= textOf(member.key);
      if (member.type === "MethodDefinition" && member.kind !== "constructor") {
        syntax.methods.push(readMethod(member, textOf(member)));
      }
    }
  }
  return syntax;
}

function readMethod({ static: isStatic, key, computed }: MethodDefinition, text: string): DeclaredMethod {
  const source = isStatic ? text.replace(STATIC_KEYWORD, "") : text;
  if (key.type === "Literal") return { source, isStatic, key: String(key.value) };
  return { source, isStatic, key: key.type === "Identifier" && !computed ? key.name : undefined };
}

/** Whether evaluating a key again could give another key. */
function isActive(key: Node): boolean {
  let found = false;
  walk(key, (node) => {
    const isCall = node.type === "CallExpression" && namesIn(node.callee)?.join(".") !== "Symbol.for";
    found ||= isCall || node.type === "UpdateExpression";
  });
  return found;
}

/** Whether a private field starts as a literal, and nothing in the class assigns to it. */
function isConstantField(privateName: string, initial: Node | null | undefined, classBody: Node): boolean {
  const unsigned = initial?.type === "UnaryExpression" ? initial.argument : initial;
  if (unsigned?.type !== "Literal") return false;
  const parents: Parents = new Map();
  let isAssigned = false;
  walk(classBody, (node, parent) => {
    parents.set(node, parent);
    if (node.type !== "MemberExpression" || node.property.type !== "PrivateIdentifier") return;
    isAssigned ||= node.property.name === privateName && isAssignmentTarget(node, parents);
  });
  return !isAssigned;
}
