import { isBuiltin } from "node:module";
import type { ExpressionStatement, Expression, Node, ObjectExpression, Property } from "estree";
import { IMPORTER } from "../payload.js";
import { isNativeSource, shortHash } from "../source.js";
import { type Change, changeAt, isAssignmentTarget } from "./changes.js";
import { type ClassSyntax, readClass } from "./class-syntax.js";
import {
  contains,
  isFunctionNode,
  type Parents,
  type ParsedCode,
  parseWithScopes,
  propertyKeyOf,
  rangeOf,
  type SourceEdit,
  type SourceRange,
  stringOf,
  walk,
} from "./parser.js";

/** What a function's source says by itself, wherever it was written. Its ranges need `rangeInSource`. */
export interface Syntax {
  /** A hash of the source. */
  id: string;
  source: string;
  form: "arrow" | "function" | "method" | "class";
  /** The source does not parse as strict code. */
  isSloppy: boolean;
  /** The function may behave differently as strict code and as sloppy code. */
  dependsOnMode: boolean;
  /** The `length` that the engine gives the function. */
  length: number;
  /** Taking the arguments apart runs no code of the function's own. See `evaluateInside`. */
  hasPassiveParameters: boolean;
  /** The names that are declared anywhere inside the function. */
  declared: Set<string>;
  /** The variables that the function uses and does not declare, by name. */
  free: Map<string, VariableUse>;
  /** A function's uses of its own name. That name is a free variable too if the script assigns to it. */
  ownName?: { name: string; range: SourceRange; use: VariableUse };
  /** An arrow function's uses of the surrounding `this`. */
  thisUse?: VariableUse;
  /** Any other function's uses of its own `this`. */
  receiverUse?: VariableUse;
  /** The source has an `import.meta`, or an `import()` of something other than a builtin. */
  usesImport: boolean;
  /** Why the function cannot be rebuilt from its source, in words that can follow "it". */
  obstacle?: string;
  class?: ClassSyntax;
  /** The changes that the source needs before a runner can compile it. */
  edits: SourceEdit[];
}

/** All that a function does with one variable. */
export interface VariableUse {
  /** The offset at which each occurrence of the name ends. In `{ name }`, it is a shorthand property. */
  places: Map<number, { isShorthand: boolean; isCalled: boolean }>;
  /** The assignments to the value's properties, and the calls of its methods. */
  changes: Change[];
  /** Set if the function uses nothing of the value but these properties. */
  members?: Set<string>;
  /** Like `members`, but also set if the function takes the value apart, as in `const { size } = options`. */
  namedMembers?: Set<string>;
  isWritten: boolean;
  /** The variable is read while a class is defined, as in a computed key. */
  isEarly: boolean;
}

/** The helper that tsx wraps around every inner function, to keep its name. Runners supply their own. */
const NAME_HELPER = "__name";
/** To be parsed, a source is put after " (" or, if it is a method, after "({". */
const PREFIX_LENGTH = 2;
/** No function is given more arguments than this by `evaluateInside`. */
export const MOST_PARAMETERS = 64;
const MOST_REMEMBERED = 10_000;

const syntaxBySource = new Map<string, Syntax>();
const syntaxById = new Map<string, Syntax>();

/** Undefined for a native function, and for source that does not parse by itself. */
export function syntaxOf(source: string): Syntax | undefined {
  const known = syntaxBySource.get(source);
  if (known) return known;
  if (isNativeSource(source)) return undefined;
  const syntax = analyse(source);
  if (!syntax) return undefined;
  if (syntaxBySource.size >= MOST_REMEMBERED) {
    syntaxBySource.clear();
    syntaxById.clear();
  }
  syntaxBySource.set(source, syntax);
  syntaxById.set(syntax.id, syntax);
  return syntax;
}

export const sourceWithId = (id: string): string | undefined => syntaxById.get(id)?.source;

function analyse(source: string): Syntax | undefined {
  const blank = {
    id: shortHash(source),
    source,
    declared: new Set<string>(),
    free: new Map<string, VariableUse>(),
    usesImport: false,
    edits: [],
  };
  const length = parametersOfSimpleArrow(source)?.length;
  if (length !== undefined) {
    return { ...blank, form: "arrow", isSloppy: false, dependsOnMode: false, length, hasPassiveParameters: true };
  }
  // A module is strict code, and CommonJS need not be.
  for (const sourceType of ["module", "commonjs"] as const) {
    const asExpression = parseWithScopes(` (${source})`, sourceType);
    const parsed = asExpression ?? parseWithScopes(`({${source}})`, sourceType);
    if (!parsed) continue;
    const { expression } = parsed.program.body[0] as ExpressionStatement;
    const method = asExpression ? undefined : ((expression as ObjectExpression).properties[0] as Property);
    const root = method?.value ?? expression;
    const parameters = parametersOf(root);
    const firstOptional = parameters.findIndex(({ type }) => type === "AssignmentPattern" || type === "RestElement");
    const syntax: Syntax = {
      ...blank,
      form: method ? "method" : formOf(expression),
      isSloppy: sourceType === "commonjs",
      dependsOnMode: false,
      length: firstOptional === -1 ? parameters.length : firstOptional,
      hasPassiveParameters: parameters.length <= MOST_PARAMETERS && parameters.every(isPassive),
    };
    // A method's computed key was evaluated where it was written, and is not needed again.
    if (method?.computed) syntax.edits.push({ range: rangeOf(method.key), text: "0" });
    if (expression.type === "ClassExpression") {
      syntax.class = readClass(expression, (node) => source.slice(...rangeInSource(rangeOf(node))));
      syntax.edits.push(...syntax.class.edits);
      syntax.obstacle = syntax.class.obstacle;
    }
    readUses(root, parsed, syntax);
    return syntax;
  }
  return undefined;
}

/**
 * Recognises an arrow function such as `(row) => row.size * 2` without the parser, which takes 30 ms to load. Every
 * word of its body, even in a string, must be a parameter, a property, a whole number or one of a few keywords. So it
 * has no free variable. It must not assign either, so it means the same as strict code and as sloppy code.
 */
function parametersOfSimpleArrow(source: string): string[] | undefined {
  // The body may hold any ASCII character except `#` and the backslash.
  const match = /^(?:async )?\(?([\w$, ]*)\)? ?=>([ -"$-[\]-~\s]*)$/.exec(source);
  if (!match) return undefined;
  const [, list = "", body = ""] = match;
  const withoutComparisons = body.replaceAll(/[=!]==?|(?<![<>])[<>]=/g, " ");
  if (/=|\+\+|--/.test(withoutComparisons)) return undefined;
  const parameters = list.match(/[\w$]+/g) ?? [];
  const allowed = new Set([...parameters, "return", "true", "false", "null", "typeof"]);
  const words = body.replaceAll("...", " ").match(/\.?[\w$]+/g) ?? [];
  const isSimple = words.every((word) => allowed.has(word) || word.startsWith(".") || /^(0|[1-9]\d*)$/.test(word));
  return isSimple ? parameters : undefined;
}

/** For a class, those of its constructor. */
function parametersOf(root: Node): Node[] {
  if (isFunctionNode(root)) return root.params;
  const members = root.type === "ClassExpression" ? root.body.body : [];
  return members.flatMap((member) =>
    member.type === "MethodDefinition" && member.kind === "constructor" ? member.value.params : [],
  );
}

/** A default value does not count, because it is not evaluated when there is an argument. */
function isPassive(parameter: Node): boolean {
  if (parameter.type === "RestElement") return parameter.argument.type === "Identifier";
  let hasComputedKey = false;
  walk(parameter, (node) => {
    hasComputedKey ||= node.type === "Property" && node.computed;
  });
  return !hasComputedKey;
}

function formOf({ type }: Expression): Syntax["form"] {
  if (type === "ArrowFunctionExpression") return "arrow";
  return type === "ClassExpression" ? "class" : "function";
}

/** Fills in all that the function takes from its surroundings. */
function readUses(root: Node, { scopes }: ParsedCode, syntax: Syntax): void {
  const parents = parentsOfKeptNodes(root, syntax.edits);
  for (const node of parents.keys()) {
    if (!needsImporter(node)) continue;
    const [start] = rangeOf(node);
    syntax.usesImport = true;
    syntax.edits.push({ range: [start, start + "import".length], text: IMPORTER });
  }

  const addUse = (use: VariableUse | undefined, node: Node, isWrite: boolean): VariableUse => {
    use ??= noUse();
    const [, end] = rangeOf(node);
    use.places.set(end, { isShorthand: isShorthandProperty(node, parents), isCalled: isCallee(node, parents) });
    const change = changeAt(node, parents);
    if (change && change.path.length > 0) use.changes.push(change);
    const member = memberReadFrom(node, parents);
    if (member === undefined) use.members = undefined;
    else use.members?.add(member);
    const named = member === undefined ? membersTakenFrom(node, parents) : [member];
    if (named === undefined) use.namedMembers = undefined;
    else for (const key of named) use.namedMembers?.add(key);
    use.isWritten ||= isWrite;
    use.isEarly ||= root.type === "ClassExpression" && !enclosingCode(node, parents, { countArrows: true });
    return use;
  };

  for (const scope of scopes.scopes) {
    const isInside = scope.block.type !== "Program" && !scope.functionExpressionScope;
    if (isInside) for (const name of scope.set.keys()) syntax.declared.add(name);
  }
  for (const reference of scopes.globalScope.through) {
    const { name } = reference.identifier;
    if (!parents.has(reference.identifier) || (name === NAME_HELPER && isCallee(reference.identifier, parents)))
      continue;
    if (name === "arguments") syntax.obstacle = "uses the `arguments` of the function around it";
    syntax.free.set(name, addUse(syntax.free.get(name), reference.identifier, reference.isWrite()));
  }
  if (root.type === "FunctionExpression" && root.id) {
    // The first variable that a named function declares is its name.
    const references = scopes.getDeclaredVariables(root)[0]?.references ?? [];
    let use: VariableUse | undefined;
    for (const reference of references) use = addUse(use, reference.identifier, reference.isWrite());
    if (use) syntax.ownName = { name: root.id.name, range: rangeOf(root.id), use };
  }

  // An arrow function has no `super` of its own. A method has one, but it stays behind with the method's class.
  const ownerOfLostSuper = syntax.form === "arrow" ? undefined : root;
  for (const [node, parent] of parents) {
    // The body of a class is always strict.
    if (isModeSensitive(node, parents) && !isInClass(node, parents)) syntax.dependsOnMode = true;
    if (node.type === "ThisExpression") {
      const owner = enclosingCode(node, parents);
      if (owner === root) syntax.receiverUse = addUse(syntax.receiverUse, node, false);
      else if (!owner && syntax.form === "arrow") syntax.thisUse = addUse(syntax.thisUse, node, false);
    } else if (node.type === "MetaProperty" && node.meta.name === "new" && !enclosingCode(node, parents)) {
      syntax.obstacle = "uses the `new.target` of the function around it";
    } else if (node.type === "Super" && syntax.form !== "class" && enclosingCode(node, parents) === ownerOfLostSuper) {
      syntax.obstacle = "uses `super`, so it works only as part of its class";
    } else if (node.type === "PrivateIdentifier" && !isInClass(parent, parents)) {
      syntax.obstacle = `uses the private member #${node.name}, so it works only as part of its class`;
    }
  }
  if (syntax.ownName?.use.isWritten) syntax.dependsOnMode = true;
}

function noUse(): VariableUse {
  return {
    places: new Map(),
    changes: [],
    members: new Set(),
    namedMembers: new Set(),
    isWritten: false,
    isEarly: false,
  };
}

/**
 * Whether code that parses in both modes means something else in each. Free variables matter too, but a function that
 * has any is always given the mode of its script.
 */
function isModeSensitive(node: Node, parents: Parents): boolean {
  switch (node.type) {
    case "ThisExpression":
      return true;
    case "Identifier":
      return node.name === "arguments" || node.name === "eval";
    case "MemberExpression":
      return isAssignmentTarget(node, parents);
    case "FunctionDeclaration": {
      // Sloppy code can see a function outside the block that declares it.
      const owner = parents.get(parents.get(node) ?? node);
      return owner === undefined || !isFunctionNode(owner);
    }
    default:
      return false;
  }
}

/** Leaves out the nodes that `edits` remove. */
function parentsOfKeptNodes(root: Node, edits: SourceEdit[]): Parents {
  const parents: Parents = new Map();
  walk(root, (node, parent) => {
    const [start] = rangeOf(node);
    if (edits.some(({ range }) => contains(range, start))) return false;
    parents.set(node, parent);
    return true;
  });
  return parents;
}

/** For the `name` in `{ name }` or `{ name = 1 }`. */
function isShorthandProperty(node: Node, parents: Parents): boolean {
  let parent = parents.get(node);
  if (parent?.type === "AssignmentPattern" && parent.left === node) parent = parents.get(parent);
  return parent?.type === "Property" && parent.shorthand;
}

function isCallee(node: Node, parents: Parents): boolean {
  const parent = parents.get(node);
  if (parent?.type === "TaggedTemplateExpression") return parent.tag === node;
  return parent?.type === "CallExpression" && parent.callee === node;
}

/** Gives "size" for the `options` in `options.size`. */
function memberReadFrom(node: Node, parents: Parents): string | undefined {
  const parent = parents.get(node);
  if (parent?.type !== "MemberExpression" || parent.object !== node) return undefined;
  return propertyKeyOf(parent.property, parent.computed);
}

/** Gives "size" and "unit" for the `options` in `const { size, unit } = options`. */
function membersTakenFrom(node: Node, parents: Parents): string[] | undefined {
  const parent = parents.get(node);
  if (parent?.type !== "VariableDeclarator" || parent.id.type !== "ObjectPattern") return undefined;
  const keys = parent.id.properties.map((property) =>
    property.type === "Property" ? propertyKeyOf(property.key, property.computed) : undefined,
  );
  return keys.every((key) => key !== undefined) ? keys : undefined;
}

function needsImporter(node: Node): boolean {
  if (node.type === "ImportExpression") return !isBuiltin(stringOf(node.source) ?? "");
  return node.type === "MetaProperty" && node.meta.name === "import";
}

/**
 * The nearest function, static block or field initialiser around a node. Arrow functions have no `this` of their own,
 * and are skipped unless `countArrows` is set.
 */
function enclosingCode(node: Node, parents: Parents, { countArrows = false } = {}): Node | undefined {
  const parent = parents.get(node);
  if (!parent) return undefined;
  const isEnclosing =
    /^(Function(Expression|Declaration)|StaticBlock)$/.test(parent.type) ||
    (parent.type === "PropertyDefinition" && parent.value === node) ||
    (countArrows && parent.type === "ArrowFunctionExpression");
  return isEnclosing ? parent : enclosingCode(parent, parents, { countArrows });
}

function isInClass(node: Node | undefined, parents: Parents): boolean {
  return node !== undefined && (node.type === "ClassBody" || isInClass(parents.get(node), parents));
}

/** Converts a range of the text that was parsed to a range of the function's source. */
export function rangeInSource([start, end]: SourceRange): SourceRange {
  return [start - PREFIX_LENGTH, end - PREFIX_LENGTH];
}
