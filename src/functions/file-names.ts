// How the specifier of an import maps to a file where a tool other than Node resolves it.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const EXTENSIONS = [".ts", ".js", ".mts", ".mjs", ".tsx", ".jsx", ".json"];

/** The files that tsx and vitest try, in order, for an import of this path. */
export function candidatesFor(path: string): string[] {
  const withExtension = EXTENSIONS.map((extension) => path + extension);
  const asDirectory = EXTENSIONS.map((extension) => join(path, `index${extension}`));
  return [path, typeScriptTwinOf(path), ...withExtension, ...asDirectory];
}

/** Gives model.ts for model.js, and any other path as it is. */
export function typeScriptTwinOf(path: string): string {
  return path.replace(/\.([cm]?)js(x?)$/, ".$1ts$2");
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** Vite rewrites a specifier to a path from the project's root, or to `/@fs` and an absolute path. This undoes that. */
export function viteUrl(specifier: string, root: string): string {
  if (!specifier.startsWith("/")) return specifier;
  const inRoot = join(root, specifier);
  return pathToFileURL(existsSync(inRoot) ? inRoot : specifier.replace(/^\/@fs\//, "/")).href;
}
