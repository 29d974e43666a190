// Rolls the built package's declarations up into <version>/types.d.ts: the exports, and the types that they reach.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";

const root = join(import.meta.dirname, "../..");
const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const entries = { main: join(root, "dist/types/index.d.ts"), slurm: join(root, "dist/types/slurm.d.ts") };
const program = ts.createProgram(Object.values(entries), { module: ts.ModuleKind.NodeNext });
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });
const declarations = new Map();

function collect(alias) {
  const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
  for (const node of symbol.declarations ?? []) {
    const statement = ts.isVariableDeclaration(node) ? node.parent.parent : node;
    const file = statement.parent;
    if (!file || !ts.isSourceFile(file) || !file.fileName.startsWith(join(root, "dist")) || declarations.has(statement))
      continue;
    const twin = [...declarations].find(([other, { name }]) => name === symbol.name && other.parent !== file);
    if (twin) throw new Error(`Two public types are named ${symbol.name}. Rename one.`);
    // A choice of strings is spelled out, since it may be derived from a table that holds half of the package.
    const choices = ts.isTypeAliasDeclaration(node) ? checker.getDeclaredTypeOfSymbol(symbol).types : undefined;
    if (choices?.every((type) => type.isStringLiteral())) {
      const text = `type ${symbol.name} = ${choices.map(({ value }) => JSON.stringify(value)).join(" | ")};`;
      declarations.set(statement, { name: symbol.name, text });
      continue;
    }
    const text = withoutOwnModules(printer.printNode(ts.EmitHint.Unspecified, statement, file), file);
    declarations.set(statement, {
      name: symbol.name,
      text: text.replace(/^export /, "").replace(/^ *#private;\n/m, ""),
    });
    visit(statement);
  }
}

/** All declarations end up in one file, so they name each other directly. */
function withoutOwnModules(text, file) {
  const namespaces = [...file.text.matchAll(/^import \* as (\w+) from "\./gm)].map(([, name]) => `\\b${name}\\.`);
  return text.replaceAll(new RegExp([String.raw`import\("\.[^"]*"\)\.`, ...namespaces].join("|"), "g"), "");
}

function visit(node) {
  const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
  if (symbol) collect(symbol);
  ts.forEachChild(node, visit);
}

const namespaces = Object.entries(entries).map(([name, path]) => {
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)));
  exported.forEach(collect);
  return `export declare namespace ${name} {\n    export { ${exported.map((symbol) => symbol.name).join(", ")} };\n}`;
});
const texts = [...declarations.values()].map(({ text }) => text);
const lines = [
  'import { EventEmitter } from "eventemitter3";',
  'import * as v from "valibot";',
  ...texts,
  ...namespaces,
  "export {};\n",
];
writeFileSync(join(import.meta.dirname, version, "types.d.ts"), lines.join("\n"), { flag: "wx" });
