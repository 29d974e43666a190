// What is sent for a function. capture/capture.ts has an overview.

/** A function and all that it reaches. It is a flat table, so that cycles and long chains need no recursion. */
export interface Payload {
  /** One for each value. The first is the function itself. */
  parts: Part[];
  /** Whether a task could change one of the values. */
  hasState?: boolean;
  /** Absent when no part loads a module. */
  loading?: Loading;
}

/** What a runner must know before it loads the modules of a payload. */
export interface Loading {
  /** The driver's script, which a runner must refuse to load. */
  driverFiles: string[];
  /** An import() might reach the driver's script, so the runner has to check every import. */
  watchImports: boolean;
  /** Under vitest: the project's root, and the vite that compiles its TypeScript. */
  vite?: { root: string; entry: string };
}

export type Primitive = string | number | bigint | boolean | null | undefined;

/** A value inside a part: a primitive, another part by its index, or data that a structured clone keeps as it is. */
export type PackedValue = Primitive | { part: number } | { data: object };

export type Part =
  | FunctionPart
  | ObjectPart
  | ImportPart
  /** The value at this path from `globalThis`. */
  | { kind: "global"; path: string[] }
  /** The `prototype` of a function. */
  | { kind: "prototype"; of: PackedValue }
  | { kind: "symbol"; description: string | undefined; registered: boolean }
  /** A variable that functions assign to. They all reach it as `name.value`. */
  | { kind: "box"; value: PackedValue }
  /** The `require`, or the `import()` and `import.meta`, of the file at this URL. */
  | { kind: "require" | "importer"; from: string }
  /** The result of `target.bind(...args)`, `new target(...args)` or `target(...args)`. */
  | { kind: "bind" | "construct" | "call"; target: PackedValue; args: PackedValue[] };

export interface FunctionPart {
  kind: "function";
  name: string;
  code: Code;
  /** The value of each of `code.names`. */
  variables: PackedValue[];
  /** The class that it extends. */
  parent?: PackedValue;
  /** The `this` of an arrow function. */
  self?: PackedValue;
  properties: Property[];
  /** What the function's `prototype` inherits from, and the properties that were added to it. */
  prototype?: { parent: PackedValue; properties: Property[] };
}

export interface Code {
  /** A hash of the source as it was written. */
  id: string;
  /** The source, edited for the runner. Every line keeps its number. */
  text: string;
  isMethod: boolean;
  isStrict: boolean;
  /** The free variables that travel with the function. */
  names: string[];
  /** The indices of the names that are needed to define a class, and not only to use it. */
  early: number[];
}

export interface ObjectPart {
  kind: "object";
  /** What a runner starts from: an empty instance of this class, or a clone. */
  base: "Object" | "Array" | "Map" | "Set" | "Error" | { data: object };
  /** Absent if the base has the right prototype. */
  prototype?: PackedValue;
  /** A set's members, or a map's keys and values in turn. */
  entries: PackedValue[];
  properties: Property[];
}

export interface Property {
  key: PackedValue;
  value?: PackedValue;
  accessors?: [get: PackedValue, set: PackedValue];
  /** Not enumerable. */
  hidden?: true;
}

export interface ImportPart {
  kind: "import";
  module: ModuleReference;
  /** The properties that lead from the module to the value. */
  path: string[];
  /** The part is a box whose `value` is always the current export, because the module may assign to that. */
  live?: true;
}

export interface ModuleReference {
  /** `vite` is an import as vitest rewrites it. */
  by: "import" | "require" | "vite";
  specifier: string;
  /** The URL that the specifier is relative to. */
  from: string;
  /**
   * When compiled code takes a CommonJS module's `exports` as its default export: always (`node`), or unless the module
   * is marked `__esModule` (`babel`).
   */
  interop?: "babel" | "node";
}

/** Stands for the keyword `import` in shipped code. It has the same length, so no column moves. */
export const IMPORTER = "$mport";
/** Stands for the expression after `extends` in shipped code. */
export const PARENT = "$uper";
/** Shipped code appears in stack traces as this prefix, followed by its id. */
export const CODE_URL = "batchpool:function:";

/** Whether a runner gets this part's value from Node's module system. */
export function isFromModule({ kind }: Part): boolean {
  return kind === "import" || kind === "importer" || kind === "require";
}
