import { BatchpoolError, show } from "../../common/errors.js";
import { BOX_READER, type ImportPart, type Part, type Payload, type ValueTable } from "../payload.js";
import { type ClosureBindings, type ClosureTemplate, combine } from "../template.js";
import { PartBuilder } from "./builder.js";
import { snapshotOf } from "./snapshot.js";

export type RestoredFunction = (...args: unknown[]) => unknown;

/** Makes a builder for the values of a payload whose modules are loaded. */
type BuilderFactory = (table: ValueTable) => PartBuilder;

/** Rebuilds on a runner the function that `captureFunction` captured. ../capture/capture.ts has an overview. */
export async function restoreFunction(payload: unknown): Promise<RestoredFunction> {
  return asFunction(await restoreValue(payload), (payload as Payload).parts);
}

/** Rebuilds what `packValue` packed. */
export async function restoreValue(payload: unknown): Promise<unknown> {
  const table = payload as Payload;
  const builderFor = await loadModules(table.parts, table);
  return builderFor(table).build();
}

/** Loads what a template imports, and gives a function that builds a closure from each task's bindings. */
export async function restoreTemplate(template: ClosureTemplate): Promise<(bindings: unknown) => RestoredFunction> {
  const builderFor = await loadModules(template.sharedParts as Part[], template);
  return (bindings) => {
    const table = combine(template, bindings as ClosureBindings);
    const builder = builderFor(table);
    const task = asFunction(builder.build(), table.parts);
    if (template.hasState || builder.exposed.length === 0) return task;
    return renewedWhenChanged(task, builder, () => builderFor(table));
  };
}

/**
 * A closure without state is used for many tasks. But a task can give a property to any function that it can reach, as
 * in `next.count = 1`, and the next task must not see that.
 */
function renewedWhenChanged(first: RestoredFunction, builder: PartBuilder, renew: () => PartBuilder): RestoredFunction {
  let task = first;
  let snapshot = snapshotOf(builder.exposed);
  let hasRun = false;
  return (...args) => {
    if (hasRun && !snapshot.holds()) {
      const next = renew();
      task = next.build() as RestoredFunction;
      snapshot = snapshotOf(next.exposed);
    }
    hasRun = true;
    return task(...args);
  };
}

async function loadModules(
  parts: Part[],
  { loading, sources }: Pick<Payload, "loading" | "sources">,
): Promise<BuilderFactory> {
  if (!loading) return (table) => new PartBuilder(table, new Map());
  const { loadParts } = await import("./modules.js");
  const loaded = await loadParts(parts.map(withStablePath), loading);
  for (const [index, part] of parts.entries()) {
    if (part.kind === "import") loaded.set(index, adjusted(part, loaded.get(index)));
  }
  if (!sources) return (table) => new PartBuilder(table, loaded);

  const modules = await loadParts(sources, loading);
  const { findOriginals } = await import("./originals.js");
  return (table) => {
    const found = findOriginals(table, { loaded, modules, canCompareSource: loading.vite === undefined });
    return new PartBuilder(table, new Map([...loaded, ...found.parts]), found.data);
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
