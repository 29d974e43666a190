// Finds the imports in a file as it is on disk, which may be TypeScript or JSX. That takes a full parser: a lexer
// cannot tell a regular expression from `sum! / count` or `</p>`. es-module-lexer also misses `require`, and its
// WebAssembly cannot start under the `ulimit -v` of many login nodes.
import { createRequire } from "node:module";
import type * as Babel from "@babel/parser";
import type { CallExpression, Node } from "estree";
import { propertyKeyOf, stringOf, walk } from "./parser.js";

export interface ImportScan {
  /** What the file imports, requires, or names as WebAssembly in `new URL("NAME.wasm", base)`. */
  specifiers: string[];
  /** The file has an `import()` whose argument is not a plain string, so it may load anything. */
  hasUnknownImports: boolean;
}

/** ESTree's nodes, with the additions of TypeScript that matter here. */
type TypedNode =
  | (Node & { importKind?: string; exportKind?: string })
  | { type: "TSExternalModuleReference" | "TSAsExpression"; expression: Node }
  | { type: "TSImportType"; argument: Node };

/** A file without any of these words is not parsed. It may be a hundred megabytes of data. */
const MAY_IMPORT = /\b(import|from|require|wasm)\b/;

// The parser is loaded on first use, and synchronously, like the rest of a capture.
const require = createRequire(import.meta.url);

/** Throws if `text` does not parse. The extension of `file` says which language it is in. */
export function scanImports(text: string, file: string): ImportScan {
  const scan: ImportScan = { specifiers: [], hasUnknownImports: false };
  if (!MAY_IMPORT.test(text)) return scan;
  walk(parseSource(text, file), (node) => {
    const specifier = specifierIn(node);
    if (specifier) scan.specifiers.push(specifier);
    else if (node.type === "ImportExpression") scan.hasUnknownImports = true;
  });
  return scan;
}

function parseSource(text: string, file: string): Node {
  const plugins: Babel.ParserPlugin[] = ["estree", "decorators", "decoratorAutoAccessors"];
  if (/\.[cm]?tsx?$/.test(file)) plugins.push("typescript");
  // In a .ts file, `<T>value` is a type assertion.
  if (!/\.[cm]?ts$/.test(file)) plugins.push("jsx");
  const { program } = (require("@babel/parser") as typeof Babel).parse(text, {
    plugins,
    sourceType: "unambiguous",
    createImportExpressions: true,
    attachComment: false,
    // Whether the code is valid is for Node to say when it loads the file.
    errorRecovery: true,
  });
  return program as unknown as Node;
}

function specifierIn(node: TypedNode): string | undefined {
  switch (node.type) {
    case "ImportDeclaration":
      return node.importKind === "type" ? undefined : constantString(node.source);
    case "ExportAllDeclaration":
    case "ExportNamedDeclaration":
      return node.exportKind === "type" ? undefined : constantString(node.source);
    case "ImportExpression":
      return constantString(node.source);
    case "CallExpression":
      return calleeName(node) === "require" ? constantString(node.arguments[0]) : undefined;
    case "NewExpression": {
      const isRelativeUrl = calleeName(node) === "URL" && node.arguments.length === 2;
      const url = isRelativeUrl ? constantString(node.arguments[0]) : undefined;
      return url?.endsWith(".wasm") ? url : undefined;
    }
    // `import name = require("...")`
    case "TSExternalModuleReference":
      return constantString(node.expression);
    // The type `import("...").Name` loads nothing. But it decides whether a function travels by source, and so
    // what the fingerprints of stored checkpoints are.
    case "TSImportType":
      return constantString(node.argument);
    default:
      return undefined;
  }
}

/** The `name` in `name()` or `owner.name()`. */
function calleeName({ callee }: CallExpression): string | undefined {
  if (callee.type === "MemberExpression") return propertyKeyOf(callee.property, callee.computed);
  return callee.type === "Identifier" ? callee.name : undefined;
}

function constantString(node: TypedNode | null | undefined): string | undefined {
  switch (node?.type) {
    case "Literal":
      return stringOf(node);
    case "TemplateLiteral":
      return node.expressions.length === 0 ? (node.quasis[0]?.value.cooked ?? undefined) : undefined;
    case "TSAsExpression":
      return constantString(node.expression);
    default:
      return undefined;
  }
}
