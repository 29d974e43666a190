import { groupBy } from "../../common/group.js";
import type { RecordedTask } from "../../monitor/record/format.js";

interface ListedTask {
  task: RecordedTask;
  /** How many of its ancestors are listed above it. */
  depth: number;
}

/** Puts tasks in the order of submission, but each child under its parent, if that is among them. */
export function inTreeOrder(tasks: RecordedTask[]): ListedTask[] {
  const ids = new Set(tasks.map(({ id }) => id));
  const newestFirst = tasks.toSorted((a, b) => b.id - a.id);
  const byParent = groupBy(newestFirst, ({ parent }) => (parent !== undefined && ids.has(parent) ? parent : undefined));
  const listed: ListedTask[] = [];
  // A stack and not recursion, since tasks may nest to any depth.
  const stack = (byParent.get(undefined) ?? []).map((task) => ({ task, depth: 0 }));
  for (let next = stack.pop(); next !== undefined; next = stack.pop()) {
    listed.push(next);
    for (const child of byParent.get(next.task.id) ?? []) stack.push({ task: child, depth: next.depth + 1 });
  }
  return listed;
}
