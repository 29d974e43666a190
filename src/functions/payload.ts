/** What travels for a function: a flat table, so that cycles and long chains need no recursion. */
export interface Payload {
  /** The first is the function itself. */
  parts: Part[];
  /** Whether a task could change something in it. */
  hasState?: boolean;
  /** Absent when no part loads a module. */
  loading?: Loading;
}

export interface Loading {
  /** The driver's script, which a runner must refuse to load. */
  driverFiles: string[];
  /** An import() might reach the driver's script, so the runner has to watch them all. */
  watchImports: boolean;
  /** Under vitest: the project's root, and the vite that compiles its TypeScript. */
  vite?: { root: string; entry: string };
}

export type Primitive = string | number | bigint | boolean | null | undefined;

/** A value: itself, a part by its index, or data that a structured clone keeps as it is. */
export type PackedValue = Primitive | { part: number } | { data: object };

export type Part =
  | FunctionPart
  | ObjectPart
  | ImportPart
  | { kind: "global"; path: string[] }
  | { kind: "prototype"; of: PackedValue }
  | { kind: "symbol"; description: string | undefined; registered: boolean }
  /** A variable that functions assign to. They all reach it as `name.value`. */
  | { kind: "box"; value: PackedValue }
  /** The `require`, or the `import()` and `import.meta`, of the file at this URL. */
  | { kind: "require" | "importer"; from: string }
  | { kind: "bind" | "construct" | "call"; target: PackedValue; args: PackedValue[] };

export interface FunctionPart {
  kind: "function";
  name: string;
  code: Code;
  /** One for each of the code's names. */
  variables: PackedValue[];
  /** What it extends. */
  parent?: PackedValue;
  /** The `this` of an arrow function. */
  self?: PackedValue;
  properties: Property[];
  prototype?: { parent: PackedValue; properties: Property[] };
}

export interface Code {
  /** A hash of the source as it was written. */
  id: string;
  /** An expression, with the lines of the source. */
  text: string;
  isMethod: boolean;
  isStrict: boolean;
  names: string[];
  /** The indices of the names that are needed to define a class, and not only to use it. */
  early: number[];
}

export interface ObjectPart {
  kind: "object";
  base: "Object" | "Array" | "Map" | "Set" | "Error" | { data: object };
  prototype?: PackedValue;
  /** A set's members, or a map's keys and values in turn. */
  entries: PackedValue[];
  properties: Property[];
}

export interface Property {
  key: PackedValue;
  value?: PackedValue;
  accessors?: [get: PackedValue, set: PackedValue];
  hidden?: true;
}

export interface ImportPart {
  kind: "import";
  module: ModuleReference;
  /** The properties that lead from the module to the value. */
  path: string[];
  /** Gives a box that follows the export, since its module may assign to it. */
  live?: true;
}

export interface ModuleReference {
  /** `vite` is an import as vitest rewrites it. */
  by: "import" | "require" | "vite";
  specifier: string;
  /** The URL that the specifier is relative to. */
  from: string;
  /** How a compiler gave a CommonJS module a default export: where it has none, or as Node does. */
  interop?: "babel" | "node";
}

/** Stands for the keyword `import` in shipped code. It is as long, so columns stay true. */
export const IMPORTER = "$mport";
/** Stands for what a class extends. */
export const PARENT = "$uper";
/** Shipped code appears in stack traces as this and its id. */
export const CODE_URL = "batchpool:function:";

/** Whether a runner gets this part's value from Node's module system. */
export function isFromModule({ kind }: Part): boolean {
  return kind === "import" || kind === "importer" || kind === "require";
}
