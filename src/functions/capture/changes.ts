// Recognises code that changes a variable, or may change the object in it.
import type { Node } from "estree";
import { namesIn, type Parents, propertyKeyOf } from "./parser.js";

/** An assignment such as `name.a.b = 1`, or a call such as `name.a.b()`. */
export interface Change {
  kind: "assign" | "call";
  /** The keys after the name. A computed key is `ANY_KEY`. */
  path: string[];
  /** The assignment or the call. */
  node: Node;
  /** It is written `target = value`. */
  isPlain?: boolean;
}

export const ANY_KEY = "*";

/** These assign to properties of their first argument. */
const ASSIGNING_CALL = /^(Object\.(assign|definePropert(y|ies))|Reflect\.(set|defineProperty|deleteProperty))$/;

/** What is done at this occurrence of a name. Undefined if its value is only read. */
export function changeAt(name: Node, parents: Parents): Change | undefined {
  const path: string[] = [];
  let node = name;
  let parent = parents.get(node);
  while (parent?.type === "MemberExpression" && parent.object === node) {
    path.push(propertyKeyOf(parent.property, parent.computed) ?? ANY_KEY);
    node = parent;
    parent = parents.get(node);
  }
  if (!parent) return undefined;
  if (isAssignmentTarget(node, parents)) {
    const isPlain = parent.type === "AssignmentExpression" && parent.operator === "=";
    return { kind: "assign", path, node: parent, isPlain };
  }
  // Compilers write the call of an import as `(0, module.name)()`.
  if (parent.type === "SequenceExpression" && parent.expressions.at(-1) === node) {
    node = parent;
    parent = parents.get(node);
  }
  if (parent?.type !== "CallExpression") return undefined;
  if (parent.callee === node) return { kind: "call", path, node: parent };
  const [target, key] = parent.arguments;
  if (target !== node || !ASSIGNING_CALL.test(namesIn(parent.callee)?.join(".") ?? "")) return undefined;
  return { kind: "assign", path: [...path, (key && propertyKeyOf(key, true)) ?? ANY_KEY], node: parent };
}

export function isAssignmentTarget(node: Node, parents: Parents): boolean {
  const parent = parents.get(node);
  switch (parent?.type) {
    case "AssignmentExpression":
    case "AssignmentPattern":
    case "ForInStatement":
    case "ForOfStatement":
      return parent.left === node;
    case "UpdateExpression":
    case "ArrayPattern":
    case "RestElement":
      return true;
    case "UnaryExpression":
      return parent.operator === "delete";
    case "Property":
      return parent.value === node && parents.get(parent)?.type === "ObjectPattern";
    default:
      return false;
  }
}

/** Whether `path` is `start`, or leads on from it. */
export function startsWith(path: string[], start: string[]): boolean {
  const isMatch = (key: string, index: number): boolean => [key, ANY_KEY].includes(path[index]!) || key === ANY_KEY;
  return start.length <= path.length && start.every(isMatch);
}

/** Whether the values at two paths are the same, or one is inside the other. */
export function overlaps(a: string[], b: string[]): boolean {
  return startsWith(a, b) || startsWith(b, a);
}
