import type { Scope } from "eslint";
import type { Identifier, Literal, Node, Program } from "estree";
import type { ModuleReference } from "../payload.js";
import { propertyKeyOf, type Range, rangeOf, stringOf, walk } from "./parser.js";

// How imports and exports look once Node, tsc, tsx, Babel or vitest has had its way with them.

export interface Imported extends Omit<ModuleReference, "from"> {
  path: string[];
  /** Declared by an import statement, so it follows the export. */
  isLive?: boolean;
}

export interface Exports {
  /** Export names by the names of top-level variables. */
  byVariable: Map<string, string>;
  /** Where `export default` is followed by an expression, or by a declaration with no name. */
  anonymousDefault?: Range;
}

const LOADERS: Record<string, ModuleReference["by"] | undefined> = {
  require: "require",
  __require: "require",
  __vite_ssr_import__: "vite",
  __vite_ssr_dynamic_import__: "vite",
};
const INTEROP_HELPER = /^(__importStar|__importDefault|__toESM|_interopRequire(Default|Wildcard))$/;

/** What a variable was declared to hold, if that is a module or a part of one. */
export function importedBy(definition: Scope.Definition): Imported | undefined {
  if (definition.type === "ImportBinding") {
    const { node, parent } = definition;
    const name = node.type === "ImportSpecifier" ? nameOf(node.imported) : "default";
    const path = node.type === "ImportNamespaceSpecifier" ? [] : [name];
    return { by: "import", specifier: stringOf(parent.source)!, path, isLive: path.length > 0 };
  }
  if (definition.type !== "Variable" || !definition.node.init) return undefined;
  const imported = importIn(definition.node.init);
  const path = pathTo(definition.name, definition.node.id);
  return imported && path && { ...imported, path: [...imported.path, ...path] };
}

/** For `const add = wasm.exports.add` or `const { add } = wasm.exports`: `wasm`, `exports`, `add`. */
export function aliasedBy(definition: Scope.Definition): string[] | undefined {
  if (definition.type !== "Variable" || !definition.node.init) return undefined;
  const [head, tail] = [chainIn(definition.node.init), pathTo(definition.name, definition.node.id)];
  return head && tail && [...head, ...tail];
}

function chainIn(node: Node): string[] | undefined {
  if (node.type === "Identifier") return [node.name];
  if (node.type !== "MemberExpression") return undefined;
  const [head, key] = [chainIn(node.object), propertyKeyOf(node.property, node.computed)];
  return head && key !== undefined ? [...head, key] : undefined;
}

function importIn(node: Node, isAwaited = false): Imported | undefined {
  if (node.type === "AwaitExpression") return importIn(node.argument, true);
  if (node.type === "MemberExpression") {
    const [imported, key] = [importIn(node.object), propertyKeyOf(node.property, node.computed)];
    return imported && key !== undefined ? { ...imported, path: [...imported.path, key] } : undefined;
  }
  if (node.type === "ImportExpression") {
    const specifier = stringOf(node.source);
    return isAwaited && specifier ? { by: "import", specifier, path: [] } : undefined;
  }
  if (node.type !== "CallExpression" || !node.arguments[0]) return undefined;
  const callee = chainIn(node.callee)?.at(-1) ?? "";
  if (INTEROP_HELPER.test(callee)) {
    const imported = importIn(node.arguments[0]);
    return imported && { ...imported, interop: callee === "__toESM" && node.arguments[1] ? "node" : "babel" };
  }
  const by = node.callee.type === "Identifier" && Object.hasOwn(LOADERS, callee) ? LOADERS[callee] : undefined;
  const specifier = stringOf(node.arguments[0]);
  return by && specifier && (by === "require" || isAwaited) ? { by, specifier, path: [] } : undefined;
}

/** The keys that lead to a name in a destructuring pattern. */
function pathTo(name: Identifier, pattern: Node): string[] | undefined {
  if (pattern === name) return [];
  if (pattern.type !== "ObjectPattern") return undefined;
  for (const property of pattern.properties) {
    if (property.type !== "Property") continue;
    const [key, rest] = [propertyKeyOf(property.key, property.computed), pathTo(name, property.value)];
    if (key !== undefined && rest) return [key, ...rest];
  }
  return undefined;
}

export function exportsOf(program: Program, declaredBy: (node: Node) => string[]): Exports {
  const exports: Exports = { byVariable: new Map() };
  for (const statement of program.body) {
    if (statement.type === "ExportNamedDeclaration" && !statement.source) {
      for (const { local, exported } of statement.specifiers) exports.byVariable.set(nameOf(local), nameOf(exported));
      const { declaration } = statement;
      if (!declaration) continue;
      const names = declaration.type === "VariableDeclaration" ? declaredBy(declaration) : [declaration.id.name];
      for (const name of names) exports.byVariable.set(name, name);
    } else if (statement.type === "ExportDefaultDeclaration") {
      const node = statement.declaration as Node;
      const id = node.type === "FunctionDeclaration" || node.type === "ClassDeclaration" ? node.id : node;
      if (id?.type === "Identifier") exports.byVariable.set(id.name, "default");
      else exports.anonymousDefault = rangeOf(node);
    }
  }
  return exports;
}

/** Vite writes `helper("name", () => { return variable })`, with the helper and its other arguments by version. */
export function viteExportsOf(program: Program): Exports {
  const byVariable = new Map<string, string>();
  walk(program, (node) => {
    if (node.type !== "CallExpression") return true;
    const isExport = [node.callee, ...node.arguments].some((part) =>
      /^__vite_ssr_export(s|Name)__$/.test(part.type === "Identifier" ? part.name : ""),
    );
    const name = node.arguments.map(stringOf).find(Boolean);
    if (!isExport || !name) return false;
    walk(node, (inner) => {
      if (inner.type === "ReturnStatement" && inner.argument?.type === "Identifier") {
        byVariable.set(inner.argument.name, name);
      }
    });
    return false;
  });
  return { byVariable };
}

function nameOf(node: Identifier | Literal): string {
  return propertyKeyOf(node, false)!;
}
