import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// Found by name, because this file runs from src/ and from any depth of dist/.
const require = createRequire(import.meta.url);
const manifestPath = require.resolve("batchpool/package.json");

export const VERSION = (require(manifestPath) as { version: string }).version;

export function packagePath(...segments: string[]): string {
  return join(dirname(manifestPath), ...segments);
}

/** Where scripts/build.js puts the program `NAME.main.ts`. */
export function programPath(name: string): string {
  return packagePath("dist", `${name}.${["worker", "runner"].includes(name) ? "cjs" : "js"}`);
}
