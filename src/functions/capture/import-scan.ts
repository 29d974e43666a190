// Finds the imports in a file as it is on disk, which may be TypeScript or JSX. That takes a full parser: a lexer
// cannot tell a regular expression from `sum! / count` or `</p>`. es-module-lexer also misses `require`, and its
// WebAssembly cannot start under the `ulimit -v` of many login nodes.
import { createRequire } from "node:module";
import type * as Babel from "@babel/parser";
import type { CallExpression, Identifier, Node } from "estree";
import { calleeName, constantSpecifier, isOwnLocation, withoutTypes } from "./constant-specifiers.js";
import { walk } from "./parser.js";

export interface ScannedImport {
  specifier: string;
  /**
   * - `static`: an `import` or `export` statement.
   * - `dynamic`: `import()`.
   * - `wasm`: WebAssembly that is named as `new URL("NAME.wasm", base)`.
   * - `type`: the type `import("...").Name`, which loads nothing.
   */
  kind: "static" | "dynamic" | "require" | "wasm" | "type";
  isInFunction: boolean;
}

export interface ImportScan {
  imports: ScannedImport[];
  /** The code has an `import()` whose argument is computed, so it may load anything. */
  hasUnknownImports: boolean;
  /** The same for `require`. It also counts if the code hands a `require` on, or makes one for another place. */
  hasUnknownRequires: boolean;
}

/** Variables that the code does not declare, and that hold a function which loads modules. */
export type LoaderNames = ReadonlyMap<string, "dynamic" | "require">;

/** ESTree's nodes, with the additions of TypeScript that matter here. */
type TypedNode =
  | (Node & { importKind?: string; exportKind?: string })
  | { type: "TSExternalModuleReference"; expression: Node }
  | { type: "TSImportType"; argument: Node };

/** A file without any of these words is not parsed. It may be a hundred megabytes of data. */
const MAY_IMPORT = /\b(import|from|require|createRequire|wasm)\b/;
const IN_A_FILE: LoaderNames = new Map([["require", "require"]]);

// The parser is loaded on first use, and synchronously, like the rest of a capture.
const require = createRequire(import.meta.url);

/** Throws if `text` does not parse. The extension of `file` says which language it is in. */
export function scanImports(text: string, file: string): ImportScan {
  if (!MAY_IMPORT.test(text)) return { imports: [], hasUnknownImports: false, hasUnknownRequires: false };
  return scanProgram(parseSource(text, file), IN_A_FILE);
}

export function scanProgram(program: Node, loaders: LoaderNames): ImportScan {
  return new ImportScanner(loaders).scan(program);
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

/** Variables are known by name alone. To mistake one for a `require` can only add an import, or a warning. */
class ImportScanner {
  readonly #scan: ImportScan = { imports: [], hasUnknownImports: false, hasUnknownRequires: false };
  readonly #loaders: Map<string, "dynamic" | "require">;
  /** The names that `createRequire` goes by. */
  readonly #factories = new Set(["createRequire"]);
  /** The expressions whose value is a `require` that this scan keeps track of. */
  readonly #followed = new Set<Node>();

  constructor(loaders: LoaderNames) {
    this.#loaders = new Map(loaders);
  }

  scan(program: Node): ImportScan {
    // A function may use a name that is declared further down, so the names are collected first.
    walk(program, (node) => this.#collectNames(node));
    this.#visitAll(program, false);
    return this.#scan;
  }

  #collectNames(node: Node): void {
    if (node.type === "ImportSpecifier") this.#nameFactory(node.imported, node.local);
    if (node.type === "Property") this.#nameFactory(node.key, node.value);
    if (node.type === "VariableDeclarator" && node.init) this.#nameValue(node.id, withoutTypes(node.init));
    if (node.type === "AssignmentExpression") this.#nameValue(node.left, withoutTypes(node.right));
  }

  #nameFactory(original: Node, alias: Node): void {
    const name = original.type === "MemberExpression" ? original.property : original;
    const isFactory = name.type === "Identifier" && this.#factories.has(name.name);
    if (isFactory && alias.type === "Identifier") this.#factories.add(alias.name);
  }

  #nameValue(variable: Node, value: Node): void {
    this.#nameFactory(value, variable);
    if (variable.type !== "Identifier" || this.#loaderIn(value) !== "require") return;
    this.#loaders.set(variable.name, "require");
    this.#followed.add(variable).add(value);
  }

  /** What kind of loader an expression gives, if it gives one that resolves from this file. */
  #loaderIn(node: Node): "dynamic" | "require" | undefined {
    if (node.type === "Identifier") return this.#loaders.get(node.name);
    return this.#isFactoryCall(node) && isOwnLocation(node.arguments[0]) ? "require" : undefined;
  }

  #isFactoryCall(node: Node): node is CallExpression {
    return node.type === "CallExpression" && this.#factories.has(calleeName(node) ?? "");
  }

  #visitAll(root: Node, isInFunction: boolean): void {
    walk(root, (node, parent) => {
      if (!isInFunction && /Function(Expression|Declaration)$|^ClassBody$/.test(node.type)) {
        this.#visitAll(node, true);
        return false;
      }
      this.#visit(node, isInFunction);
      if (parent && this.#losesTrackOfRequire(node, parent)) this.#scan.hasUnknownRequires = true;
      return true;
    });
  }

  #visit(node: TypedNode, isInFunction: boolean): void {
    const add = (kind: ScannedImport["kind"], argument: Node | undefined): void => {
      const specifier = constantSpecifier(argument);
      if (specifier) this.#scan.imports.push({ specifier, kind, isInFunction });
      else if (kind === "dynamic") this.#scan.hasUnknownImports = true;
      else if (kind === "require") this.#scan.hasUnknownRequires = true;
    };
    switch (node.type) {
      case "ImportDeclaration":
      case "ExportAllDeclaration":
      case "ExportNamedDeclaration":
        if (node.source && (node.importKind ?? node.exportKind) !== "type") add("static", node.source);
        return;
      case "ImportExpression":
        return add("dynamic", node.source);
      case "CallExpression": {
        const callee = withoutTypes(node.callee);
        const isMethod = callee.type === "MemberExpression" && calleeName(node) === "require";
        const kind = isMethod ? "require" : this.#loaderIn(callee);
        if (kind === undefined) return;
        this.#followed.add(callee);
        return add(kind, node.arguments[0]);
      }
      case "NewExpression": {
        const isRelativeUrl = calleeName(node) === "URL" && node.arguments.length === 2;
        if (isRelativeUrl && constantSpecifier(node.arguments[0])?.endsWith(".wasm")) add("wasm", node.arguments[0]);
        return;
      }
      // `import name = require("...")`
      case "TSExternalModuleReference":
        return add("require", node.expression);
      case "TSImportType":
        return add("type", node.argument);
    }
  }

  /** Whether `node` is a `require` that may be called where this scan does not see it, or exports one. */
  #losesTrackOfRequire(node: Node, parent: Node): boolean {
    if (parent.type === "ExportNamedDeclaration" && node.type === "VariableDeclaration") {
      return node.declarations.some(({ id }) => this.#followed.has(id));
    }
    const isRequire = this.#isFactoryCall(node) || (node.type === "Identifier" && this.#loaderIn(node) === "require");
    return isRequire && !this.#followed.has(node) && !isHarmlessUse(node, parent);
  }
}

/** As in `require.resolve`, `typeof require`, `module.require` and `{ require: true }`. */
function isHarmlessUse(node: Identifier | CallExpression, parent: Node): boolean {
  if (parent.type === "Property") return parent.key === node && !parent.shorthand;
  if (parent.type === "MemberExpression" && parent.object === node) {
    return !(parent.property.type === "Identifier" && /^(call|apply|bind)$/.test(parent.property.name));
  }
  if (parent.type === "VariableDeclarator") return parent.id === node;
  return /^(MemberExpression|UnaryExpression|TSTypeQuery)$/.test(parent.type);
}
