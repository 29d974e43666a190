import * as v from "valibot";
import { BatchpoolError, invalidOption, show } from "../common/errors.js";
import type { OwnSettings } from "../protocol/messages.js";
import type { TaskTraits } from "./group.js";
import { withItem } from "./item-errors.js";
import { TASK_OPTION_TABLE, taskSettingsOf } from "./options.js";
import type { ItemOptionFunction, ParsedMapOptions, ParsedTaskOptions, PerItemName } from "./options.js";

/** Computes, item by item, those options of a map that are functions. */
export class ItemOptions {
  readonly #defaults: ParsedMapOptions;
  /** The options of the latest item. Neighbours mostly have equal values, which are then checked only once. */
  readonly #latest: ParsedTaskOptions;
  /** What each function gave for the latest item, before it was parsed. */
  readonly #latestGiven: Partial<Record<PerItemName, unknown>> = {};
  /** Absent for as long as all items have had the group's settings. */
  #latestSettings?: OwnSettings;

  constructor(options: ParsedMapOptions) {
    this.#defaults = options;
    this.#latest = { ...options };
  }

  /** The options of the item that `traitsOf` was last given. They change with the next call. */
  get latest(): ParsedTaskOptions {
    return this.#latest;
  }

  /** Neighbours with equal settings get the same `settings` object. Throws if a function does, or gives a bad value. */
  traitsOf(item: unknown, index: number): TaskTraits {
    let hasNewSettings = false;
    for (const [name, compute] of this.#defaults.perItem) {
      const given = callForItem(compute, item, index);
      // A function may give the same array again, with other paths in it.
      if (given === this.#latestGiven[name] && typeof given !== "object") continue;
      const value = given === undefined ? this.#defaults[name] : parseForItem(name, given, item, index);
      this.#latestGiven[name] = given;
      (this.#latest as Record<string, unknown>)[name] = value;
      if (TASK_OPTION_TABLE[name].toSettings) hasNewSettings = true;
    }
    if (hasNewSettings) {
      const { need, timeoutMs, durationMs } = taskSettingsOf(this.#latest);
      this.#latestSettings = { need, timeoutMs, durationMs };
    }
    const { name, priority } = this.#latest;
    return { name: name === this.#defaults.name ? undefined : name, priority, settings: this.#latestSettings };
  }
}

function callForItem(compute: ItemOptionFunction, item: unknown, index: number): unknown {
  try {
    return compute(item, index);
  } catch (error) {
    throw withItem(error, index, undefined);
  }
}

function parseForItem(name: PerItemName, given: unknown, item: unknown, index: number): unknown {
  try {
    const result = v.safeParse(TASK_OPTION_TABLE[name].schema, given, { abortEarly: true });
    if (result.success) return result.output;
    throw invalidOption(name, given, result.issues[0].message);
  } catch (error) {
    // The schemas of sizes and durations throw their errors themselves.
    if (!(error instanceof BatchpoolError)) throw error;
    const message = `${error.message} The option's function gave it for item ${index}: ${show(item)}.`;
    throw new BatchpoolError(error.code, message, { details: { option: name, value: given, itemIndex: index } });
  }
}
