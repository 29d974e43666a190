// Reads the argument of an `import()` or a `require`, where the source alone decides its value.
import { posix } from "node:path";
import type { CallExpression, Node } from "estree";
import { propertyKeyOf, stringOf } from "./parser.js";

/** Also reads the usual ways to name a file beside the code, and gives those as a relative specifier. */
export function constantSpecifier(typed: Node | null | undefined): string | undefined {
  const node = typed && withoutTypes(typed);
  switch (node?.type) {
    case "Literal":
      return stringOf(node);
    case "TemplateLiteral":
      return node.expressions.length === 0 ? (node.quasis[0]?.value.cooked ?? undefined) : undefined;
    case "MemberExpression":
      return /^(href|pathname)$/.test(lastName(node) ?? "") ? constantSpecifier(node.object) : undefined;
    case "NewExpression": {
      const [path, base] = node.arguments;
      const specifier = calleeName(node) === "URL" && isOwnLocation(base) ? constantSpecifier(path) : undefined;
      return specifier === undefined || /^(\.{0,2}\/|\w+:)/.test(specifier) ? specifier : `./${specifier}`;
    }
    case "CallExpression":
      return specifierFromCall(node);
    default:
      return undefined;
  }
}

function specifierFromCall(call: CallExpression): string | undefined {
  const name = calleeName(call);
  const [first, ...rest] = call.arguments;
  if (name === "fileURLToPath" || name === "pathToFileURL")
    return isResolved(first) ? constantSpecifier(first) : undefined;
  if ((name === "join" || name === "resolve") && isOwn(first, "dirname")) {
    const steps = rest.map(constantSpecifier);
    const isRelative = (step: string | undefined): step is string => step !== undefined && !step.startsWith("/");
    return steps.every(isRelative) ? `./${posix.join(...steps)}` : undefined;
  }
  // `require.resolve()` or `import.meta.resolve()`
  const owner = call.callee.type === "MemberExpression" ? call.callee.object : undefined;
  const isResolver = name === "resolve" && (isImportMeta(owner) || lastName(owner) === "require");
  return isResolver && rest.length === 0 ? constantSpecifier(first) : undefined;
}

/** A plain string there would be relative to the working directory, and not to the code. */
function isResolved(node: Node | undefined): boolean {
  return node !== undefined && !/Literal$/.test(withoutTypes(node).type);
}

/** Whether an expression is the URL or the path of the file that it is written in. */
export function isOwnLocation(node: Node | undefined): boolean {
  if (node?.type === "CallExpression" && calleeName(node) === "fileURLToPath") return isOwnLocation(node.arguments[0]);
  return isOwn(node, "url") || isOwn(node, "filename");
}

/** For "dirname": `import.meta.dirname` or `__dirname`. */
function isOwn(node: Node | undefined, name: string): boolean {
  if (node?.type === "Identifier") return node.name === `__${name}`;
  return node?.type === "MemberExpression" && isImportMeta(node.object) && lastName(node) === name;
}

/** In shipped code it is the property `meta` of a variable, and vitest gives it a variable of its own. */
function isImportMeta(node: Node | undefined): boolean {
  return node?.type === "MetaProperty" || /^(meta|__vite_ssr_import_meta__)$/.test(lastName(node) ?? "");
}

/** The `name` in `name()`, `owner.name()` or, as compilers write it, `(0, owner.name)()`. */
export function calleeName({ callee }: CallExpression): string | undefined {
  return lastName(callee.type === "SequenceExpression" ? callee.expressions.at(-1) : callee);
}

function lastName(node: Node | undefined): string | undefined {
  if (node?.type === "MemberExpression") return propertyKeyOf(node.property, node.computed);
  return node?.type === "Identifier" ? node.name : undefined;
}

/** The `value` in `value as Type`, `value satisfies Type` or `value!`. */
export function withoutTypes(node: Node): Node {
  const isTyped = /^TS(As|Satisfies|NonNull)Expression$/.test(node.type);
  return isTyped ? withoutTypes((node as { expression: Node }).expression) : node;
}
