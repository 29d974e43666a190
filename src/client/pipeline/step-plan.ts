import type { CommandOptions } from "../../protocol/command.js";
import type { ClassKeeper } from "../class-keeper.js";
import type { PendingRecipe } from "./recipe.js";
import type { StepFiles } from "./step-files.js";

/** All that is known of a step when it is submitted. */
export interface StepPlan extends StepFiles {
  /** How messages name it. */
  label: string;
  after: readonly PromiseLike<unknown>[];
  /** The futures among its own arguments, and among those that it shares with the other items of its map. */
  argumentFutures: Promise<unknown>[][];
  /** Absent if the step stays out of the cache. */
  recipe?: PendingRecipe;
  /** Equal items of one map may be meant as replicates, so each has a result of its own. This counts them. */
  occurrences?: Map<string, number>;
  /** How many equal items came before this one, if some of those are not in the map and so cannot be counted. */
  replicate?: number;
  command?: { line: readonly unknown[]; options: CommandOptions };
  keeper?: ClassKeeper;
  /** `cache: false`. */
  isForced: boolean;
  isDry: boolean;
  /** Tells the step's owner that another step will report its failure. */
  onDependedOn?(): void;
}
