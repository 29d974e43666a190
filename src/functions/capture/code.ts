import { BOX_READER, type Code, IMPORTER } from "../payload.js";
import type { AnyFunction } from "./inspector.js";
import type { SourceEdit } from "./parser.js";
import { rangeInSource, type Syntax, type VariableUse } from "./syntax.js";

/** A variable that travels with a function. */
export interface ShippedVariable {
  name: string;
  use: VariableUse;
  /** It travels in a box, so the code must say `name.value` where it said `name`. */
  isBoxed: boolean;
  /** Its declaration has not run yet. */
  isUninitialised?: boolean;
}

/** The function's source as a runner is to compile it. */
export function codeOfFunction(syntax: Syntax, variables: ShippedVariable[], isStrict: boolean): Code {
  const edits = [...syntax.edits, ...variables.flatMap((variable) => editsFor(variable, syntax))];
  const names = variables.map(({ name }) => name);
  if (syntax.usesImport) names.push(IMPORTER);
  const code: Code = {
    id: syntax.id,
    text: applyEdits(syntax.source, edits),
    isMethod: syntax.form === "method",
    isStrict: isStrict && !syntax.isSloppy,
    names,
    early: variables.flatMap(({ use }, index) => (use.isEarly ? [index] : [])),
  };
  const uninitialised = variables.flatMap(({ name, isUninitialised }) => (isUninitialised ? name : []));
  if (uninitialised.length > 0) code.uninitialised = uninitialised;
  const selfUses = [...(syntax.ownName?.use.places.values() ?? [])];
  const mayUseCallee = !code.isStrict && syntax.source.includes("callee");
  if (mayUseCallee || selfUses.some(({ isCalled }) => !isCalled)) code.usesItself = true;
  return code;
}

function editsFor({ name, use, isBoxed }: ShippedVariable, { ownName }: Syntax): SourceEdit[] {
  const edits: SourceEdit[] = [];
  // The function's own name would hide the variable of that name.
  if (use === ownName?.use) edits.push({ range: ownName.range, text: "" });
  if (!isBoxed) return edits;
  for (const [end, { isShorthand, isCalled }] of use.places) {
    const access = isCalled ? `.${BOX_READER}()` : ".value";
    edits.push({ range: [end, end], text: isShorthand ? `:${name}${access}` : access });
  }
  return edits;
}

/** Replaced text leaves its line breaks behind, and spaces for the rest, so that positions in stack traces hold. */
function applyEdits(source: string, edits: SourceEdit[]): string {
  let text = "";
  let copiedUpTo = 0;
  for (const edit of edits.toSorted((a, b) => a.range[0] - b.range[0])) {
    const [start, end] = rangeInSource(edit.range);
    const blanked = source.slice(start, end).replaceAll(/./g, " ");
    const padding = blanked.replace(RegExp(`^ {0,${edit.text.length}}`), "");
    text += source.slice(copiedUpTo, start) + edit.text + padding;
    copiedUpTo = end;
  }
  return text + source.slice(copiedUpTo);
}

/** Whether `fn` is a plain function of sloppy mode. For any other function, reading `caller` throws. */
export function isSloppyFunction(fn: AnyFunction, { form }: Syntax): boolean {
  try {
    return form === "function" && fn.caller !== undefined;
  } catch {
    return false;
  }
}
