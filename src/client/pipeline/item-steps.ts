import { invalidOption } from "../../common/errors.js";
import type { HeldStep } from "../held-task.js";
import type { ParsedMapOptions, ParsedTaskOptions } from "../options.js";
import { cancelledError } from "../signal.js";
import type { Pipeline } from "./pipeline.js";
import { basicPlan, isRecorded, recipeOfCall, type FunctionCall } from "./planning.js";
import { futuresAmong, keysOfArguments, type PendingRecipe } from "./recipe.js";
import type { StepPlan } from "./step-plan.js";
import type { PipelineStep } from "./step.js";

/** The steps of one map or stream. */
export class ItemSteps {
  readonly #pipeline: Pipeline;
  readonly #call: FunctionCall;
  readonly #options: ParsedTaskOptions;
  readonly #sharedFutures: Promise<unknown>[];
  /** Without the item. Absent if no item can go into the cache. */
  readonly #recipe?: PendingRecipe;
  readonly #occurrences = new Map<string, number>();
  /** The steps whose tasks wait for a future before they are sent. The map's group looks after the others. */
  readonly #unsent = new Set<HeldStep[]>();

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

  /** `options` are the item's own, if it has any. */
  plan(item: unknown, index: number, options = this.#options): StepPlan {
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
    return plan;
  }

  /** Starts all or, if the outputs of one are refused, none. */
  start(plans: StepPlan[]): HeldStep[] {
    const steps: PipelineStep[] = [];
    try {
      for (const plan of plans) steps.push(this.#pipeline.add(plan));
    } catch (error) {
      for (const step of steps) step.onFailed(cancelledError());
      throw error;
    }
    this.#unsent.add(steps);
    return steps;
  }

  onSent(steps: HeldStep[]): void {
    this.#unsent.delete(steps);
  }

  stopUnsent(error: unknown): void {
    for (const step of [...this.#unsent].flat()) step.stop(error);
    this.#unsent.clear();
  }
}
