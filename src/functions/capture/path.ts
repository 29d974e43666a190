import { BatchpoolError } from "../../common/errors.js";

/** How a value was reached from the task's function, for error messages. */
export interface ValuePath {
  /** Absent for the task's function, whose `key` is its name. */
  parent?: ValuePath;
  /** A variable's name, or a property's key. */
  key: PropertyKey;
  isVariable?: boolean;
}

const MAKE_IT_THERE =
  "Create it inside the task, or export it from a module of its own, which each runner then loads for itself.";

/** The error for a value that cannot be sent. `what` follows "it" or "which", as in "is a Proxy". */
export function cannotTravel(path: ValuePath, what: string, wayOut = MAKE_IT_THERE): BatchpoolError {
  const { taskName, expressions } = spellOut(path);
  const task = taskName ? `The function \`${taskName}\`` : "The task's function";
  const culprit = expressions.pop();
  const through = expressions.length > 0 ? ` (through ${expressions.map(asCode).join(", ")})` : "";
  const subject = culprit === undefined ? "it" : `it uses ${asCode(culprit)}${through}, which`;
  return new BatchpoolError("NOT_SERIALIZABLE", `${task} cannot be sent to a worker: ${subject} ${what}. ${wayOut}`, {
    details: { path: culprit ?? taskName },
  });
}

/** The path as expressions, one for each variable on it, such as `send` and then `config.links[0]`. */
function spellOut(path: ValuePath): { taskName: string; expressions: string[] } {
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
  return { taskName, expressions };
}

function accessor(key: PropertyKey): string {
  if (typeof key !== "string" || /^\d+$/.test(key)) return `[${String(key)}]`;
  return /^[\w$]+(\(\))?$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function asCode(expression: string): string {
  const shortened = expression.length > 200 ? `${expression.slice(0, 100)}…${expression.slice(-100)}` : expression;
  return `\`${shortened}\``;
}
