import { createRequire } from "node:module";
import type * as Acorn from "acorn";
import type * as EslintScope from "eslint-scope";
import type { Function as FunctionNode, Node, Program } from "estree";

export type SourceRange = [start: number, end: number];

export interface SourceEdit {
  range: SourceRange;
  text: string;
}

/** The parent of each node. */
export type Parents = Map<Node, Node | undefined>;

export interface ParsedCode {
  program: Program;
  scopes: EslintScope.ScopeManager;
}

// The parser is loaded on first use, since many programs never need it. Only `require` does that synchronously.
const require = createRequire(import.meta.url);

/** Undefined if `text` is not JavaScript of that type. */
export function parseWithScopes(text: string, sourceType: "module" | "commonjs"): ParsedCode | undefined {
  let program: Program;
  try {
    program = (require("acorn") as typeof Acorn).parse(text, {
      ecmaVersion: "latest",
      sourceType,
      ranges: true,
      // A function's source is parsed without the module or class that surrounded it.
      allowImportExportEverywhere: true,
      allowSuperOutsideMethod: true,
      checkPrivateFields: false,
    }) as Program;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
  // A loader such as tsx runs a file with `import` statements as CommonJS, but its text is that of a module.
  if (sourceType === "commonjs" && program.body.some(({ type }) => type === "ImportDeclaration")) return undefined;
  const options = { ecmaVersion: 2022, sourceType, ignoreEval: true } as EslintScope.AnalyzeOptions;
  return { program, scopes: (require("eslint-scope") as typeof EslintScope).analyze(program, options) };
}

/** Visits `node` and then its descendants. `visit` returns false to skip a node's children. */
export function walk(node: Node, visit: (node: Node, parent?: Node) => boolean | void, parent?: Node): void {
  if (visit(node, parent) === false) return;
  for (const field of Object.values(node)) {
    if (isNode(field)) walk(field, visit, node);
    if (!Array.isArray(field)) continue;
    for (const element of field) {
      if (isNode(element)) walk(element, visit, node);
    }
  }
}

function isNode(value: unknown): value is Node {
  return typeof value === "object" && value !== null && "type" in value;
}

/** For a node from `parseWithScopes`, which gives every node a range. */
export function rangeOf(node: Node): SourceRange {
  return node.range!;
}

export function contains([start, end]: SourceRange, offset: number): boolean {
  return start <= offset && offset < end;
}

export function isFunctionNode(node: Node): node is FunctionNode {
  return /^(Function(Expression|Declaration)|ArrowFunctionExpression)$/.test(node.type);
}

/** For `a.b["c"]`: `a`, `b`, `c`. Undefined for any other kind of expression. */
export function namesIn(node: Node): string[] | undefined {
  if (node.type === "Identifier") return [node.name];
  if (node.type !== "MemberExpression") return undefined;
  const head = namesIn(node.object);
  const key = propertyKeyOf(node.property, node.computed);
  return head && key !== undefined ? [...head, key] : undefined;
}

export function isSameRange(a: SourceRange, b: SourceRange): boolean {
  return a[0] === b[0] && a[1] === b[1];
}

/** The value of a string literal. */
export function stringOf(node: Node | null | undefined): string | undefined {
  return node?.type === "Literal" && typeof node.value === "string" ? node.value : undefined;
}

/** The name in `.name`, `["name"]` or `{ name: ... }`. */
export function propertyKeyOf(key: Node, computed: boolean): string | undefined {
  return key.type === "Identifier" && !computed ? key.name : stringOf(key);
}
