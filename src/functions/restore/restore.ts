import { BatchpoolError, show } from "../../common/errors.js";
import { inheritance, noteLoaded } from "../inheritance.js";
import {
  BOX_READER,
  type ImportPart,
  type KnownClasses,
  type Part,
  type Payload,
  type ValueTable,
} from "../payload.js";
import { type ClosureBindings, type ClosureTemplate, combine } from "../template.js";
import { PartBuilder } from "./builder.js";
import { snapshotOf } from "./snapshot.js";

export type RestoredFunction = (...args: unknown[]) => unknown;

/** Makes a builder for the values of a payload whose modules are loaded. `known` has values for some of its parts. */
type BuilderFactory = (table: ValueTable, known?: Map<number, unknown>) => PartBuilder;

const classesByTask = new WeakMap<RestoredFunction, () => KnownClasses>();

/** Rebuilds on a runner the function that `captureFunction` captured. ../capture/capture.ts has an overview. */
export async function restoreFunction(payload: unknown): Promise<RestoredFunction> {
  const table = payload as Payload;
  const builderFor = await loadModules(table.parts, table);
  const builder = builderFor(table);
  const task = buildTask(builder, table);
  if (!table.hasState) watchStatelessTask(task, builder, table);
  return task;
}

/** The driver's classes as the next call of `task` will have them. The caller may add to the map. */
export function classesOf(task: RestoredFunction): KnownClasses {
  return classesByTask.get(task)?.() ?? new Map<number, unknown>();
}

/**
 * Rebuilds an argument or a result that was packed with its classes. It uses those that `classes` has, and adds the
 * others to it. The value is wrapped in an object, because a promise would call a `then` method that it has.
 */
export async function restoreValue(payload: Payload, classes: KnownClasses): Promise<{ value: unknown }> {
  const builderFor = await loadModules(payload.parts, payload);
  const known = new Map<number, unknown>();
  for (const { part, identity } of payload.identities ?? []) {
    if (classes.has(identity)) known.set(part, classes.get(identity));
  }
  const builder = builderFor(payload, known);
  const value = builder.build();
  for (const [identity, built] of builder.classes()) classes.set(identity, built);
  return { value };
}

/** Loads what a template imports, and gives a function that builds a closure from each task's bindings. */
export async function restoreTemplate(template: ClosureTemplate): Promise<(bindings: unknown) => RestoredFunction> {
  const builderFor = await loadModules(template.sharedParts as Part[], template);
  return (bindings) => {
    const table = combine(template, bindings as ClosureBindings);
    const builder = builderFor(table);
    const task = buildTask(builder, table);
    if (template.hasState || builder.exposed.length === 0) return task;
    return renewedWhenChanged(task, builder, table, () => builderFor(table));
  };
}

function buildTask(builder: PartBuilder, { parts, identities }: ValueTable): RestoredFunction {
  const task = asFunction(builder.build(), parts);
  if (identities) classesByTask.set(task, () => builder.classes());
  return task;
}

/** Gives a function that tells whether the task's functions are still as they were built. */
function watchStatelessTask(task: RestoredFunction, builder: PartBuilder, table: ValueTable): () => boolean {
  const snapshot = snapshotOf(builder.exposed);
  const isAsBuilt = (): boolean => snapshot.holds();
  if (builder.exposed.includes(task)) inheritance?.statelessTasks.set(task, { table, isAsBuilt });
  return isAsBuilt;
}

/**
 * A closure without state is used for many tasks. But a task can give a property to any function that it can reach, as
 * in `next.count = 1`, and the next task must not see that.
 */
function renewedWhenChanged(
  first: RestoredFunction,
  firstBuilder: PartBuilder,
  table: ValueTable,
  renew: () => PartBuilder,
): RestoredFunction {
  let task = first;
  let builder = firstBuilder;
  let isAsBuilt = watchStatelessTask(task, builder, table);
  let hasRun = false;
  function renewIfChanged(): void {
    if (hasRun && !isAsBuilt()) {
      builder = renew();
      task = builder.build() as RestoredFunction;
      isAsBuilt = watchStatelessTask(task, builder, table);
    }
    hasRun = false;
  }
  const renewing: RestoredFunction = (...args) => {
    renewIfChanged();
    hasRun = true;
    return task(...args);
  };
  classesByTask.set(renewing, () => {
    renewIfChanged();
    return builder.classes();
  });
  return renewing;
}

async function loadModules(
  parts: Part[],
  { loading, sources }: Pick<Payload, "loading" | "sources">,
): Promise<BuilderFactory> {
  if (!loading) return (table, known = new Map()) => new PartBuilder(table, known);
  const { loadParts } = await import("./modules.js");
  const loaded = await loadParts(parts.map(withStablePath), loading);
  for (const [index, part] of parts.entries()) {
    if (part.kind === "import") loaded.set(index, adjusted(part, loaded.get(index)));
  }
  noteLoaded(parts, loaded, loading);
  if (!sources) return (table, known) => new PartBuilder(table, known ? new Map([...loaded, ...known]) : loaded);

  const modules = await loadParts(sources, loading);
  const { findOriginals } = await import("./originals.js");
  return (table, known = new Map()) => {
    const given = new Map<number, unknown>([...loaded, ...known]);
    const found = findOriginals(table, { loaded: given, modules, canCompareSource: loading.vite === undefined });
    return new PartBuilder(table, new Map([...given, ...found.parts]), found.data);
  };
}

function withStablePath(part: Part): Part {
  return part.kind === "import" && part.instead && "path" in part.instead ? { ...part, path: part.instead.path } : part;
}

function adjusted({ instead, live }: ImportPart, loaded: unknown): unknown {
  if (instead && "value" in instead) return instead.value;
  if (!live) return loaded;
  const box = loaded as { value: unknown };
  return Object.assign(box, { [BOX_READER]: () => box.value });
}

function asFunction(task: unknown, [root]: Part[]): RestoredFunction {
  if (typeof task === "function") return task as RestoredFunction;
  const what =
    root?.kind === "import" ? `The export \`${root.path.join(".")}\` of ${root.module.specifier}` : "The task";
  throw new BatchpoolError("INVALID_OPTION", `${what} is ${show(task)} on the worker, and not a function.`);
}
