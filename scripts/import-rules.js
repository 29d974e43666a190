// Lint rules that follow imports from file to file, which ESLint's own do not.
import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import ts from "typescript";

const importsByFile = new Map();

/** Each import of a file: its `specifier`, its `line`, whether it `isTypeOnly`, and its `file` if that is ours. */
function importsOf(file) {
  if (!importsByFile.has(file)) importsByFile.set(file, readImports(file, readFileSync(file, "utf8")));
  return importsByFile.get(file);
}

function readImports(file, text) {
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest);
  const typeOnly = source.statements.filter((node) => node.isTypeOnly || node.importClause?.isTypeOnly);
  return ts.preProcessFile(text).importedFiles.map(({ fileName: specifier, pos }) => {
    const target = resolve(dirname(file), specifier.replace(/\.js$/, ".ts"));
    return {
      specifier,
      line: source.getLineAndCharacterOfPosition(pos).line + 1,
      isTypeOnly: typeOnly.some((node) => node.pos <= pos && pos < node.end),
      file: specifier.startsWith(".") && existsSync(target) ? target : undefined,
    };
  });
}

const namesByFile = new Map();

/** The names that a file's code refers to, such as `process`, and their members, such as `Date.now`. */
function namesUsedIn(file) {
  if (namesByFile.has(file)) return namesByFile.get(file);
  const names = new Set();
  const visit = (node, parent) => {
    if (ts.isTypeNode(node)) return;
    if (ts.isIdentifier(node) && parent.name !== node) names.add(node.text);
    if (ts.isPropertyAccessExpression(node) && ts.isIdentifier(node.expression)) {
      names.add(`${node.expression.text}.${node.name.text}`);
    }
    ts.forEachChild(node, (child) => visit(child, node));
  };
  visit(ts.createSourceFile(file, readFileSync(file, "utf8"), ts.ScriptTarget.Latest));
  namesByFile.set(file, names);
  return names;
}

/** The shortest chain of imports that starts with `first` and ends with one that `isGoal`. */
function findChain(first, isGoal, isFollowed) {
  const seen = new Set();
  const chains = [[first]];
  for (const chain of chains) {
    const last = chain.at(-1);
    if (!isFollowed(last)) continue;
    if (isGoal(last)) return chain;
    if (last.file === undefined || seen.has(last.file)) continue;
    seen.add(last.file);
    chains.push(...importsOf(last.file).map((next) => [...chain, next]));
  }
}

/** A rule that asks `problemOf` about each import of the linted file. */
function importRule(problemOf) {
  return {
    meta: { schema: false },
    create: (context) => ({
      Program() {
        for (const each of readImports(context.filename, context.sourceCode.text)) {
          const message = problemOf(each, context);
          if (message) context.report({ loc: { line: each.line, column: 0 }, message });
        }
      },
    }),
  };
}

const fromSource = (file) => relative(resolve(import.meta.dirname, "../src"), file);
const folderOf = (file) => fromSource(file).split("/")[0];
const describeChain = (chain) => chain.map(({ file, specifier }) => (file ? fromSource(file) : specifier)).join(" → ");

export const importRules = {
  /** Takes a table of the other top-level folders that each may import. */
  directions: importRule(({ file }, { filename, options: [mayImport] }) => {
    const folder = folderOf(filename);
    if (!(folder in mayImport)) return `Add src/${folder} to the table of import directions.`;
    if (file === undefined || [folder, ...mayImport[folder]].includes(folderOf(file))) return undefined;
    return `src/${folder} may import only: ${mayImport[folder].join(", ") || "itself"}.`;
  }),

  /** Types count too: a reader has to follow them. */
  "no-cycles": importRule((first, { filename }) => {
    const chain = findChain(
      first,
      ({ file }) => file === filename,
      () => true,
    );
    return chain && `This import leads back here: ${describeChain(chain)}.`;
  }),

  /** Takes the `harmlessModules` of Node's, and the `impureGlobals` through which a file needs no import to do I/O. */
  "no-io": importRule((first, { options: [{ harmlessModules, impureGlobals }] }) => {
    const isImpure = ({ file, specifier }) =>
      file === undefined
        ? !harmlessModules.includes(specifier)
        : impureGlobals.some((name) => namesUsedIn(file).has(name));
    const chain = findChain(first, isImpure, ({ isTypeOnly }) => !isTypeOnly);
    return chain && `A pure core must not load what may do I/O or read a clock: ${describeChain(chain)}.`;
  }),
};
