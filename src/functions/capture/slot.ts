// What a module's source says about one of its variables or exports: what it holds when the module has just loaded,
// which is what a runner finds there, and which code changes that.
import { types } from "node:util";
import type { Scope } from "eslint";
import type { ArrayExpression, Node, ObjectExpression, Property } from "estree";
import { sourceOf } from "../source.js";
import { ANY_KEY, type Change, changeAt, startsWith } from "./changes.js";
import { closureOf } from "./closure-cache.js";
import type { ScriptDeclarations } from "./declarations.js";
import type { AnyFunction } from "./inspector.js";
import { isArgument, isNameHelperCall, mayRunAtLoad, runsOnceAtLoad, runsOnlyAtLoad } from "./load-time.js";
import { contains, isFunctionNode, namesIn, propertyKeyOf, rangeOf } from "./parser.js";
import { syntaxOf } from "./syntax.js";

/** `path` leads to a property that differs, and `value` is what that holds. */
export type Comparison = "same" | "unknown" | { path: string[]; value: unknown };

/** A longer literal is a table and not a setting, and would be slow to compare at every capture. */
const LONGEST_COMPARED = 5000;
const UNDEFINED: Node = { type: "Identifier", name: "undefined" };
const NAMED_CONSTANTS = new Map<string, unknown>([
  ["undefined", undefined],
  ["NaN", NaN],
  ["Infinity", Infinity],
]);

const slotsByVariable = new WeakMap<Scope.Variable, Slot>();

/** A variable, an export, or a property of one. */
export class Slot {
  readonly script: ScriptDeclarations;
  /** The code that changes it, apart from what gives it its first value. The paths start at the slot's value. */
  readonly changes: Change[];
  /** The expression that gives it its value during loading. */
  readonly #source: Node | undefined;
  /** Its value is worked out by a getter, each time that it is read. */
  readonly #isComputed: boolean;
  readonly #properties = new Map<string, Slot>();
  #initial: Node | null | undefined;

  constructor(script: ScriptDeclarations, source: Node | undefined, changes: Change[], isComputed = false) {
    this.script = script;
    this.#isComputed = isComputed;
    const assignments = changes.filter((change) => isFirstAssignment(change, script));
    const last = assignments.toSorted((a, b) => rangeOf(a.node)[1] - rangeOf(b.node)[1]).at(-1)?.node;
    this.changes = changes.filter((change) => !assignments.includes(change));
    this.#source = this.#follow(last?.type === "AssignmentExpression" ? last.right : source);
  }

  /** For a variable of the top level. */
  static ofVariable(variable: Scope.Variable, script: ScriptDeclarations): Slot {
    let slot = slotsByVariable.get(variable);
    if (!slot) {
      // Variables that are set to one another find this one.
      slotsByVariable.set(variable, new Slot(script, undefined, []));
      slot = new Slot(script, declaredValueOf(variable, script), changesOf(variable.references, script));
      slotsByVariable.set(variable, slot);
    }
    return slot;
  }

  /** Whether the source shows that the module has this at all. */
  get exists(): boolean {
    return this.#source !== undefined || this.#isComputed || this.changes.some(({ kind }) => kind === "assign");
  }

  /** Whether it may get another value after the module has loaded. */
  get isReassigned(): boolean {
    const isLate = ({ node }: Change): boolean => !runsOnlyAtLoad(node, this.script);
    return this.#isComputed || this.changes.filter(isReassignment).some(isLate);
  }

  /** Whether it starts as an object or an array. */
  get isObject(): boolean {
    return this.#source !== undefined && isContainer(this.#source);
  }

  /** Whether `compare` can ever tell. */
  get isComparable(): boolean {
    const initial = this.#initialNode();
    return initial !== undefined && (isContainer(initial) || isCode(initial) || constantOf(initial) !== undefined);
  }

  /** Whether it starts as a function whose code holds `node`. */
  encloses(node: Node): boolean {
    return this.#source !== undefined && isCode(this.#source) && contains(rangeOf(this.#source), rangeOf(node)[0]);
  }

  at(key: string): Slot {
    const slot = this.#properties.get(key) ?? this.#property(key);
    this.#properties.set(key, slot);
    return slot;
  }

  /** Whether `value` is what the slot holds when the module has just loaded. */
  compare(value: unknown): Comparison {
    const initial = this.#initialNode();
    if (!initial) return "unknown";
    if (isContainer(initial)) return this.#compareProperties(initial, value);
    const different = { path: [], value };
    if (isCode(initial)) return this.#isMadeBy(initial, value) ? "same" : different;
    const constant = constantOf(initial);
    if (!constant) return "unknown";
    return Object.is(constant.value, value) ? "same" : different;
  }

  /** The source, unless more code may replace the value during loading. */
  #initialNode(): Node | undefined {
    if (this.#initial === undefined) {
      const isReplaced = this.changes.filter(isReassignment).some(({ node }) => mayRunAtLoad(node, this.script));
      this.#initial = isReplaced ? null : (this.#source ?? null);
    }
    return this.#initial ?? undefined;
  }

  /** Looks through what only hands a value on. A variable's object is changed through that variable too. */
  #follow(node: Node | undefined): Node | undefined {
    if (node?.type === "AssignmentExpression" && node.operator === "=") return this.#follow(node.right);
    if (node?.type === "CallExpression") {
      const isTransparent = isNameHelperCall(node) || /^Object,(freeze|seal)$/.test(String(namesIn(node.callee)));
      return isTransparent ? this.#follow(node.arguments[0]) : node;
    }
    const variable = node?.type === "Identifier" && node !== UNDEFINED ? this.script.variableAt(node) : undefined;
    if (!variable) return node;
    const slot = Slot.ofVariable(variable, this.script);
    this.changes.push(...slot.changes.filter(({ path }) => path.length > 0));
    return slot.#initialNode() ?? node;
  }

  #property(key: string): Slot {
    const changes = this.changes.flatMap((change): Change[] => {
      const { kind, path } = change;
      // A method may do anything to its object, so calling one during loading hides what the properties start as.
      if (kind === "call" && path.length === 1) return [{ ...change, path: [ANY_KEY] }];
      if (path.length === 0) return kind === "assign" ? [{ ...change, isPlain: false }] : [];
      return startsWith(path, [key])
        ? [{ ...change, path: path.slice(1), isPlain: path[0] === key && change.isPlain }]
        : [];
    });
    const source = this.#source;
    if (source?.type === "ArrayExpression") return new Slot(this.script, source.elements[+key] ?? undefined, changes);
    const property = source?.type === "ObjectExpression" ? propertyOf(source, key) : undefined;
    if (property?.kind !== "get") return new Slot(this.script, property?.value, changes);
    const variable = variableReturnedBy(property.value, this.script);
    return variable ? Slot.ofVariable(variable, this.script) : new Slot(this.script, undefined, changes, true);
  }

  #compareProperties(literal: ObjectExpression | ArrayExpression, value: unknown): Comparison {
    const [start, end] = rangeOf(literal);
    if (typeof value !== "object" || value === null) return { path: [], value };
    const mayBeFilled = ({ kind, node }: Change): boolean => kind === "call" && mayRunAtLoad(node, this.script);
    if (end - start > LONGEST_COMPARED || types.isProxy(value) || this.changes.some(mayBeFilled)) return "unknown";
    const keys = keysOf(literal);
    if (!keys) return "unknown";
    const size = Array.isArray(value) ? value.length : Object.keys(value).length;
    let verdict: Comparison = size === keys.length ? "same" : "unknown";
    for (const key of keys) {
      const property = Object.getOwnPropertyDescriptor(value, key) ?? { value: undefined };
      const comparison = "value" in property ? this.at(key).compare(property.value) : "unknown";
      if (typeof comparison === "object") return { path: [key, ...comparison.path], value: comparison.value };
      if (comparison === "unknown") verdict = comparison;
    }
    return verdict;
  }

  /** The top level runs once, so there is only one function with this place in the script. */
  #isMadeBy(code: Node, value: unknown): boolean {
    const syntax = typeof value === "function" && !types.isProxy(value) ? syntaxOf(sourceOf(value)) : undefined;
    if (!syntax) return false;
    const closure = closureOf(value as AnyFunction, syntax);
    closure.forgetScopes();
    return closure.script === this.script.script && closure.site.range[1] === rangeOf(code)[1];
  }
}

/** The changes at these mentions of a variable. To pass its object to a function counts as calling a method of it. */
export function changesOf(references: Scope.Reference[], script: ScriptDeclarations): Change[] {
  return references.flatMap(({ identifier, init }): Change | Change[] => {
    const node = identifier as Node;
    if (init) return [];
    const isPassedAtLoad = isArgument(node, script) && mayRunAtLoad(node, script);
    return changeAt(node, script.parents) ?? (isPassedAtLoad ? { kind: "call", path: [ANY_KEY], node } : []);
  });
}

/** For `() => name` and for `get() { return name }`. */
export function variableReturnedBy(getter: Node, script: ScriptDeclarations): Scope.Variable | undefined {
  if (!isFunctionNode(getter)) return undefined;
  const [first] = getter.body.type === "BlockStatement" ? getter.body.body : [];
  const returned = first?.type === "ReturnStatement" ? first.argument : getter.body;
  return returned?.type === "Identifier" ? script.variableAt(returned) : undefined;
}

function declaredValueOf({ defs }: Scope.Variable, script: ScriptDeclarations): Node | undefined {
  const [definition, ...others] = defs;
  if (!definition || others.length > 0) return undefined;
  if (definition.type === "FunctionName" || definition.type === "ClassName") return definition.node;
  if (definition.type !== "Variable") return undefined;
  const isSimple = definition.node.id.type === "Identifier" && runsOnceAtLoad(definition.node, script);
  return isSimple ? (definition.node.init ?? UNDEFINED) : definition.node;
}

function isReassignment({ kind, path }: Change): boolean {
  return kind === "assign" && path.length === 0;
}

function isFirstAssignment(change: Change, script: ScriptDeclarations): boolean {
  return isReassignment(change) && change.isPlain === true && runsOnceAtLoad(change.node, script);
}

function isContainer(node: Node): node is ObjectExpression | ArrayExpression {
  return node.type === "ObjectExpression" || node.type === "ArrayExpression";
}

function isCode(node: Node): boolean {
  return isFunctionNode(node) || node.type === "ClassExpression" || node.type === "ClassDeclaration";
}

/** Undefined if a spread or a computed key hides which they are. */
function keysOf(literal: ObjectExpression | ArrayExpression): string[] | undefined {
  const keys =
    literal.type === "ArrayExpression"
      ? literal.elements.map((element, index) => (element?.type === "SpreadElement" ? undefined : String(index)))
      : literal.properties.map((member) => (member.type === "Property" ? keyOf(member) : undefined));
  return keys.every((key) => key !== undefined) ? keys : undefined;
}

function keyOf({ key, computed }: Property): string | undefined {
  return key.type === "Literal" ? String(key.value) : propertyKeyOf(key, computed);
}

/** Undefined too if a later spread or computed key may replace it. */
function propertyOf({ properties }: ObjectExpression, key: string): Property | undefined {
  const last = properties.findLast(
    (member) => member.type !== "Property" || (member.kind !== "set" && (keyOf(member) ?? key) === key),
  );
  return last?.type === "Property" && keyOf(last) === key ? last : undefined;
}

function constantOf(node: Node): { value: unknown } | undefined {
  if (node.type === "Literal") return "regex" in node ? undefined : { value: node.value };
  if (node.type === "Identifier" && NAMED_CONSTANTS.has(node.name)) return { value: NAMED_CONSTANTS.get(node.name) };
  if (node.type !== "UnaryExpression") return undefined;
  const operand = constantOf(node.argument);
  if (!operand) return undefined;
  if (node.operator === "void") return { value: undefined };
  if (node.operator === "!") return { value: !operand.value };
  return node.operator === "-" && typeof operand.value === "number" ? { value: -operand.value } : undefined;
}
