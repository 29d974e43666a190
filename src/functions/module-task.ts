import { isAbsolute, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { types } from "node:util";
import { invalidOption } from "../common/errors.js";
import { expandHome } from "../common/paths.js";
import type { ImportPart, ModuleReference } from "./payload.js";

/** In a runner, the library makes a module task, and the separate bundle of a task's own client captures it. */
const PART = Symbol.for("batchpool.moduleTask");
const references = new WeakSet<ModuleReference>();

/**
 * A task that is a module's export. Only runners load the module, as its file is when the task is submitted.
 *
 * @param url A URL, such as `new URL("./model.js", import.meta.url)`; or a path or a package's name, which are
 *   resolved from the working directory.
 */
export function moduleTask<F extends (...args: never[]) => unknown = (...args: unknown[]) => unknown>(
  url: string | URL,
  exportName = "default",
): F {
  if (!(url instanceof URL) && (typeof url !== "string" || url === "")) {
    throw invalidOption("url", url, 'Name a module, as in new URL("./model.js", import.meta.url).');
  }
  if (typeof exportName !== "string") throw invalidOption("exportName", exportName, "Use the name of an export.");
  const specifier = url instanceof URL ? url.href : specifierOf(expandHome(url));
  // The function itself is only a token. It is captured as the part that it holds under `PART`.
  const task = (): never => {
    throw new TypeError(`The module task ${exportName} of ${specifier} runs only on workers. Give it to a client.`);
  };
  const name = exportName === "default" ? specifier.split("/").at(-1) : exportName;
  Object.defineProperty(task, "name", { value: name });
  const from = pathToFileURL(process.cwd() + sep).href;
  const module: ModuleReference = { by: "import", specifier, from };
  const part: ImportPart = { kind: "import", module, path: [exportName] };
  Object.defineProperty(task, PART, { value: part });
  return task as unknown as F;
}

function specifierOf(name: string): string {
  const isPath = isAbsolute(name) || /^\.\.?\//.test(name);
  return isPath ? pathToFileURL(name).href : name;
}

/** The export that `fn` stands for, if `moduleTask` made it. */
export function moduleTaskPart(fn: object): ImportPart | undefined {
  if (typeof fn !== "function" || types.isProxy(fn)) return undefined;
  const part = Object.getOwnPropertyDescriptor(fn, PART)?.value as ImportPart | undefined;
  if (part) references.add(part.module);
  return part;
}

/** Whether `moduleTask` made this reference. Any other names a module that the driver has loaded. */
export function isOfModuleTask(reference: ModuleReference): boolean {
  return references.has(reference);
}
