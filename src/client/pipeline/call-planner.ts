import { invalidOption } from "../../common/errors.js";
import type { ParsedMapOptions, ParsedTaskOptions } from "../options.js";
import type { ItemPlanner, StepStarter } from "./item-steps.js";
import type { Pipeline } from "./pipeline.js";
import { basicPlan, isRecorded, recipeOfCall, type FunctionCall } from "./planning.js";
import { futuresAmong, keysOfArguments, type PendingRecipe } from "./recipe.js";

/** Plans the steps of a map or stream of a function. */
export class CallPlanner implements ItemPlanner {
  readonly #pipeline: Pipeline;
  readonly #call: FunctionCall;
  readonly #options: ParsedTaskOptions;
  readonly #sharedFutures: Promise<unknown>[];
  /** Without the item. Absent if no item can go into the cache. */
  readonly #recipe?: PendingRecipe;
  readonly #occurrences = new Map<string, number>();

  constructor(pipeline: Pipeline, call: FunctionCall, options: ParsedMapOptions) {
    const isSet = (name: "inputs" | "outputs"): boolean =>
      Boolean(options[name]?.length) || options.perItem.some(([option]) => option === name);
    const mayBeRecorded = options.cache === true || isSet("outputs");
    if (options.checkpoint && (mayBeRecorded || isSet("inputs"))) {
      const fix = "A checkpoint does not look at files. Leave it out: with `outputs` or `cache`, a rerun resumes too.";
      throw invalidOption("checkpoint", options.checkpoint.path, fix);
    }
    this.#pipeline = pipeline;
    this.#call = call;
    this.#options = options;
    this.#sharedFutures = futuresAmong(call.args);
    if (mayBeRecorded || options.cache === false) this.#recipe = recipeOfCall(pipeline, call);
  }

  plan(item: unknown, index: number, options = this.#options): StepStarter {
    const { name, keeper } = this.#call;
    const plan = basicPlan(this.#pipeline, options.name ?? name, options, this.#pipeline.cwd);
    plan.label += ` (item ${index})`;
    plan.keeper = keeper;
    plan.argumentFutures.push(this.#sharedFutures, futuresAmong([item]));
    if (this.#recipe && isRecorded(options)) {
      const own = keysOfArguments([item], () => `items[${index}]`, keeper);
      plan.recipe = { ...this.#recipe, args: [...own, ...this.#recipe.args] };
      plan.occurrences = this.#occurrences;
    }
    return () => this.#pipeline.add(plan);
  }
}
