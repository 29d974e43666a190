// Warns when the driver has changed the state of a module that a task uses. A runner loads the module afresh, so
// nothing here can be put right, and no finding changes what is sent.
import { basename } from "node:path";
import { show } from "../../common/errors.js";
import type { Node } from "estree";
import { inheritance } from "../inheritance.js";
import { type Change, overlaps } from "./changes.js";
import type { Closure } from "./closure.js";
import { declarationsOf, type ScriptDeclarations } from "./declarations.js";
import { slotOfExport } from "./export-slots.js";
import {
  changesOfImports,
  fileOf,
  type ImportChange,
  mainScripts,
  moduleKey,
  withoutDefault,
} from "./import-changes.js";
import { mayRunAtLoad } from "./load-time.js";
import { type ImportedValue, isInProject, type LoadedCode, usedExports, type UsedVariable } from "./loaded-code.js";
import { isPartOfDriver, isProjectFile, reachedFrom } from "./module-graph.js";
import { contains, rangeOf, walk } from "./parser.js";
import { scriptOfFile } from "./scripts.js";
import type { Slot } from "./slot.js";
import { type Watch, watchesOf } from "./watches.js";

/** Something that a task uses, and that is not in the driver as it is on a runner. */
export interface ChangedSetting {
  name: string;
  /** In words that can follow "which". */
  what: string;
}

/** How libraries name the calls that configure them. */
const CONFIGURING = /^(set|config|configure|extend|use|register|seed|add|push)([A-Z_]|$)/;

/**
 * The settings of one task's code. Where a module's source shows what a variable starts as, its value is compared with
 * that. Where it does not, and for packages, the driver's statements are all that there is to go by.
 */
export class Settings {
  readonly #loaded: LoadedCode;
  /** All of the project's functions that the task may run. */
  readonly #closures: Closure[];
  /** What the driver itself does to its imports, unless the task does the same. */
  readonly #driversChanges: ImportChange[];
  #statements: ImportChange[];
  #watches: Watch[];

  /** `shipped` are the functions that travel by source, and `imports` are their variables that runners import. */
  constructor(loaded: LoadedCode, shipped: Closure[], imports: UsedVariable[]) {
    this.#loaded = loaded;
    this.#closures = [...shipped, ...loaded.closures];
    this.#driversChanges = this.#changesByDriver(shipped);
    this.#statements = this.#driversChanges.filter(isConfiguring);
    const watches = [...imports, ...loaded.variables].flatMap(watchesOf);
    const setByTask = new Set(watches.flatMap(({ slot, isAssigned }) => (isAssigned ? slot : [])));
    const settings = watches.filter(({ slot }) => !setByTask.has(slot) && this.#isSetting(slot));
    for (const watch of settings) watch.setter = this.#callOfSetter(watch.slot);
    this.#watches = settings.filter(({ slot, setter }) => slot.isComparable || setter);
  }

  /** Each is given once. */
  changed(): ChangedSetting[] {
    const found: ChangedSetting[] = [];
    for (const watch of this.#watches) {
      const setting = changeOf(watch);
      if (!setting) continue;
      const { file } = watch.slot.script.script;
      this.#watches = this.#watches.filter(({ slot }) => slot !== watch.slot);
      if (this.#isSetByImporter(file)) continue;
      found.push(setting);
      // One of them is the cause of what was found.
      this.#statements = this.#statements.filter(({ module }) => fileOf(module) !== file);
    }
    for (const statement of this.#statements.splice(0)) {
      const imported = this.#loaded.imports.find((each) => isAffected(each, statement));
      if (imported) found.push({ name: imported.name, what: describeStatement(statement) });
    }
    return found;
  }

  #changesByDriver(shipped: Closure[]): ImportChange[] {
    const ownScripts = shipped.flatMap(({ site, script }) => (isOfDriver(script.file) ? site.declarations : []));
    const changes = [...new Set([...mainScripts(), ...ownScripts])].flatMap(changesOfImports);
    const keys = new Set(this.#loaded.imports.map(({ reference }) => moduleKey(reference.module)));
    const relevant = changes.filter(({ module }) => keys.has(moduleKey(module)) || isInProject({ module }));
    const inTask = relevant.filter(({ node, script }) => this.#isInTask(node, script));
    const isRepeated = (change: ImportChange): boolean =>
      inTask.some((other) => moduleKey(other.module) === moduleKey(change.module) && isSameAction(other, change));
    return relevant.filter((change) => !isRepeated(change) && runsFirst(change, shipped));
  }

  /**
   * A counter or a cache, which only the task's own code changes, is no setting. Nor is what the task sets for itself,
   * which is the way out that the warning names.
   */
  #isSetting(slot: Slot): boolean {
    const inTask = slot.changes.filter(({ node }) => this.#isInTask(node, slot.script));
    if (inTask.some(setsAnew)) return false;
    if (this.#writesOutsideTask(slot).length > 0) return true;
    // An object, or a CommonJS export, can also be changed from outside its module.
    return inTask.length === 0 && (slot.isObject || !slot.script.isEsModule);
  }

  #writesOutsideTask({ changes, script }: Slot): Change[] {
    const writes = changes.filter(({ kind, path }) => kind === "assign" || CONFIGURING.test(path.at(-1) ?? ""));
    return writes.filter(({ node }) => !this.#isInTask(node, script));
  }

  /** The driver's call of an exported function that writes to the slot. */
  #callOfSetter(slot: Slot): ImportChange | undefined {
    const writes = this.#writesOutsideTask(slot);
    if (writes.length === 0) return undefined;
    return this.#driversChanges.find(({ kind, module, path }) => {
      const file = fileOf(module);
      const callee = kind === "call" && file && isProjectFile(file) ? slotOfExport(file, path) : undefined;
      return callee?.script === slot.script && writes.some(({ node }) => callee.encloses(node));
    });
  }

  #isInTask(node: Node, script: ScriptDeclarations): boolean {
    return this.#closures.some(({ site }) => site.declarations === script && contains(site.range, rangeOf(node)[0]));
  }

  /** Whether a module that a runner loads too calls or changes the one in `file`, while it loads. */
  #isSetByImporter(file: string | undefined): boolean {
    const files = reachedFrom(this.#loaded.imports.flatMap(({ reference }) => fileOf(reference.module) ?? []));
    const scripts = files.filter(isProjectFile).flatMap((importer) => scriptOfFile(importer) ?? []);
    return scripts
      .flatMap((script) => changesOfImports(declarationsOf(script)))
      .some((change) => isStatement(change) && fileOf(change.module) === file && runsFirst(change, []));
  }
}

function changeOf({ name, slot, members, setter, read }: Watch): ChangedSetting | undefined {
  const comparison = slot.compare(read());
  if (comparison === "same") return undefined;
  if (comparison === "unknown") return setter && { name, what: describeStatement(setter) };
  const [member] = comparison.path;
  if (member !== undefined && members?.has(member) === false) return undefined;
  const value = typeof comparison.value === "function" ? "another function" : show(comparison.value);
  const what = `${inheritance ? "its parent" : "the driver"} has set to ${value}, while each runner loads ${nameOf(slot.script)} afresh`;
  return { name: [name, ...comparison.path].join("."), what };
}

function describeStatement({ kind, expression, script }: ImportChange): string {
  const statement = kind === "call" ? `${expression}(…)` : `${expression} = …`;
  return `${nameOf(script)} changes with \`${statement}\`, while each runner loads its module afresh`;
}

function isSameAction(a: Change, b: Change): boolean {
  return a.kind === b.kind && a.path.length === b.path.length && overlaps(a.path, b.path);
}

/** Whether this is an assignment whose new value does not depend on the old. */
function setsAnew({ kind, node }: Change): boolean {
  if (kind === "call") return false;
  if (node.type !== "AssignmentExpression") return node.type === "CallExpression";
  if (!["=", "??=", "||="].includes(node.operator)) return false;
  const { left, right } = node;
  const target = left.type === "MemberExpression" ? left.property : left;
  let readsTarget = false;
  walk(right, (inner) => {
    readsTarget ||= inner.type === "Identifier" && target.type === "Identifier" && inner.name === target.name;
  });
  return !readsTarget;
}

function isConfiguring(change: ImportChange): boolean {
  const { kind, node, path } = change;
  if (kind === "assign") return true;
  if (!isStatement(change) || node.type !== "CallExpression" || !CONFIGURING.test(path.at(-1) ?? "")) return false;
  // A call such as lodash's `set(object, key, value)` changes its first argument.
  return node.arguments.length < 2 || node.arguments[0]?.type === "Literal";
}

/** Whether the result is not used, so that the code is there for its effect. */
function isStatement({ kind, node, script }: ImportChange): boolean {
  const parent = script.parents.get(node);
  const statement = parent?.type === "AwaitExpression" ? script.parents.get(parent) : parent;
  return kind === "assign" || statement?.type === "ExpressionStatement";
}

/** Whether the driver runs this itself: from its top level, or in a function around one that travels. */
function runsFirst({ node, script }: ImportChange, shipped: Closure[]): boolean {
  if (mayRunAtLoad(node, script, { direct: true })) return true;
  const { block } = script.scopeAround(rangeOf(node))?.variableScope ?? {};
  return shipped.some(({ site }) => site.declarations === script && block && contains(rangeOf(block), site.range[0]));
}

function isAffected(imported: ImportedValue, change: ImportChange): boolean {
  const { reference, use } = imported;
  if (moduleKey(reference.module) !== moduleKey(change.module)) return false;
  const changed = withoutDefault(change.kind === "call" ? change.path.slice(0, -1) : change.path);
  // What a function of the project's changes is found out by comparing, which is more exact.
  if (change.kind === "call" && changed.length === 0 && isInProject(reference)) return false;
  const isOnlyRead = use?.members && use.changes.every(({ kind }) => kind !== "call");
  const members = usedExports(imported) ?? (isOnlyRead ? [...(use.members ?? [])] : undefined);
  const paths = members?.map((key) => [...reference.path, key]) ?? [reference.path];
  return paths.some((path) => overlaps(withoutDefault(path), changed));
}

function isOfDriver(file: string | undefined): boolean {
  return file === undefined || (isProjectFile(file) && isPartOfDriver(file));
}

function nameOf({ script }: ScriptDeclarations): string {
  return script.file ? basename(script.file) : "your script";
}
