import type { HeldStep } from "../held-task.js";
import type { ParsedTaskOptions } from "../options.js";
import { cancelledError } from "../signal.js";

/** Adds a step to the pipeline. Throws if its outputs are refused. */
export type StepStarter = () => HeldStep;

/** Knows what the items of one map run. */
export interface ItemPlanner {
  /** `options` are the item's own, if it has any. They may change after the call. */
  plan(item: unknown, index: number, options?: ParsedTaskOptions): StepStarter;
}

/** The steps of one map or stream. */
export class ItemSteps {
  readonly planner: ItemPlanner;
  /** The steps whose tasks wait for a future before they are sent. The map's group looks after the others. */
  readonly #unsent = new Set<HeldStep[]>();

  constructor(planner: ItemPlanner) {
    this.planner = planner;
  }

  /** Starts all or, if the outputs of one are refused, none. */
  start(starters: StepStarter[]): HeldStep[] {
    const steps: HeldStep[] = [];
    try {
      for (const start of starters) steps.push(start());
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
