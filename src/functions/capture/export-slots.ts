// Finds the `Slot` of an export, in an ES module or in CommonJS, as written or as compiled.
import type { Node } from "estree";
import { type Change, changeAt } from "./changes.js";
import { declarationsOf, type ScriptDeclarations } from "./declarations.js";
import { exportName, importedBy } from "./import-syntax.js";
import { originOfExport } from "./known-values.js";
import { isProjectFile, resolveFile } from "./module-graph.js";
import { isFunctionNode, namesIn, propertyKeyOf, walk } from "./parser.js";
import { scriptOfFile } from "./scripts.js";
import { changesOf, Slot, variableReturnedBy } from "./slot.js";

interface CommonJsExports {
  whole: Slot;
  /** The exports that a compiler has tied to variables. */
  live: Map<string, Slot>;
}

const EXPORTS = /^(module,)?exports$/;

const commonJsExports = new WeakMap<ScriptDeclarations, CommonJsExports>();

/** The slot at `path` from a module that the driver has loaded. Undefined if its source does not show it. */
export function slotOfExport(file: string, path: string[], seen = new Set<string>()): Slot | undefined {
  const loaded = scriptOfFile(file);
  const script = loaded && declarationsOf(loaded);
  const [name, ...rest] = path;
  if (!script?.parsed || seen.has(file)) return undefined;
  seen.add(file);
  if (script.isEsModule) return name === undefined ? undefined : descend(esExport(script, name, seen), rest);

  const { whole, live } = commonJsExportsOf(script);
  if (name === undefined) return whole.exists ? whole : undefined;
  const own = live.get(name) ?? whole.at(name);
  // An ES module imports the whole of `module.exports` as the default.
  if (name === "default" && !own.exists) return slotOfExport(file, rest);
  const origin = own.isComparable || own.isReassigned ? undefined : originOfExport(file, name);
  const slot = (origin && slotOfExport(origin, path, seen)) || descend(own, rest);
  return slot?.exists ? slot : undefined;
}

function descend(slot: Slot | undefined, path: string[]): Slot | undefined {
  return path.reduce((owner, key) => owner?.at(key), slot);
}

function esExport(script: ScriptDeclarations, name: string, seen: Set<string>): Slot | undefined {
  const from = (specifier: unknown, path: string[]): Slot | undefined => {
    const file = resolveFile({ by: "import", specifier: String(specifier), from: script.script.baseUrl });
    return file && isProjectFile(file) ? slotOfExport(file, path, new Set(seen)) : undefined;
  };
  const variable = script.topLevelVariables.find((each) =>
    script.exports.namesByVariable.get(each.name)?.includes(name),
  );
  if (variable) {
    const [definition] = variable.defs;
    const imported = definition?.type === "ImportBinding" ? importedBy(definition) : undefined;
    return imported ? from(imported.specifier, imported.path) : Slot.ofVariable(variable, script);
  }
  for (const statement of script.parsed?.program.body ?? []) {
    let slot: Slot | undefined;
    if (statement.type === "ExportDefaultDeclaration" && name === "default") {
      slot = new Slot(script, statement.declaration as Node, []);
    } else if (statement.type === "ExportAllDeclaration" && !statement.exported && name !== "default") {
      slot = from(statement.source.value, [name]);
    } else if (statement.type === "ExportNamedDeclaration" && statement.source) {
      const specifier = statement.specifiers.find(({ exported }) => exportName(exported) === name);
      slot = specifier && from(statement.source.value, [exportName(specifier.local)]);
    }
    if (slot) return slot;
  }
  return undefined;
}

function commonJsExportsOf(script: ScriptDeclarations): CommonJsExports {
  let exports = commonJsExports.get(script);
  if (!exports) {
    exports = { whole: new Slot(script, undefined, changesOfExports(script)), live: liveExportsOf(script) };
    commonJsExports.set(script, exports);
  }
  return exports;
}

/** By `module.exports`, by `exports`, by a variable that was set to either, and by `this` in an exported method. */
function changesOfExports(script: ScriptDeclarations): Change[] {
  const free = script.parsed?.scopes.globalScope.through ?? [];
  const changesOfName = (name: string): Change[] =>
    changesOf(
      free.filter(({ identifier }) => identifier.name === name),
      script,
    );
  const viaModule = changesOfName("module")
    .filter(({ path }) => path[0] === "exports")
    .map((change) => ({ ...change, path: change.path.slice(1) }));
  const aliases = script.topLevelVariables.filter(({ defs: [definition] }) => {
    const init = definition?.type === "Variable" ? definition.node.init : undefined;
    return init && EXPORTS.test(String(namesIn(init.type === "AssignmentExpression" ? init.left : init)));
  });
  const others = [...changesOfName("exports"), ...aliases.flatMap(({ references }) => changesOf(references, script))];
  const direct = [...viaModule, ...others.filter(({ path }) => path.length > 0)];
  const methods = direct.flatMap(({ node, path }) => methodsAssignedBy(node, path));
  return [...direct, ...methods.flatMap((method) => changesOfThis(method, script))];
}

/** For `module.exports = { method() {} }` and `exports.method = function () {}`. */
function methodsAssignedBy(node: Node, path: string[]): Node[] {
  if (node.type !== "AssignmentExpression") return [];
  const { right } = node;
  if (path.length === 1) return [right];
  if (path.length > 0 || right.type !== "ObjectExpression") return [];
  return right.properties.flatMap((member) => (member.type === "Property" ? member.value : []));
}

function changesOfThis(method: Node, { parents }: ScriptDeclarations): Change[] {
  const changes: Change[] = [];
  if (method.type !== "FunctionExpression") return changes;
  walk(method, (node) => {
    const change = node.type === "ThisExpression" ? changeAt(node, parents) : undefined;
    if (change) changes.push(change);
    return node === method || node.type === "ArrowFunctionExpression" || !isFunctionNode(node);
  });
  return changes;
}

/** esbuild, and so tsx, writes `__export(target, { name: () => variable })`. */
function liveExportsOf(script: ScriptDeclarations): Map<string, Slot> {
  const live = new Map<string, Slot>();
  for (const [node, parent] of script.parents) {
    const isList = parent?.type === "CallExpression" && String(namesIn(parent.callee)) === "__export";
    if (!isList || node.type !== "ObjectExpression") continue;
    for (const member of node.properties) {
      if (member.type !== "Property") continue;
      const name = propertyKeyOf(member.key, member.computed);
      const variable = variableReturnedBy(member.value, script);
      if (name !== undefined && variable) live.set(name, Slot.ofVariable(variable, script));
    }
  }
  return live;
}
