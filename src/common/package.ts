import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// Found by name, because this file runs from src/ and from any depth of dist/.
const require = createRequire(import.meta.url);
const manifestPath = require.resolve("batchpool/package.json");

export const VERSION = (require(manifestPath) as { version: string }).version;

export function packagePath(...segments: string[]): string {
  return join(dirname(manifestPath), ...segments);
}

/** `file` is what scripts/build.js makes of a `NAME.main.ts`: NAME.js or NAME.cjs. */
export function programPath(file: string): string {
  return packagePath("dist", file);
}
