// Which closures share a variable. Each call of a factory, and each pass of a loop, makes new variables from the same
// declarations, and a function's scopes do not say which of them it has.
import type { Node } from "estree";
import type { CapturedVariable, Closure, ClosureSite } from "./closure.js";
import type { Declaration } from "./declarations.js";
import { internalsOf, lookUp } from "./inspector.js";
import { contains, isFunctionNode, rangeOf, walk } from "./parser.js";

/** A captured variable itself, and not a snapshot of its value. */
interface Cell {
  read: () => unknown;
  /** Absent if the engine does not let us in. */
  write?: (value: unknown) => void;
}

const LOOP = /^(For|ForIn|ForOf|While|DoWhile)Statement$/;

const cells = new WeakMap<Closure, Map<string, Cell>>();
const onceVerdicts = new WeakMap<ClosureSite, Map<Declaration, boolean>>();

/**
 * Whether `a` and `b` use the same variable, given that theirs have one declaration and hold the same value. Undefined
 * if the engine does not say.
 *
 * A marker is written to the variable of one, looked for in the other's, and taken out again before any code can see it.
 */
export function sharesVariable(a: Closure, b: Closure, { name, declaration }: CapturedVariable): boolean | undefined {
  if (declaration.isTopLevel) return true;
  const pair = [cellOf(a, name), cellOf(b, name)];
  const written = pair.find(({ write }) => write);
  if (!written?.write) return undefined;
  const value = written.read();
  const marker = {};
  try {
    written.write(marker);
    return pair.every(({ read }) => read() === marker);
  } finally {
    written.write(value);
  }
}

function cellOf(closure: Closure, name: string): Cell {
  const byName = cells.get(closure) ?? new Map<string, Cell>();
  cells.set(closure, byName);
  const cell = byName.get(name) ?? openCell(closure, name);
  byName.set(name, cell);
  return cell;
}

function openCell(closure: Closure, name: string): Cell {
  const readOnly = { read: () => lookUp(internalsOf(closure.fn).scopes, name)?.value };
  // At the start of the function, the name might mean a variable of its own.
  if (closure.syntax.declared.has(name)) return readOnly;
  const accessors = `({ read: () => ${name}, write: (${name}$) => { ${name} = ${name}$ } })`;
  // The assignment throws if the variable is a constant, or is not yet initialised.
  const cell = closure.evaluate(`(${name} = ${name}, ${accessors})`)?.value as Cell | undefined;
  return cell ?? readOnly;
}

/**
 * Whether each new variable of this declaration goes with at most one closure of the site, because no loop and no
 * function lies between them. Two such closures cannot share it, which spares asking the engine.
 */
export function isMadeOncePerVariable(site: ClosureSite, declaration: Declaration): boolean {
  const verdicts = onceVerdicts.get(site) ?? new Map<Declaration, boolean>();
  onceVerdicts.set(site, verdicts);
  const verdict = verdicts.get(declaration) ?? !mayRepeat(site, declaration);
  verdicts.set(declaration, verdict);
  return verdict;
}

function mayRepeat({ range: [start, end] }: ClosureSite, { variable, isTopLevel }: Declaration): boolean {
  if (!variable || isTopLevel) return true;
  const { block } = variable.scope;
  // The first clause of a `for` runs once, but its other clauses have rules of their own.
  let repeats = LOOP.test(block.type);
  walk(block, (node: Node) => {
    const range = rangeOf(node);
    if (!contains(range, start) || range[1] < end) return false;
    const isBetween = node !== block && range[0] < start;
    repeats ||= isBetween && (isFunctionNode(node) || LOOP.test(node.type) || node.type === "PropertyDefinition");
    return true;
  });
  return repeats;
}
