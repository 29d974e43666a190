// Recognises imports and exports in a loaded script, as written or as compiled by tsc, tsx, Babel or vitest.
import type { Scope } from "eslint";
import type { Identifier, Literal, Node } from "estree";
import type { ModuleReference } from "../payload.js";
import { namesIn, type ParsedCode, propertyKeyOf, type SourceRange, rangeOf, stringOf, walk } from "./parser.js";

interface ImportedValue extends Omit<ModuleReference, "from"> {
  /** The properties that lead from the module to the value. */
  path: string[];
  /** An import statement declares the variable, so it changes when the export does. */
  isLive?: boolean;
}

export interface ModuleExports {
  /** Export names by the names of top-level variables. */
  byVariable: Map<string, string>;
  /** The same, with every name of a variable that is exported more than once. */
  namesByVariable: Map<string, string[]>;
  /** Where `export default` is followed by an expression, or by a declaration with no name. */
  anonymousDefault?: SourceRange;
}

/**
 * The functions that compiled code calls to load a module. A user's own function may be called `require` too, so
 * declarations.ts checks that Node has loaded the file.
 */
const LOADERS: Record<string, ModuleReference["by"] | undefined> = {
  require: "require",
  __require: "require",
  __vite_ssr_import__: "vite",
  __vite_ssr_dynamic_import__: "vite",
};
/** The functions that compilers wrap around `require`, to give a CommonJS module a default export. */
const INTEROP_HELPER = /^(__importStar|__importDefault|__toESM|_interopRequire(Default|Wildcard))$/;

/** What a variable was declared to hold, if that is a module or a part of one. */
export function importedBy(definition: Scope.Definition): ImportedValue | undefined {
  if (definition.type === "ImportBinding") {
    const { node, parent } = definition;
    const name = node.type === "ImportSpecifier" ? exportName(node.imported) : "default";
    const path = node.type === "ImportNamespaceSpecifier" ? [] : [name];
    return { by: "import", specifier: String(parent.source.value), path, isLive: path.length > 0 };
  }
  if (definition.type !== "Variable" || !definition.node.init) return undefined;
  const imported = importIn(definition.node.init);
  const path = pathTo(definition.name, definition.node.id);
  return imported && path && { ...imported, path: [...imported.path, ...path] };
}

/** For `const add = wasm.exports.add` or `const { add } = wasm.exports`: `wasm`, `exports`, `add`. */
export function aliasedBy(definition: Scope.Definition): string[] | undefined {
  if (definition.type !== "Variable" || !definition.node.init) return undefined;
  const head = namesIn(definition.node.init);
  const tail = pathTo(definition.name, definition.node.id);
  return head && tail && [...head, ...tail];
}

/** What an expression such as `require("a").b` or `await import("a")` gives. */
function importIn(node: Node, isAwaited = false): ImportedValue | undefined {
  if (node.type === "AwaitExpression") return importIn(node.argument, true);
  if (node.type === "MemberExpression") {
    const imported = importIn(node.object);
    const key = propertyKeyOf(node.property, node.computed);
    return imported && key !== undefined ? { ...imported, path: [...imported.path, key] } : undefined;
  }
  if (node.type === "ImportExpression") {
    const specifier = stringOf(node.source);
    return isAwaited && specifier ? { by: "import", specifier, path: [] } : undefined;
  }
  if (node.type !== "CallExpression" || !node.arguments[0]) return undefined;
  const callee = namesIn(node.callee)?.at(-1) ?? "";
  if (INTEROP_HELPER.test(callee)) {
    const imported = importIn(node.arguments[0]);
    // esbuild passes a second argument where it imitates Node.
    const interop = callee === "__toESM" && node.arguments[1] ? "node" : "babel";
    return imported && { ...imported, interop };
  }
  const by = node.callee.type === "Identifier" && Object.hasOwn(LOADERS, callee) ? LOADERS[callee] : undefined;
  const specifier = stringOf(node.arguments[0]);
  if (!by || !specifier) return undefined;
  // Vite's loaders give a promise of the module.
  return by === "require" || isAwaited ? { by, specifier, path: [] } : undefined;
}

/** The keys that lead to a name in a destructuring pattern. */
function pathTo(name: Identifier, pattern: Node): string[] | undefined {
  if (pattern === name) return [];
  if (pattern.type !== "ObjectPattern") return undefined;
  for (const property of pattern.properties) {
    if (property.type !== "Property") continue;
    const key = propertyKeyOf(property.key, property.computed);
    const rest = pathTo(name, property.value);
    if (key !== undefined && rest) return [key, ...rest];
  }
  return undefined;
}

export function exportsOf({ program, scopes }: ParsedCode): ModuleExports {
  const exports: ModuleExports = { byVariable: new Map(), namesByVariable: new Map() };
  for (const statement of program.body) {
    if (statement.type === "ExportNamedDeclaration" && !statement.source) {
      for (const { local, exported } of statement.specifiers) {
        addExport(exports, exportName(local), exportName(exported));
      }
      const { declaration } = statement;
      if (!declaration) continue;
      const declared =
        declaration.type === "VariableDeclaration" ? scopes.getDeclaredVariables(declaration) : [declaration.id];
      for (const { name } of declared) addExport(exports, name, name);
    } else if (statement.type === "ExportDefaultDeclaration") {
      const node = statement.declaration as Node;
      const id = node.type === "FunctionDeclaration" || node.type === "ClassDeclaration" ? node.id : node;
      if (id?.type === "Identifier") addExport(exports, id.name, "default");
      else exports.anonymousDefault = rangeOf(node);
    }
  }
  return exports;
}

/**
 * Vite writes an export as `helper("name", () => { return variable })`. Which helper it calls, and with which other
 * arguments, depends on its version.
 */
export function viteExportsOf({ program }: ParsedCode): ModuleExports {
  const exports: ModuleExports = { byVariable: new Map(), namesByVariable: new Map() };
  walk(program, (node) => {
    if (node.type !== "CallExpression") return true;
    const isExport = [node.callee, ...node.arguments].some(isViteExportName);
    const name = node.arguments.map(stringOf).find(Boolean);
    if (!isExport || !name) return false;
    walk(node, (inner) => {
      if (inner.type === "ReturnStatement" && inner.argument?.type === "Identifier") {
        addExport(exports, inner.argument.name, name);
      }
    });
    return false;
  });
  return exports;
}

function addExport({ byVariable, namesByVariable }: ModuleExports, variable: string, name: string): void {
  byVariable.set(variable, name);
  namesByVariable.set(variable, [...(namesByVariable.get(variable) ?? []), name]);
}

function isViteExportName(node: Node): boolean {
  return node.type === "Identifier" && /^__vite_ssr_export(s|Name)__$/.test(node.name);
}

/** A name in an import or export list may be written as a string. */
export function exportName(node: Identifier | Literal): string {
  return node.type === "Identifier" ? node.name : String(node.value);
}
