import { BatchpoolError, show } from "../../common/errors.js";
import { combine, type ClosureBindings, type ClosureTemplate } from "../template.js";
import type { Loading, Part, Payload } from "../payload.js";
import { PartBuilder } from "./builder.js";

export type RestoredFunction = (...args: unknown[]) => unknown;

/** Rebuilds on a runner the function that `captureFunction` captured. ../capture/capture.ts has an overview. */
export async function restoreFunction(payload: unknown): Promise<RestoredFunction> {
  const { parts, loading } = payload as Payload;
  return build(parts, await loadModules(parts, loading));
}

/** Loads what a template imports, and gives a function that builds a closure from each task's bindings. */
export async function restoreTemplate(template: ClosureTemplate): Promise<(bindings: unknown) => RestoredFunction> {
  const modules = await loadModules(template.sharedParts as Part[], template.loading);
  return (bindings) => build(combine(template, bindings as ClosureBindings), modules);
}

async function loadModules(parts: Part[], loading: Loading | undefined): Promise<Map<number, unknown>> {
  if (!loading) return new Map();
  const { loadParts } = await import("./modules.js");
  return loadParts(parts, loading);
}

function build(parts: Part[], modules: Map<number, unknown>): RestoredFunction {
  const task = new PartBuilder(parts, modules).build();
  if (typeof task === "function") return task as RestoredFunction;
  const [root] = parts;
  const what =
    root?.kind === "import" ? `The export \`${root.path.join(".")}\` of ${root.module.specifier}` : "The task";
  throw new BatchpoolError("INVALID_OPTION", `${what} is ${show(task)} on the worker, and not a function.`);
}
