import { invalidOption } from "../../common/errors.js";
import { parseOptions } from "../../common/options.js";
import type { CommandOptions } from "../../protocol/command.js";
import type { StreamedCommand } from "../command-map.js";
import { TASK_OPTIONS, type ParsedTaskOptions } from "../options.js";
import type { ItemPlanner, StepStarter } from "./item-steps.js";
import type { Pipeline } from "./pipeline.js";
import { planCommand } from "./planning.js";
import type { StepPlan } from "./step-plan.js";
import type { PipelineStep } from "./step.js";
import { TakenOutputs } from "./taken-outputs.js";

const FILE_OPTIONS = { inputs: TASK_OPTIONS.inputs, outputs: TASK_OPTIONS.outputs };

/** Plans the steps of a stream of commands. A command whose files are refused fails by itself, and spares the others. */
export class CommandPlanner implements ItemPlanner {
  readonly #pipeline: Pipeline;
  readonly #commandOptions: CommandOptions;
  readonly #options: ParsedTaskOptions;
  readonly #occurrences = new Map<string, number>();
  /**
   * The outputs of all commands so far. The pipeline knows only those of unfinished steps, so whether it noticed that
   * one command overwrites the output of another would depend on how far apart the two are.
   */
  readonly #outputs = new TakenOutputs();

  constructor(
    pipeline: Pipeline,
    commandOptions: CommandOptions,
    { dryRun, ranks, nodes }: Pick<ParsedTaskOptions, "dryRun" | "ranks" | "nodes">,
  ) {
    this.#pipeline = pipeline;
    this.#commandOptions = commandOptions;
    this.#options = { cache: true, dryRun, ranks, nodes };
  }

  plan(command: unknown): StepStarter {
    return () => this.start(command as StreamedCommand);
  }

  start({ line, inputs, outputs, replicate }: StreamedCommand): PipelineStep {
    try {
      const plan = this.#planOf(line, parseOptions(FILE_OPTIONS, { inputs, outputs }));
      plan.replicate = replicate;
      this.#takeOutputs(plan.outputs);
      return this.#pipeline.add(plan);
    } catch (error) {
      // The line is left out, since the fault may lie in one of its words.
      return this.#pipeline.addRefused(this.#planOf([], {}), error as Error);
    }
  }

  #planOf(line: string[], files: Pick<ParsedTaskOptions, "inputs" | "outputs">): StepPlan {
    const plan = planCommand(this.#pipeline, { line, options: this.#commandOptions }, { ...this.#options, ...files });
    plan.occurrences = this.#occurrences;
    return plan;
  }

  #takeOutputs(outputs: string[]): void {
    const taken = outputs.find((path) => this.#outputs.overlaps(path));
    if (taken !== undefined) {
      const fix = "An earlier item has its output there too. Give each item outputs of its own.";
      throw invalidOption("outputs", this.#pipeline.paths.shown(taken), fix);
    }
    for (const path of outputs) this.#outputs.add(path);
  }
}
