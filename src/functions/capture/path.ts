import { BatchpoolError } from "../../common/errors.js";

/** How a value was reached from the task's function, for error messages. */
export interface Path {
  parent?: Path;
  /** A variable's name, or a property's key. */
  key: PropertyKey;
  isVariable?: boolean;
}

export const MAKE_IT_THERE =
  "Create it inside the task, or export it from a module of its own, which each runner then loads for itself.";

export function cannotTravel(path: Path, what: string, wayOut = MAKE_IT_THERE): BatchpoolError {
  const chain: string[] = [];
  let text = "";
  let step = path;
  for (; step.parent; step = step.parent) {
    text = (step.isVariable ? String(step.key) : accessor(step.key)) + text;
    if (!step.isVariable) continue;
    chain.unshift(text);
    text = "";
  }
  const name = String(step.key);
  if (text) chain.unshift((name || "function") + text);
  const task = name ? `The function \`${name}\`` : "The task's function";
  const last = chain.pop();
  const through = chain.length > 0 ? ` (through ${chain.map((link) => `\`${shorten(link)}\``).join(", ")})` : "";
  const subject = last === undefined ? "it" : `it uses \`${shorten(last)}\`${through}, which`;
  return new BatchpoolError("NOT_SERIALIZABLE", `${task} cannot be sent to a worker: ${subject} ${what}. ${wayOut}`, {
    details: { path: last ?? name },
  });
}

function accessor(key: PropertyKey): string {
  if (typeof key !== "string" || /^\d+$/.test(key)) return `[${String(key)}]`;
  return /^[\w$]+(\(\))?$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function shorten(text: string): string {
  return text.length > 200 ? `${text.slice(0, 100)}…${text.slice(-100)}` : text;
}
