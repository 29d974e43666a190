import { type Code, CODE_URL, PARENT } from "../payload.js";

/** A closure in two steps, since its variables may refer back to it. */
export interface Unbound {
  create: (this: unknown, parent: unknown) => object;
  bind: (values: unknown[]) => void;
}

type Factory = (nameHelper: typeof setName) => Unbound;

const MOST_REMEMBERED = 1000;
const factories = new Map<string, Factory>();

export function compile({ id, text, names, isMethod, isStrict }: Code): Unbound {
  const declare = names.length > 0 ? `var ${names.join()};` : "";
  // The source starts on the second line, in the first column, which stack traces rely on.
  const program = `(function (__name) { ${isStrict ? '"use strict";' : ""} ${declare} return { \
bind() { [${names.join()}] = arguments[0] }, create(${PARENT}) { return ${isMethod ? "{" : "("}
${text}
${isMethod ? "}" : ")"} } } })
//# sourceURL=${CODE_URL}${id}`;
  let factory = factories.get(program);
  if (!factory) {
    if (factories.size >= MOST_REMEMBERED) factories.clear();
    // Unlike node:vm, an indirect eval leaves import() working.
    factory = (0, eval)(program) as Factory;
    factories.set(program, factory);
  }
  const { create, bind } = factory(setName);
  if (!isMethod) return { create, bind };
  return { create: () => onlyMember(create(undefined)), bind };
}

function onlyMember(holder: object): object {
  const [key] = Reflect.ownKeys(holder);
  const { value, get, set } = Object.getOwnPropertyDescriptor(holder, key!) as Record<string, object | undefined>;
  return (value ?? get ?? set)!;
}

export function setName(fn: object, value: string): object {
  return Object.defineProperty(fn, "name", { value, configurable: true });
}
