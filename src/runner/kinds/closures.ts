// The tasks of `submit` whose functions share their code and differ in the variables that they captured. The group
// holds the code as a template. The variables' bindings are the group's one argument, or else each item's first.
import { classesOf, restoreTemplate, type RestoredFunction } from "../../functions/restore/restore.js";
import type { ClosureTemplate } from "../../functions/template.js";
import type { GroupDefinition } from "../../protocol/messages.js";
import { isSameValue, isStored, type Value } from "../../values/types.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";
import { callerFor } from "../caller.js";

export async function loadClosures(
  group: GroupDefinition,
  decoder: ArgumentDecoder,
  cache: ClosureCache,
): Promise<TaskCall> {
  const template = decoder.decode(group.fn) as ClosureTemplate;
  const bind = await restoreTemplate(template);
  const callWith = await callerFor(group, decoder);

  function closureFor(bindings: Value): RestoredFunction {
    const build = (): RestoredFunction => bind(decoder.decode(bindings));
    // A closure with state is built for each task, so that no task sees what an earlier one changed.
    return template.hasState || isStored(bindings) ? build() : cache.reuse(group, bindings, build);
  }

  return (item) => {
    const [bindings, ...args] = group.args.concat(item);
    const closure = closureFor(bindings as Value);
    const call = (decoded: unknown): unknown => closure(...(decoded as unknown[]));
    return callWith(args, call, () => classesOf(closure));
  };
}

interface CachedClosure {
  /** The group that used it last. */
  group: number;
  template: Value;
  bindings: Value;
  closure: RestoredFunction;
}

/**
 * The latest closure of each function, among those that hold no state. Tasks that reuse it meet the same classes and
 * symbols even if they come in different groups, and so find again what they have cached in the process.
 */
export class ClosureCache {
  readonly #byKey = new Map<string, CachedClosure>();

  reuse({ group, key, fn }: GroupDefinition, bindings: Value, build: () => RestoredFunction): RestoredFunction {
    const cached = this.#byKey.get(key);
    if (cached !== undefined && isSameValue(cached.bindings, bindings) && isSameValue(cached.template, fn)) {
      cached.group = group;
      // An identical template is quicker to compare next time than an equal one.
      cached.template = fn;
      return cached.closure;
    }
    const closure = build();
    this.#byKey.set(key, { group, template: fn, bindings, closure });
    return closure;
  }

  /** A closure is dropped with the group that used it last. */
  forget({ group, key }: GroupDefinition): void {
    if (this.#byKey.get(key)?.group === group) this.#byKey.delete(key);
  }
}
