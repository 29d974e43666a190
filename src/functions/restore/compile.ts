import { type Code, CODE_URL, PARENT } from "../payload.js";

/** A closure is made in two steps, because its variables may refer back to it. */
interface CompiledFunction {
  /** Evaluates the source. An arrow function takes its `this` from this call, and a class extends `parent`. */
  create: (this: unknown, parent: unknown) => object;
  /** Sets the free variables, in the order of `code.names`. */
  bind: (values: unknown[]) => void;
}

/** Each call makes a new set of variables. The argument serves as tsx's `__name`. */
type Factory = (nameHelper: typeof setName) => CompiledFunction;

const MOST_REMEMBERED = 1000;
const factories = new Map<string, Factory>();

export function compileCode(code: Code): CompiledFunction {
  const { create, bind } = factoryFor(programFor(code))(setName);
  if (!code.isMethod) return { create, bind };
  return { create: () => onlyMember(create(undefined)), bind };
}

/** The source of a `Factory`. A method is not an expression, so it is put in an object of its own. */
function programFor({ id, text, names, uninitialised = [], isMethod, isStrict }: Code): string {
  const bound = names.map((name) => (uninitialised.includes(name) ? "" : name));
  const declare = bound.some(Boolean) ? `var ${bound.filter(Boolean).join()};` : "";
  // This comes after the `return`, so it never runs.
  const declareLate = uninitialised.length > 0 ? `let ${uninitialised.join()};` : "";
  // The source starts on the second line, in the first column, which ../stack.ts relies on.
  return `(function (__name) { ${isStrict ? '"use strict";' : ""} ${declare} return { \
bind() { [${bound.join()}] = arguments[0] }, create(${PARENT}) { return ${isMethod ? "{" : "("}
${text}
${isMethod ? "}" : ")"} } }; ${declareLate} })
//# sourceURL=${CODE_URL}${id}`;
}

function factoryFor(program: string): Factory {
  let factory = factories.get(program);
  if (!factory) {
    if (factories.size >= MOST_REMEMBERED) factories.clear();
    // Unlike node:vm, an indirect eval leaves import() working.
    factory = (0, eval)(program) as Factory;
    factories.set(program, factory);
  }
  return factory;
}

/** The method, getter or setter of an object that has just that one. */
function onlyMember(holder: object): object {
  const [key] = Reflect.ownKeys(holder) as [PropertyKey];
  const { value, get, set } = Object.getOwnPropertyDescriptor(holder, key) as Record<string, unknown>;
  return (value ?? get ?? set) as object;
}

export function setName(fn: object, value: string): object {
  return Object.defineProperty(fn, "name", { value, configurable: true });
}
