import type { RestoredFunction } from "../functions/restore/restore.js";
import type { GroupDefinition } from "../protocol/messages.js";
import { isSameValue, type Value } from "../values/types.js";

/**
 * Each function's latest closure that holds no state. Calls of it then meet the same classes and symbols, in whichever
 * group they come, and so find again what they have cached in the process.
 */
export class Closures {
  private readonly latest = new Map<string, { group: number; fn: Value; contents: Value; task: RestoredFunction }>();

  reuse({ group, key, fn }: GroupDefinition, contents: Value, build: () => RestoredFunction): RestoredFunction {
    const last = this.latest.get(key);
    const isSame = last !== undefined && isSameValue(last.contents, contents) && isSameValue(last.fn, fn);
    const task = isSame ? last.task : build();
    if (!isSame || last.group !== group) this.latest.set(key, { group, fn, contents, task });
    return task;
  }

  /** A closure goes with the group that used it last. */
  forget({ group, key }: GroupDefinition): void {
    if (this.latest.get(key)?.group === group) this.latest.delete(key);
  }
}
