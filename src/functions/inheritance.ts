// A task that submits tasks captures functions in its runner. Those were restored from a payload, or were made by one that
// was, so their scripts do not show what the driver knew: which variables are imports, and which are boxes. The runner
// notes that as it restores them. The children then get the same imports, at the versions that their parent has.
import type { ModuleSnapshot } from "./module-snapshot.js";
import { CODE_URL, type Loading, type Part, type ValueTable } from "./payload.js";
import { Box } from "./restore/builder.js";

export interface Inheritance {
  /** For each value that has come from Node's module system, the part that asked for it. */
  readonly moduleParts: WeakMap<object, Part>;
  /** The prototypes of boxes. Each of our bundles has a `Box` of its own. */
  readonly boxPrototypes: Set<unknown>;
  /** The functions of tasks that have come without state. */
  readonly statelessTasks: WeakMap<object, StatelessTask>;
  /** A runner serves one driver, so this holds for all its tasks. */
  loading?: Loading;
  /** That of the task whose client was made last, with this host's paths. */
  snapshot?: ModuleSnapshot;
}

export interface StatelessTask {
  /** What it was built from. */
  table: ValueTable;
  /** Is false once a task has changed a property of one of its functions. */
  isAsBuilt: () => boolean;
}

/** Absent outside a runner. */
export let inheritance: Inheritance | undefined;

/** A runner and the bundle of its tasks' client each have a copy of this module, and both are given the same object. */
export function setInheritance(shared: Inheritance): void {
  inheritance = shared;
  shared.boxPrototypes.add(Box.prototype);
}

export function noteLoaded(parts: Part[], values: Map<number, unknown>, loading: Loading): void {
  if (inheritance === undefined) return;
  const vite = loading.vite ?? inheritance.loading?.vite;
  // The payload of a result does not name the driver's script.
  if (loading.driverFiles.length > 0) inheritance.loading = { ...loading, vite };
  for (const [index, value] of values) {
    if (Object(value) === value) inheritance.moduleParts.set(value as object, parts[index]!);
  }
}

/** The part by which this runner has got the value from a module, if it has. */
export function inheritedPartOf(value: unknown): Part | undefined {
  return inheritance?.moduleParts.get(value as object);
}

export function isInheritedBox(value: object): value is { value: unknown } {
  return inheritance?.boxPrototypes.has(Object.getPrototypeOf(value)) ?? false;
}

/** Whether this is the script in which a runner has compiled a function that was sent to it. */
export function isInheritedScript({ url }: { url: string }): boolean {
  return inheritance !== undefined && url.startsWith(CODE_URL);
}
