import { createHash } from "node:crypto";
import { isBuiltin } from "node:module";
import type { Class, Expression, ExpressionStatement, Node, ObjectExpression, Property } from "estree";
import { IMPORTER, PARENT } from "../payload.js";
import {
  contains,
  propertyKeyOf,
  parseWithScopes,
  type ParsedCode,
  type SourceRange,
  rangeOf,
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
  /** The variables that the function uses and does not declare, by name. */
  free: Map<string, VariableUse>;
  /** A function's uses of its own name. That name is a free variable too if the script assigns to it. */
  ownName?: { name: string; range: SourceRange; use: VariableUse };
  /** An arrow function's uses of the surrounding `this`. */
  thisUse?: VariableUse;
  /** The source has an `import.meta`, or an `import()` of something other than a builtin. */
  usesImport: boolean;
  /** Why the function cannot be rebuilt from its source, in words that can follow "it". */
  obstacle?: string;
  /** The sources of a class's methods. */
  methods: string[];
  /** The first private member that a class gives its instances. */
  privateMember?: string;
  /** The changes that the source needs before a runner can compile it. */
  edits: SourceEdit[];
}

/** All that a function does with one variable. */
export interface VariableUse {
  /** The offset at which each occurrence of the name ends. In `{ name }`, it is a shorthand property. */
  places: Map<number, { isShorthand: boolean }>;
  /** Set if the function uses nothing of the value but these properties. */
  members?: Set<string>;
  isWritten: boolean;
  /** The variable is read while a class is defined, as in a computed key. */
  isEarly: boolean;
}

export interface SourceEdit {
  range: SourceRange;
  text: string;
}

/** The parent of each node of a function. */
type Parents = Map<Node, Node | undefined>;

/** The helper that tsx wraps around every inner function, to keep its name. Runners supply their own. */
const NAME_HELPER = "__name";
/** To be parsed, a source is put after " (" or, if it is a method, after "({". */
const PREFIX_LENGTH = 2;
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
export const sourceOf = (fn: object): string => Function.prototype.toString.call(fn);
export const isNativeSource = (source: string): boolean => /^function[^{]*\{ \[native code\] \}$/.test(source);
export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

function analyse(source: string): Syntax | undefined {
  const blank = { id: shortHash(source), source, free: new Map(), usesImport: false, methods: [], edits: [] };
  if (namesOnlyItsParameters(source)) return { ...blank, form: "arrow", isSloppy: false };
  // A module is strict code, and CommonJS need not be.
  for (const sourceType of ["module", "commonjs"] as const) {
    const asExpression = parseWithScopes(` (${source})`, sourceType);
    const parsed = asExpression ?? parseWithScopes(`({${source}})`, sourceType);
    if (!parsed) continue;
    const { expression } = parsed.program.body[0] as ExpressionStatement;
    const method = asExpression ? undefined : ((expression as ObjectExpression).properties[0] as Property);
    const syntax: Syntax = {
      ...blank,
      form: method ? "method" : formOf(expression),
      isSloppy: sourceType === "commonjs",
    };
    // A method's computed key was evaluated where it was written, and is not needed again.
    if (method?.computed) syntax.edits.push({ range: rangeOf(method.key), text: "0" });
    if (expression.type === "ClassExpression") readClass(expression, syntax);
    readUses(method?.value ?? expression, parsed, syntax);
    return syntax;
  }
  return undefined;
}

/**
 * Recognises an arrow function such as `(row) => row.size * 2` without the parser, which takes 30 ms to load. Every
 * word of its body, even in a string, must be a parameter, a property, a whole number or one of a few keywords.
 */
function namesOnlyItsParameters(source: string): boolean {
  // The body may hold any ASCII character except `#` and the backslash.
  const match = /^(?:async )?\(?([\w$, ]*)\)? ?=>([ -"$-[\]-~\s]*)$/.exec(source);
  if (!match) return false;
  const [, parameters = "", body = ""] = match;
  const allowed = new Set([...parameters.split(/[, ]+/), "return", "true", "false", "null", "typeof"]);
  const words = body.replaceAll("...", " ").match(/\.?[\w$]+/g) ?? [];
  return words.every((word) => allowed.has(word) || word.startsWith(".") || /^(0|[1-9]\d*)$/.test(word));
}

function formOf({ type }: Expression): Syntax["form"] {
  if (type === "ArrowFunctionExpression") return "arrow";
  return type === "ClassExpression" ? "class" : "function";
}

/**
 * Edits out the code that ran when the class was defined, so that it does not run again. Its results travel instead:
 * the parent class and the static properties.
 */
function readClass({ superClass, body }: Class, syntax: Syntax): void {
  if (superClass) syntax.edits.push({ range: rangeOf(superClass), text: PARENT });
  for (const member of body.body) {
    const range = rangeOf(member);
    if (member.type === "MethodDefinition") syntax.methods.push(syntax.source.slice(...rangeInSource(range)));
    if (member.type !== "StaticBlock" && member.key.type === "PrivateIdentifier") {
      const name = `#${member.key.name}`;
      if (!member.static) {
        syntax.privateMember ??= name;
      } else if (member.type === "PropertyDefinition" && !isConstantField(member.key.name, member.value, body)) {
        syntax.obstacle = `keeps state in the private static field ${name}, which cannot be read from outside`;
      }
    } else if (member.type === "StaticBlock" || (member.type === "PropertyDefinition" && member.static)) {
      syntax.edits.push({ range, text: ";" });
    }
  }
}

/** Whether a private field starts as a literal, and nothing in the class assigns to it. */
function isConstantField(privateName: string, initial: Node | null | undefined, classBody: Node): boolean {
  const unsigned = initial?.type === "UnaryExpression" ? initial.argument : initial;
  if (unsigned?.type !== "Literal") return false;
  let isAssigned = false;
  walk(classBody, (node) => {
    const target = assignedBy(node);
    if (target?.type !== "MemberExpression") return;
    if (target.property.type === "PrivateIdentifier" && target.property.name === privateName) isAssigned = true;
  });
  return !isAssigned;
}

function assignedBy(node: Node): Node | undefined {
  if (node.type === "AssignmentExpression") return node.left;
  return node.type === "UpdateExpression" ? node.argument : undefined;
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
    use ??= { places: new Map(), members: new Set(), isWritten: false, isEarly: false };
    const [, end] = rangeOf(node);
    use.places.set(end, { isShorthand: isShorthandProperty(node, parents) });
    const member = memberReadFrom(node, parents);
    if (member === undefined) use.members = undefined;
    else use.members?.add(member);
    use.isWritten ||= isWrite;
    use.isEarly ||= root.type === "ClassExpression" && !enclosingCode(node, parents, { countArrows: true });
    return use;
  };

  for (const reference of scopes.globalScope.through) {
    const { name } = reference.identifier;
    if (name === NAME_HELPER || !parents.has(reference.identifier)) continue;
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
    if (node.type === "ThisExpression" && syntax.form === "arrow" && !enclosingCode(node, parents)) {
      syntax.thisUse = addUse(syntax.thisUse, node, false);
    } else if (node.type === "Super" && syntax.form !== "class" && enclosingCode(node, parents) === ownerOfLostSuper) {
      syntax.obstacle = "uses `super`, so it works only as part of its class";
    } else if (node.type === "PrivateIdentifier" && !isInClass(parent, parents)) {
      syntax.obstacle = `uses the private member #${node.name}, so it works only as part of its class`;
    }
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

/** Gives "size" for the `options` in `options.size`. */
function memberReadFrom(node: Node, parents: Parents): string | undefined {
  const parent = parents.get(node);
  if (parent?.type !== "MemberExpression" || parent.object !== node) return undefined;
  return propertyKeyOf(parent.property, parent.computed);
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
