import { createRequire } from "node:module";
import type * as Execa from "execa";

let execa: typeof Execa.execa | undefined;

/** The build's copy of execa, which is one file where the package is over a hundred. */
export function loadExeca(): typeof Execa.execa {
  return (execa ??= (createRequire(import.meta.url)("#execa") as typeof Execa).execa);
}
