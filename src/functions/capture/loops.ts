import type { Closure } from "./closure.js";
import { isNodeScript, knownScripts, refreshScripts } from "./scripts.js";
import type { Syntax } from "./syntax.js";

// A loop makes a new closure for each `submit`, and the inspector takes 0.2 ms to read one. They are all alike if their
// text occurs only once in the program, and uses only constants of the top level.

/** By now, reading closures has cost about as much as searching the program will. */
const LONG_LOOP = 200;

/** Forgotten when the loop yields, since more code may be loaded then. */
const loops = new Map<Syntax, { count: number; model?: Closure }>();

export function modelFor(syntax: Syntax): Closure | undefined {
  return loops.get(syntax)?.model;
}

export function noteClosure(closure: Closure): void {
  if (loops.size === 0) queueMicrotask(() => loops.clear());
  const loop = loops.get(closure.syntax) ?? { count: 0 };
  loops.set(closure.syntax, loop);
  if (++loop.count !== LONG_LOOP) return;
  const isFixed = closure.variables().every(({ declaration }) => declaration.isConstant && declaration.isTopLevel);
  if (isFixed && occursOnce(closure.syntax.source)) loop.model = closure;
}

function occursOnce(source: string): boolean {
  refreshScripts((script) => !isNodeScript(script));
  const [text, ...others] = knownScripts().flatMap(({ text }) => (text?.includes(source) ? text : []));
  return text !== undefined && others.length === 0 && text.indexOf(source) === text.lastIndexOf(source);
}
