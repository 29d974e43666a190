import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const EXTENSIONS = [".ts", ".js", ".mts", ".mjs", ".tsx", ".jsx", ".json"];

/** The files that tsx and vitest try for an import of this path. */
export function candidatesFor(path: string): string[] {
  const typed = path.replace(/\.([cm]?)js(x?)$/, ".$1ts$2");
  return [path, typed, ...[path, join(path, "index")].flatMap((stem) => EXTENSIONS.map((ending) => stem + ending))];
}

/** Vite writes a path from the project's root, or from the file system's behind `/@fs`. */
export function viteUrl(specifier: string, root: string): string {
  if (!specifier.startsWith("/")) return specifier;
  const inRoot = join(root, specifier);
  return pathToFileURL(existsSync(inRoot) ? inRoot : specifier.replace(/^\/@fs\//, "/")).href;
}
