// Gives one `Closure` for each function, and spares the inspector the closures of a long loop.
//
// A loop makes a new closure for each `submit`, and reading each through the inspector is most of what a submit costs.
// If their source occurs only once in the program and uses only constants of the top level, they are all alike, so
// one can stand for the rest. That makes such a `submit` about three times as fast.
import { sourceOf } from "../source.js";
import { Closure } from "./closure.js";
import type { AnyFunction } from "./inspector.js";
import { isNodeScript, knownScripts, refreshScripts } from "./scripts.js";
import { type Syntax, syntaxOf } from "./syntax.js";

/** Reading this many closures costs about as much as searching the program for their source. */
const LONG_LOOP = 200;

interface Loop {
  closureCount: number;
  /** A closure whose place and variables are those of every later one. */
  model?: Closure;
}

const closures = new WeakMap<AnyFunction, Closure>();
/** Cleared as soon as the driver awaits, because it may then load more code that has the same source. */
const loops = new Map<Syntax, Loop>();

export function closureOf(fn: AnyFunction, syntax: Syntax): Closure {
  const known = closures.get(fn);
  if (known) return known;
  const loop = loopOf(syntax);
  const closure = new Closure(fn, syntax, loop.model);
  closures.set(fn, closure);
  loop.closureCount++;
  if (loop.closureCount === LONG_LOOP && canBeModel(closure)) loop.model = closure;
  return closure;
}

/** Whether a function is native, or is written in one of Node's own scripts. */
export function isBuiltinFunction(fn: AnyFunction): boolean {
  const syntax = syntaxOf(sourceOf(fn));
  if (!syntax) return true;
  const closure = closureOf(fn, syntax);
  closure.forgetScopes();
  return isNodeScript(closure.script);
}

function loopOf(syntax: Syntax): Loop {
  if (loops.size === 0) queueMicrotask(() => loops.clear());
  const loop = loops.get(syntax) ?? { closureCount: 0 };
  loops.set(syntax, loop);
  return loop;
}

function canBeModel(closure: Closure): boolean {
  const isFixed = closure.variables().every(({ declaration }) => declaration.isConstant && declaration.isTopLevel);
  return isFixed && occursOnce(closure.syntax.source);
}

function occursOnce(source: string): boolean {
  refreshScripts((script) => !isNodeScript(script));
  const [text, ...others] = knownScripts().flatMap(({ text }) => (text?.includes(source) ? text : []));
  return text !== undefined && others.length === 0 && text.indexOf(source) === text.lastIndexOf(source);
}
