// Warns when the driver has changed the state of a module that a task uses. A runner loads the module afresh, so
// nothing here can be put right, and no finding changes what is sent.
import { basename } from "node:path";
import { show } from "../../common/errors.js";
import type { Node } from "estree";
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
import { internalsOf, lookUp, readVariable } from "./inspector.js";
import { mayRunAtLoad } from "./load-time.js";
import { type ImportedValue, isInProject, type LoadedCode, usedExports, type UsedVariable } from "./loaded-code.js";
import { isPartOfDriver, isProjectFile, reachedFrom } from "./module-graph.js";
import { contains, rangeOf, walk } from "./parser.js";
import { scriptOfFile } from "./scripts.js";
import { Slot } from "./slot.js";

/** Something that a task uses, and that is not in the driver as it is on a runner. */
export interface ChangedSetting {
  name: string;
  /** In words that can follow "which". */
  what: string;
}

/** A variable or an export that the task reads, and does not set for itself. */
interface Watch {
  name: string;
  slot: Slot;
  /** The properties that the task uses, unless it may use any. */
  members: Set<string> | undefined;
  /** The task's own assignments to its properties. */
  assignments: Change[];
  read: () => unknown;
}

/** How libraries name the calls that configure them. */
const CONFIGURING = /^(set|config|configure|extend|use|register|seed|add|push)([A-Z_]|$)/;

/** The settings of one task's code. */
export class Settings {
  readonly #loaded: LoadedCode;
  /** All of the project's functions that the task may run. */
  readonly #closures: Closure[];
  readonly #statements: ChangedSetting[];
  #watches: Watch[];

  /** `shipped` are the functions that travel by source, and `imports` are their variables that runners import. */
  constructor(loaded: LoadedCode, shipped: Closure[], imports: UsedVariable[]) {
    this.#loaded = loaded;
    this.#closures = [...shipped, ...loaded.closures];
    this.#statements = this.#changingStatements(shipped);
    const watches = [...imports, ...loaded.variables].flatMap(watchesOf);
    this.#watches = watches.filter((watch) => this.#isSetting(watch, watches));
  }

  /** Each is given once. */
  changed(): ChangedSetting[] {
    const found: ChangedSetting[] = [];
    this.#watches = this.#watches.filter((watch) => {
      const comparison = watch.slot.compare(watch.read());
      if (typeof comparison !== "object") return true;
      const [member] = comparison.path;
      if (member !== undefined && watch.members?.has(member) === false) return true;
      if (this.#isSetByImporter(watch.slot)) return false;
      const value = typeof comparison.value === "function" ? "another function" : show(comparison.value);
      const what = `the driver has set to ${value}, while each runner loads ${nameOf(watch.slot.script)} afresh`;
      found.push({ name: [watch.name, ...comparison.path].join("."), what });
      return false;
    });
    // A statement often is the cause of what was found.
    const statements = this.#statements.splice(0);
    return found.length > 0 ? found : statements;
  }

  /**
   * A counter or a cache, which only the task's own code changes, is no setting. Nor is what the task sets for itself,
   * which is the way out that the warning names.
   */
  #isSetting({ slot }: Watch, all: Watch[]): boolean {
    if (!slot.isComparable) return false;
    const inTask = slot.changes.filter(({ node }) => this.#isInTask(node, slot.script));
    const isAssignedByTask = all.some((watch) => watch.slot === slot && watch.assignments.length > 0);
    if (isAssignedByTask || inTask.some(setsAnew)) return false;
    if (inTask.length === 0) return slot.isReassigned || slot.isObject || !slot.script.isEsModule;
    return slot.changes.some((change) => change.kind === "assign" && !inTask.includes(change));
  }

  #isInTask(node: Node, script: ScriptDeclarations): boolean {
    return this.#closures.some(({ site }) => site.declarations === script && contains(site.range, rangeOf(node)[0]));
  }

  /** Whether a module that a runner loads too calls or changes this one, while it loads. */
  #isSetByImporter({ script: owner }: Slot): boolean {
    const files = reachedFrom(this.#loaded.imports.flatMap(({ reference }) => fileOf(reference.module) ?? []));
    const scripts = files.filter(isProjectFile).flatMap((file) => scriptOfFile(file) ?? []);
    return scripts
      .flatMap((script) => changesOfImports(declarationsOf(script)))
      .some((change) => isStatement(change) && fileOf(change.module) === owner.script.file && runsFirst(change, []));
  }

  /** The statements such as `Decimal.set(...)` in the driver. They are all that shows of the state of a package. */
  #changingStatements(shipped: Closure[]): ChangedSetting[] {
    const ownScripts = shipped.flatMap(({ site, script }) => (isOfDriver(script.file) ? site.declarations : []));
    const changes = [...new Set([...mainScripts(), ...ownScripts])].flatMap(changesOfImports).filter(isConfiguring);
    const inTask = changes.filter(({ node, script }) => this.#isInTask(node, script));
    const isRepeated = (change: ImportChange): boolean =>
      inTask.some((other) => moduleKey(other.module) === moduleKey(change.module) && overlaps(other.path, change.path));
    return changes.flatMap((change) => {
      if (isRepeated(change) || !runsFirst(change, shipped)) return [];
      const imported = this.#loaded.imports.find((each) => isAffected(each, change));
      if (!imported) return [];
      const statement = change.kind === "call" ? `${change.expression}(…)` : `${change.expression} = …`;
      const what = `${nameOf(change.script)} changes with \`${statement}\`, while each runner loads its module afresh`;
      return { name: imported.name, what };
    });
  }
}

function watchesOf({ closure, variable }: UsedVariable): Watch[] {
  const { name, value, use, declaration } = variable;
  const { reference } = declaration;
  // Only a variable that can change has to be read again.
  const read = (): unknown =>
    declaration.isConstant && !reference?.live ? value : lookUp(internalsOf(closure.fn).scopes, name)?.value;
  const assignments = use.changes.filter(({ kind }) => kind === "assign");
  const file = reference && isInProject(reference) ? fileOf(reference.module) : undefined;

  if (!reference || !file) {
    if (reference || !declaration.variable || !declaration.isTopLevel) return [];
    const slot = Slot.ofVariable(declaration.variable, closure.site.declarations);
    return [{ name, slot, members: use.members, assignments: [], read: slot.isReassigned ? read : () => value }];
  }
  const exports = usedExports({ reference, value, name, use });
  if (exports) {
    return exports.flatMap((key) => {
      const slot = slotOfExport(file, [...reference.path, key]);
      const own = assignments.filter(({ path }) => overlaps(path, [key]));
      const readExport = (): unknown => readVariable(value as object, key);
      return slot ? { name: key, slot, members: undefined, assignments: own, read: readExport } : [];
    });
  }
  const slot = slotOfExport(file, reference.path);
  // A variable that took a primitive or a function from an export is dealt with where it is packed.
  if (!slot || (!reference.live && typeof value !== "object")) return [];
  const isInOwner = slot.script === closure.site.declarations;
  const readsAgain = reference.live && slot.isReassigned;
  return [
    {
      name,
      slot,
      members: use.members,
      assignments: isInOwner ? [] : assignments,
      read: readsAgain ? read : () => value,
    },
  ];
}

/** Whether this is an assignment whose new value does not depend on the old. */
function setsAnew({ node }: Change): boolean {
  if (node.type === "UpdateExpression") return false;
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
