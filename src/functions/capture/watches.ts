// The variables and exports of the project's modules that a task reads, each with a way to read it in the driver.
import { inheritedPartOf } from "../inheritance.js";
import type { ImportPart } from "../payload.js";
import { overlaps } from "./changes.js";
import type { CapturedVariable } from "./closure.js";
import { slotOfExport } from "./export-slots.js";
import { fileOf, type ImportChange } from "./import-changes.js";
import { internalsOf, lookUp, readVariable } from "./inspector.js";
import { isInProject, usedExports, type UsedVariable } from "./loaded-code.js";
import { Slot } from "./slot.js";

export interface Watch {
  name: string;
  slot: Slot;
  /** The properties that the task uses, unless it may use any. */
  members: Set<string> | undefined;
  /** The task assigns to its properties from outside its module. */
  isAssigned: boolean;
  /** The driver's call of a function that changes it. */
  setter?: ImportChange;
  read: () => unknown;
}

export function watchesOf({ closure, variable }: UsedVariable): Watch[] {
  const { name, value, use, declaration } = variable;
  const reference = declaration.reference ?? inheritedImportOf(variable);
  if (declaration.isInherited && reference?.live) return watchesOfBox(variable, reference);
  const { declarations } = closure.site;
  const watchOf = (slot: Slot, canChange: boolean): Watch => {
    const readAgain = (): unknown => lookUp(internalsOf(closure.fn).scopes, name)?.value;
    const isAssigned = slot.script !== declarations && use.changes.some(({ kind }) => kind === "assign");
    return {
      name,
      slot,
      members: use.members,
      isAssigned,
      read: canChange && slot.isReassigned ? readAgain : () => value,
    };
  };
  if (!reference) {
    return declaration.variable && declaration.isTopLevel
      ? [watchOf(Slot.ofVariable(declaration.variable, declarations), true)]
      : [];
  }
  const file = isInProject(reference) ? fileOf(reference.module) : undefined;
  if (!file) return [];

  const exports = usedExports({ reference, value, name, use });
  if (exports) {
    return exports.flatMap((key) => {
      const slot = slotOfExport(file, [...reference.path, key]);
      const isAssigned = use.changes.some(({ kind, path }) => kind === "assign" && overlaps(path, [key]));
      const read = (): unknown => readVariable(value as object, key);
      return slot ? { name: key, slot, members: undefined, isAssigned, read } : [];
    });
  }
  // A variable that took a primitive or a function from an export is dealt with where it is packed.
  const slot = reference.live || typeof value === "object" ? slotOfExport(file, reference.path) : undefined;
  return slot ? [watchOf(slot, reference.live === true)] : [];
}

/** In a task that submits tasks: the import from which the runner has set the variable. */
export function inheritedImportOf({ declaration, value }: CapturedVariable): ImportPart | undefined {
  const part = declaration.isInherited ? inheritedPartOf(value) : undefined;
  return part?.kind === "import" ? part : undefined;
}

/** A runner keeps a live import in a box, and its code reads `name.value`. */
function watchesOfBox({ name, value, use }: CapturedVariable, reference: ImportPart): Watch[] {
  const file = isInProject(reference) ? fileOf(reference.module) : undefined;
  const slot = file === undefined ? undefined : slotOfExport(file, reference.path);
  if (!slot) return [];
  const isAssigned = use.changes.some(({ kind }) => kind === "assign");
  return [{ name, slot, members: undefined, isAssigned, read: () => (value as { value: unknown }).value }];
}
