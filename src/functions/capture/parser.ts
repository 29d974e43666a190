import { createRequire } from "node:module";
import type * as Acorn from "acorn";
import type * as EslintScope from "eslint-scope";
import type { Node, Program } from "estree";

export type Range = [start: number, end: number];

export interface ParsedCode {
  program: Program;
  scopes: EslintScope.ScopeManager;
}

// Capture is synchronous, and many programs that import this package never capture.
const require = createRequire(import.meta.url);

/** Undefined if it is not JavaScript of that type. */
export function parse(text: string, sourceType: "module" | "commonjs"): ParsedCode | undefined {
  let program: Program;
  try {
    program = (require("acorn") as typeof Acorn).parse(text, {
      ecmaVersion: "latest",
      sourceType,
      ranges: true,
      // A function is read apart from what surrounded it.
      allowImportExportEverywhere: true,
      allowSuperOutsideMethod: true,
      checkPrivateFields: false,
    }) as Program;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
  const options = { ecmaVersion: 2022, sourceType, ignoreEval: true } as EslintScope.AnalyzeOptions;
  return { program, scopes: (require("eslint-scope") as typeof EslintScope).analyze(program, options) };
}

/** Visits parents first. A visitor returns false to skip a node's children. */
export function walk(node: Node, visit: (node: Node, parent?: Node) => boolean | void, parent?: Node): void {
  if (visit(node, parent) === false) return;
  for (const child of Object.values(node).flat() as (Node | null | undefined)[]) {
    if (typeof child?.type === "string") walk(child, visit, node);
  }
}

export function rangeOf(node: Node): Range {
  return node.range!;
}

export function contains([start, end]: Range, offset: number): boolean {
  return start <= offset && offset < end;
}

export function stringOf(node: Node | null | undefined): string | undefined {
  return node?.type === "Literal" && typeof node.value === "string" ? node.value : undefined;
}

/** The name in `.name`, `["name"]` or `{ name: ... }`. */
export function propertyKeyOf(key: Node, computed: boolean): string | undefined {
  return key.type === "Identifier" && !computed ? key.name : stringOf(key);
}
