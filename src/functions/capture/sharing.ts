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
  write: (value: unknown) => void;
}

const LOOP = /^(For|ForIn|ForOf|While|DoWhile)Statement$/;
/** To open a cell takes some 20 ms, and to read a scope 0.3 ms. One capture spends no more than about 10 s on that. */
const MOST_CELLS = 300;
const MOST_SCOPE_READS = 15_000;

/** Undefined for a variable that the engine does not let us at. */
const cells = new WeakMap<Closure, Map<string, Cell | undefined>>();
const onceVerdicts = new WeakMap<ClosureSite, Map<Declaration, boolean>>();

/** Asks the engine which closures share a variable. Each capture needs a new probe. */
export class SharingProbe {
  #cellCount = 0;
  #readCount = 0;

  /** Too many closures have been probed, and the answer for any other is undefined. */
  get isExhausted(): boolean {
    return this.#cellCount >= MOST_CELLS || this.#readCount >= MOST_SCOPE_READS;
  }

  /**
   * Whether `a` and `b` use the same variable, given that theirs have one declaration. Undefined if that cannot be told.
   * A marker is written to the variable of one, looked for in the other's, and taken out before any code can see it.
   */
  shares(a: Closure, b: Closure, { name, declaration }: CapturedVariable): boolean | undefined {
    if (declaration.isTopLevel) return true;
    if (this.isExhausted) return undefined;
    const ofA = this.#open(a, name);
    const cell = ofA ?? this.#open(b, name);
    if (!cell) return undefined;
    const value = cell.read();
    const marker = {};
    try {
      cell.write(marker);
      return this.#read(ofA ? b : a, name) === marker;
    } finally {
      cell.write(value);
    }
  }

  #read(closure: Closure, name: string): unknown {
    const cell = cells.get(closure)?.get(name);
    if (cell) return cell.read();
    this.#readCount++;
    return lookUp(internalsOf(closure.fn).scopes, name)?.value;
  }

  #open(closure: Closure, name: string): Cell | undefined {
    const byName = cells.get(closure) ?? new Map<string, Cell | undefined>();
    cells.set(closure, byName);
    if (!byName.has(name)) {
      this.#cellCount++;
      byName.set(name, openCell(closure, name));
    }
    return byName.get(name);
  }
}

function openCell(closure: Closure, name: string): Cell | undefined {
  // At the start of the function, the name might mean a variable of its own.
  if (closure.syntax.declared.has(name)) return undefined;
  const accessors = `({ read: () => ${name}, write: (${name}$) => { ${name} = ${name}$ } })`;
  // The assignment throws if the variable is a constant, or is not yet initialised.
  return closure.evaluate(`(${name} = ${name}, ${accessors})`)?.value as Cell | undefined;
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
