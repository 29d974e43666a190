import { createHash } from "node:crypto";
import { isBuiltin } from "node:module";
import type { Class, Expression, ExpressionStatement, Node, ObjectExpression, Property } from "estree";
import { IMPORTER, PARENT } from "../payload.js";
import { contains, propertyKeyOf, parse, type ParsedCode, type Range, rangeOf, stringOf, walk } from "./parser.js";

/** What a function's source says by itself, wherever it was written. */
export interface Syntax {
  id: string;
  source: string;
  form: "arrow" | "function" | "method" | "class";
  /** It does not parse as strict code. */
  isSloppy: boolean;
  free: Map<string, Use>;
  /** A function declaration's uses of its own name, which is free too if the script assigns to it. */
  ownName?: { name: string; range: Range; use: Use };
  /** An arrow function's uses of the surrounding `this`. */
  self?: Use;
  imports: boolean;
  /** Why it cannot be rebuilt from its source. */
  obstacle?: string;
  /** The sources of a class's methods. */
  methods: string[];
  /** The first private member that a class gives its instances. */
  privateMember?: string;
  edits: Edit[];
}

export interface Use {
  /** Where the name ends, and whether it is a shorthand property there. */
  places: Map<number, boolean>;
  /** Set if all that is used of the value is these properties. */
  members?: Set<string>;
  isWritten: boolean;
  /** Used while a class is defined. */
  isEarly: boolean;
}

interface Edit {
  range: Range;
  text: string;
}

/** The helper that tsx wraps around every inner function. Runners have their own. */
const NAME_HELPER = "__name";
/** What comes before the source when it is parsed. Two characters for either form, so that offsets agree. */
const MARGIN = 2;
const MOST_REMEMBERED = 10_000;

const known = new Map<string, Syntax>();
const byId = new Map<string, Syntax>();

/** Undefined for a function without source. */
export function syntaxOf(source: string): Syntax | undefined {
  let syntax = known.get(source);
  if (syntax || isNativeSource(source)) return syntax;
  syntax = analyse(source);
  if (!syntax) return undefined;
  if (known.size >= MOST_REMEMBERED) for (const map of [known, byId]) map.clear();
  known.set(source, syntax);
  byId.set(syntax.id, syntax);
  return syntax;
}

export const sourceWithId = (id: string): string | undefined => byId.get(id)?.source;
export const sourceOf = (fn: object): string => Function.prototype.toString.call(fn);
export const isNativeSource = (source: string): boolean => /^function[^{]*\{ \[native code\] \}$/.test(source);
export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

function analyse(source: string): Syntax | undefined {
  const blank = { id: shortHash(source), source, free: new Map(), imports: false, methods: [], edits: [] };
  if (namesOnlyItsParameters(source)) return { ...blank, form: "arrow", isSloppy: false };
  for (const sourceType of ["module", "commonjs"] as const) {
    const asExpression = parse(` (${source})`, sourceType);
    const parsed = asExpression ?? parse(`({${source}})`, sourceType);
    if (!parsed) continue;
    const { expression } = parsed.program.body[0] as ExpressionStatement;
    const method = asExpression ? undefined : ((expression as ObjectExpression).properties[0] as Property);
    const syntax: Syntax = {
      ...blank,
      form: method ? "method" : formOf(expression),
      isSloppy: sourceType === "commonjs",
    };
    if (method?.computed) syntax.edits.push({ range: rangeOf(method.key), text: "0" });
    if (expression.type === "ClassExpression") readClass(expression, syntax);
    readUses(method?.value ?? expression, parsed, syntax);
    return syntax;
  }
  return undefined;
}

/** Loading the parser takes 30 ms, and `(row) => row.size * 2` needs none. Any other word, even in a string, does. */
function namesOnlyItsParameters(source: string): boolean {
  const [, parameters, body] = /^(?:async )?\(?([\w$, ]*)\)? ?=>([ -"$-[\]-~\s]*)$/.exec(source) ?? [];
  const names = new Set([...(parameters?.split(/[, ]+/) ?? []), "return", "true", "false", "null", "typeof"]);
  const words = body?.replaceAll("...", " ").match(/\.?[\w$]+/g) ?? [];
  return body !== undefined && words.every((word) => names.has(word) || /^(\.|[1-9]\d*$|0$)/.test(word));
}

function formOf({ type }: Expression): Syntax["form"] {
  return type === "ArrowFunctionExpression" ? "arrow" : type === "ClassExpression" ? "class" : "function";
}

/** Takes out what ran when the class was defined. Its outcome travels instead: the parent, and static properties. */
function readClass({ superClass, body }: Class, syntax: Syntax): void {
  if (superClass) syntax.edits.push({ range: rangeOf(superClass), text: PARENT });
  for (const member of body.body) {
    const range = rangeOf(member);
    if (member.type === "MethodDefinition") syntax.methods.push(syntax.source.slice(...inSource(range)));
    if (member.type !== "StaticBlock" && member.key.type === "PrivateIdentifier") {
      const name = `#${member.key.name}`;
      if (!member.static) syntax.privateMember ??= name;
      else if (member.type === "PropertyDefinition" && !isFixed(member.key.name, member.value, body)) {
        syntax.obstacle = `keeps state in the private static field ${name}, which cannot be read from outside`;
      }
    } else if (member.type === "StaticBlock" || (member.type === "PropertyDefinition" && member.static)) {
      syntax.edits.push({ range, text: ";" });
    }
  }
}

function isFixed(privateName: string, value: Node | null | undefined, body: Node): boolean {
  let fixed = value?.type === "Literal" || (value?.type === "UnaryExpression" && value.argument.type === "Literal");
  walk(body, (node) => {
    const target = node.type === "AssignmentExpression" ? node.left : node.type === "UpdateExpression" && node.argument;
    const property = target && target.type === "MemberExpression" ? target.property : undefined;
    if (property?.type === "PrivateIdentifier" && property.name === privateName) fixed = false;
  });
  return fixed;
}

function readUses(root: Node, { scopes }: ParsedCode, syntax: Syntax): void {
  const removed = syntax.edits.map(({ range }) => range);
  const parents = new Map<Node, Node | undefined>();
  walk(root, (node, parent) => {
    if (removed.some((range) => contains(range, rangeOf(node)[0]))) return false;
    parents.set(node, parent);
    if (needsImporter(node)) {
      syntax.imports = true;
      syntax.edits.push({ range: [rangeOf(node)[0], rangeOf(node)[0] + "import".length], text: IMPORTER });
    }
    return true;
  });

  const note = (use: Use | undefined, node: Node, isWrite: boolean): Use => {
    use ??= { places: new Map(), members: new Set(), isWritten: false, isEarly: false };
    const parent = parents.get(node);
    const holder = parent?.type === "AssignmentPattern" && parent.left === node ? parents.get(parent) : parent;
    use.places.set(rangeOf(node)[1], holder?.type === "Property" && holder.shorthand);
    const isObject = parent?.type === "MemberExpression" && parent.object === node;
    const member = isObject ? propertyKeyOf(parent.property, parent.computed) : undefined;
    use.members = member === undefined ? undefined : use.members?.add(member);
    use.isWritten ||= isWrite;
    use.isEarly ||= root.type === "ClassExpression" && ownerOf(node, parents, true) === undefined;
    return use;
  };

  for (const reference of scopes.globalScope.through) {
    const { name } = reference.identifier;
    if (name === NAME_HELPER || !parents.has(reference.identifier)) continue;
    if (name === "arguments") syntax.obstacle = "uses the `arguments` of the function around it";
    syntax.free.set(name, note(syntax.free.get(name), reference.identifier, reference.isWrite()));
  }
  if (root.type === "FunctionExpression" && root.id) {
    let use: Use | undefined;
    const { references } = scopes.getDeclaredVariables(root)[0]!;
    for (const reference of references) use = note(use, reference.identifier, reference.isWrite());
    if (use) syntax.ownName = { name: root.id.name, range: rangeOf(root.id), use };
  }

  const outside = syntax.form === "arrow" ? undefined : root;
  for (const [node, parent] of parents) {
    if (node.type === "ThisExpression" && syntax.form === "arrow" && !ownerOf(node, parents)) {
      syntax.self = note(syntax.self, node, false);
    } else if (node.type === "Super" && syntax.form !== "class" && ownerOf(node, parents) === outside) {
      syntax.obstacle = "uses `super`, so it works only as part of its class";
    } else if (node.type === "PrivateIdentifier" && !isInClass(parent, parents)) {
      syntax.obstacle = `uses the private member #${node.name}, so it works only as part of its class`;
    }
  }
}

function needsImporter(node: Node): boolean {
  if (node.type === "ImportExpression") return !isBuiltin(stringOf(node.source) ?? "");
  return node.type === "MetaProperty" && node.meta.name === "import";
}

/** The nearest function or field around a node that has a `this` of its own, or with `arrows` any at all. */
function ownerOf(node: Node, parents: Map<Node, Node | undefined>, arrows = false): Node | undefined {
  const parent = parents.get(node);
  if (!parent) return undefined;
  const owns =
    /^(Function(Expression|Declaration)|StaticBlock)$/.test(parent.type) ||
    (parent.type === "PropertyDefinition" && parent.value === node) ||
    (arrows && parent.type === "ArrowFunctionExpression");
  return owns ? parent : ownerOf(parent, parents, arrows);
}

function isInClass(node: Node | undefined, parents: Map<Node, Node | undefined>): boolean {
  return node !== undefined && (node.type === "ClassBody" || isInClass(parents.get(node), parents));
}

export function inSource([start, end]: Range): Range {
  return [start - MARGIN, end - MARGIN];
}
