// Which code of a module runs while the module loads. A runner repeats that code, and none of what the driver ran later.
import type { Scope } from "eslint";
import type { Node } from "estree";
import { changeAt } from "./changes.js";
import type { ScriptDeclarations } from "./declarations.js";
import { isFunctionNode, namesIn } from "./parser.js";

const WRAPPERS_OF_STATEMENT =
  /^(AssignmentExpression|SequenceExpression|ExpressionStatement|Variable\w+|ExportNamed\w+)$/;

/** Whether `node` runs exactly once, as a statement of the top level does. */
export function runsOnceAtLoad(node: Node, script: ScriptDeclarations): boolean {
  const parent = script.parents.get(node);
  if (!parent) return false;
  return script.isTopLevelBlock(parent) || (WRAPPERS_OF_STATEMENT.test(parent.type) && runsOnceAtLoad(parent, script));
}

/** Whether the top level may reach `node`, by the calls that can be seen. Callbacks count unless `direct` is set. */
export function mayRunAtLoad(
  node: Node,
  script: ScriptDeclarations,
  { direct = false } = {},
  seen = new Set<Node>(),
): boolean {
  const code = codeAround(node, script);
  if (!code) return true;
  if (seen.has(code)) return false;
  seen.add(code);
  const holder = holderOf(code, script);
  const mentions = [holder, ...mentionsOf(holder, script)];
  const isRun = (mention: Node): boolean => isCalled(mention, script) || (!direct && isArgument(mention, script));
  return mentions.some((mention) => isRun(mention) && mayRunAtLoad(mention, script, { direct }, seen));
}

/** Whether `node` cannot run once the module has loaded. */
export function runsOnlyAtLoad(node: Node, script: ScriptDeclarations, seen = new Set<Node>()): boolean {
  const code = codeAround(node, script);
  if (!code || seen.has(code)) return true;
  seen.add(code);
  const holder = holderOf(code, script);
  if (!isFunctionNode(code) || code.async || code.generator || /^(Class|Object)/.test(holder.type)) return false;
  const variable = variableFor(holder, script);
  if (variable && script.exports.byVariable.has(variable.name)) return false;
  const mentions = variable ? mentionsOf(holder, script) : [holder];
  return mentions.every((mention) => isCalled(mention, script) && runsOnlyAtLoad(mention, script, seen));
}

/** The innermost function, or initialiser of an instance's field, around a node. */
function codeAround(node: Node, script: ScriptDeclarations): Node | undefined {
  const parent = script.parents.get(node);
  if (!parent || script.isTopLevelBlock(parent)) return undefined;
  const isCode = isFunctionNode(parent) || (parent.type === "PropertyDefinition" && !parent.static);
  return isCode ? parent : codeAround(parent, script);
}

/** The expression through which other code gets at a function: itself, or the class or object that it is a member of. */
function holderOf(code: Node, script: ScriptDeclarations): Node {
  const parent = script.parents.get(code);
  if (!parent) return code;
  const isMember =
    /^(Property|MethodDefinition|ClassBody|ObjectExpression)$/.test(parent.type) || code.type === "ClassBody";
  return isMember || isNameHelperCall(parent) ? holderOf(parent, script) : code;
}

/** tsx wraps functions in `__name(fn, "name")`. */
export function isNameHelperCall(node: Node): boolean {
  return node.type === "CallExpression" && namesIn(node.callee)?.join() === "__name";
}

function variableFor(holder: Node, script: ScriptDeclarations): Scope.Variable | undefined {
  const parent = script.parents.get(holder);
  const declaration = parent?.type === "VariableDeclarator" ? parent : holder;
  if (!/^(VariableDeclarator|\w+Declaration)$/.test(declaration.type)) return undefined;
  return script.parsed?.scopes.getDeclaredVariables(declaration)[0];
}

function mentionsOf(holder: Node, script: ScriptDeclarations): Node[] {
  const references = variableFor(holder, script)?.references ?? [];
  const reads = references.filter((reference) => reference.isRead()).map(({ identifier }) => identifier as Node);
  return reads.filter((read) => !isNameHelperCall(script.parents.get(read) ?? read));
}

function isCalled(node: Node, script: ScriptDeclarations): boolean {
  const parent = script.parents.get(node);
  if (parent?.type === "NewExpression") return parent.callee === node;
  return changeAt(node, script.parents)?.kind === "call";
}

export function isArgument(node: Node, script: ScriptDeclarations): boolean {
  const parent = script.parents.get(node);
  const isCall = parent?.type === "CallExpression" || parent?.type === "NewExpression";
  return isCall && parent.callee !== node;
}
