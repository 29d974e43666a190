import { BatchpoolError } from "../../common/errors.js";

/** How a value was reached from the task's function, for error messages. */
export interface ValuePath {
  /** Absent for the task's function, whose `key` is its name. */
  parent?: ValuePath;
  /** A variable's name, or a property's key. */
  key: PropertyKey;
  isVariable?: boolean;
  /** The path starts here, at an argument or a result and not at a function. `key` is what messages call it. */
  isValue?: boolean;
}

export interface Warning {
  /** Of all warnings with one topic, only the first is given. */
  topic: string;
  message: string;
}

const MAKE_IT_THERE =
  "Create it inside the task, or export it from a module of its own, which each runner then loads for itself.";

/** The error for a value that cannot be sent. `what` follows "it" or "which", as in "is a Proxy". */
export function cannotTravel(path: ValuePath, what: string, wayOut = MAKE_IT_THERE): BatchpoolError {
  const { task, subject, culprit, isValue } = describe(path);
  const refusal = isValue ? `${task} cannot be sent` : `${task} cannot be sent to a worker`;
  return new BatchpoolError("NOT_SERIALIZABLE", `${refusal}: ${subject} ${what}. ${wayOut}`, {
    details: { path: culprit },
  });
}

/** The warning for a value that is sent although it may not behave as it does in the driver. */
export function mayDiffer(path: ValuePath, what: string, wayOut: string): Warning {
  const { task, subject, culprit } = describe(path);
  const message = `${task} may give another result on a worker than here: ${subject} ${what}. ${wayOut}`;
  return { topic: `${culprit} ${what}`, message };
}

function describe(path: ValuePath): { task: string; subject: string; culprit: string; isValue?: boolean } {
  const { taskName, expressions, isValue } = spellOut(path);
  const asFunction = taskName ? `The function \`${taskName}\`` : "The task's function";
  const task = isValue ? asCode(taskName) : asFunction;
  const culprit = expressions.pop();
  const through = expressions.length > 0 ? ` (through ${expressions.map(asCode).join(", ")})` : "";
  const subject = culprit === undefined ? "it" : `it uses ${asCode(culprit)}${through}, which`;
  return { task, subject, culprit: culprit ?? taskName, isValue };
}

/** The path as expressions, one for each variable on it, such as `send` and then `config.links[0]`. */
function spellOut(path: ValuePath): { taskName: string; expressions: string[]; isValue?: boolean } {
  const expressions: string[] = [];
  let accessors = "";
  let step = path;
  while (step.parent) {
    if (step.isVariable) {
      expressions.unshift(String(step.key) + accessors);
      accessors = "";
    } else {
      accessors = accessor(step.key) + accessors;
    }
    step = step.parent;
  }
  const taskName = String(step.key);
  if (accessors) expressions.unshift((taskName || "function") + accessors);
  return { taskName, expressions, isValue: step.isValue };
}

/** The step to a variable of the function at `parent`. */
export function variablePath(parent: ValuePath, name: string): ValuePath {
  return { parent, key: name, isVariable: true };
}

function accessor(key: PropertyKey): string {
  if (typeof key !== "string" || /^\d+$/.test(key)) return `[${String(key)}]`;
  return /^[\w$]+(\(\))?$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function asCode(expression: string): string {
  const shortened = expression.length > 200 ? `${expression.slice(0, 100)}…${expression.slice(-100)}` : expression;
  return `\`${shortened}\``;
}
