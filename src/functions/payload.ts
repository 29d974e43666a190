// What is sent for a function. capture/capture.ts has an overview.

/** A function and all that it reaches. It is a flat table, so that cycles and long chains need no recursion. */
export interface Payload extends ValueTable {
  /** The modules in which `originals` are looked for. The parts load them anyway, directly or not. */
  sources?: ImportPart[];
  /** Whether a task could change one of the values. */
  hasState?: boolean;
  /** Absent when no part loads a module. */
  loading?: Loading;
}

/**
 * The values of a payload. A checkpoint's fingerprint is computed from `parts`, so what was learned about a value
 * without changing how it is packed is listed beside them. See refinements.ts.
 */
export interface ValueTable {
  /** One for each value. The first is the function itself. */
  parts: Part[];
  locks?: ObjectLock[];
  originals?: Original[];
  /** The parts that are the driver's classes and symbols, with their numbers (capture/identities.ts). */
  identities?: { part: number; identity: number }[];
}

/** What a `KeptValue` holds. Checkpoints store results in this form. */
export interface KeptContents {
  payload: Payload;
  /** What a runner noticed as it packed a result, for the driver to say. */
  warnings?: { topic: string; message: string }[];
  /** The working directory of that runner. */
  directory?: string;
}

/** What one process has for each of those numbers. A payload that is restored with it uses these, and adds its others. */
export type KnownClasses = Map<number, unknown>;

/** What `Object.freeze` and its relatives have done to a value. */
export interface ObjectLock {
  of: PackedValue;
  /** It is the `prototype` of that function which is locked. */
  isOfPrototype?: true;
  level?: "freeze" | "seal" | "preventExtensions";
  /** The keys of the properties that are not writable, and of those that are not configurable. */
  readOnly: PackedValue[];
  permanent: PackedValue[];
}

/** A value that travels as a copy, and that a module holds too. A runner uses the module's own if the two are equal. */
export interface Original {
  copy: PackedValue;
  /** An index into `Payload.sources`. */
  source: number;
  /** The way from that module to the value. */
  steps: Step[];
  /** What a runner says if the two are not equal. */
  warning?: string;
}

export type Step =
  /** A property. */
  | string
  /** A variable that a function captures. */
  | { variable: string }
  /** An index into a set's members, or into a map's keys and values in turn. */
  | { entry: number }
  | { inherited: true };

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
  /** The method, getter or setter of this name that a class declares, even if the class has replaced it since. */
  | { kind: "member"; of: PackedValue; name: string; isStatic: boolean }
  /** A class that the receiver has among its `KnownClasses`. */
  | { kind: "known"; name: string }
  | { kind: "symbol"; description: string | undefined; registered: boolean }
  /** A variable that functions assign to. They all reach it as `name.value`. */
  | { kind: "box"; value: PackedValue }
  /** The `require`, or the `import()` and `import.meta`, of the file at this URL. */
  | { kind: "require" | "importer"; from: string }
  /** The result of `target.bind(...args)`, `new target(...args)` or `target(...args)`. */
  | { kind: "bind" | "construct" | "call"; target: PackedValue; args: PackedValue[]; properties?: Property[] };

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
  /** The members that a class declares, and that were deleted from it. */
  deleted?: { key: string; isStatic: boolean }[];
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
  /** The function does more with itself than to call itself, so it may change its own properties. */
  usesItself?: true;
  /** The names whose declaration has not run yet, so that using one throws. */
  uninitialised?: string[];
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
  /** An error's stack. */
  stack?: string;
  /** This part has only some properties of an object that also travels whole. A runner uses that one instead. */
  whole?: PackedValue;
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
  /** A task may assign to the export at `path`. A runner takes this value, or this other export, which cannot change. */
  instead?: { value: Primitive } | { path: string[] };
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
/** The method of a box that gives its value. To call `name.value()` would make the box the call's `this`. */
export const BOX_READER = "read";
/** Shipped code appears in stack traces as this prefix, followed by its id. */
export const CODE_URL = "batchpool:function:";

/** Whether a runner gets this part's value from Node's module system. */
export function isFromModule({ kind }: Part): boolean {
  return kind === "import" || kind === "importer" || kind === "require";
}
