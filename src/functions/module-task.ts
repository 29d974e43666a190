import { isAbsolute, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { invalidOption } from "../common/errors.js";
import type { ImportPart } from "./payload.js";

const partsByTask = new WeakMap<object, ImportPart>();

/**
 * A task that is a module's export. Only runners load the module.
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
  const isPath = typeof url === "string" && (isAbsolute(url) || /^\.\.?\//.test(url));
  const specifier = isPath ? pathToFileURL(url).href : String(url);
  // The function itself is only a token. It is captured as the part that `partsByTask` holds for it.
  const task = (): never => {
    throw new TypeError(`The module task ${exportName} of ${specifier} runs only on workers. Give it to a client.`);
  };
  const name = exportName === "default" ? specifier.split("/").at(-1) : exportName;
  Object.defineProperty(task, "name", { value: name });
  const from = pathToFileURL(process.cwd() + sep).href;
  partsByTask.set(task, { kind: "import", module: { by: "import", specifier, from }, path: [exportName] });
  return task as unknown as F;
}

/** The export that `fn` stands for, if `moduleTask` made it. */
export function moduleTaskPart(fn: object): ImportPart | undefined {
  return partsByTask.get(fn);
}
