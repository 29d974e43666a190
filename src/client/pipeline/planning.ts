// Makes the plans of steps from the calls of `exec` and `submit`.
import { invalidOption } from "../../common/errors.js";
import { absolutePath, coveringPath } from "../../common/paths.js";
import { joinShell } from "../../common/shell.js";
import type { ModuleSnapshot } from "../../functions/module-snapshot.js";
import type { Payload } from "../../functions/payload.js";
import type { CommandOptions } from "../../protocol/command.js";
import type { ClassKeeper } from "../class-keeper.js";
import { keyOfRanks, type ParsedTaskOptions } from "../options.js";
import type { Pipeline } from "./pipeline.js";
import { futuresAmong, keysOfArguments, recipeOfCommand, recipeOfFunction, type PendingRecipe } from "./recipe.js";
import { filesOf } from "./step-files.js";
import type { StepPlan } from "./step-plan.js";

const MAX_LABEL_WORDS = 20;
const MAX_LABEL_CHARACTERS = 200;

/** A function with the arguments that all its steps have. */
export interface FunctionCall {
  name: string;
  payload: Payload;
  snapshot: ModuleSnapshot | undefined;
  args: readonly unknown[];
  keeper: ClassKeeper | undefined;
}

export interface CommandCall {
  /** The program and its arguments. */
  line: readonly unknown[];
  options: CommandOptions;
}

export function planCommand(pipeline: Pipeline, command: CommandCall, options: ParsedTaskOptions): StepPlan {
  const { line } = command;
  const cwd = absolutePath(command.options.cwd ?? ".", pipeline.cwd);
  const words = line.slice(0, MAX_LABEL_WORDS).map((word) => (typeof word === "object" ? "..." : `${word as string}`));
  const { inputFile } = command.options;
  const inputs = inputFile === undefined ? options.inputs : [...(options.inputs ?? []), inputFile];
  const plan = basicPlan(
    pipeline,
    options.name ?? joinShell(words),
    { ...options, inputs, outputs: outputsOf(command, options, cwd) },
    cwd,
  );
  refuseLogAsOutputFile(plan, command.options);
  plan.command = command;
  plan.argumentFutures.push(futuresAmong(line));
  if (isRecorded(options)) {
    const recipe = recipeOfCommand(command.options, keyOfRanks(options), (path) =>
      pipeline.paths.stored(absolutePath(path, cwd)),
    );
    plan.recipe = { ...recipe, args: keysOfArguments(line, (at) => `args[${at - 1}]`, undefined) };
  }
  return plan;
}

/** A command that may be skipped must have left its stdout's file too. A device, such as /dev/null, holds nothing. */
function outputsOf(
  { options: { stdout } }: CommandCall,
  { outputs = [], cache }: ParsedTaskOptions,
  cwd: string,
): string[] {
  if (typeof stdout !== "object" || stdout.append || !(cache || outputs.length > 0)) return outputs;
  const file = absolutePath(stdout.file, cwd);
  const declared = new Set(outputs.map((path) => absolutePath(path, cwd)));
  return file.startsWith("/dev/") || coveringPath(file, declared) ? outputs : [...outputs, file];
}

/** The two would be written from different places, over each other. */
function refuseLogAsOutputFile({ log, cwd }: StepPlan, { stdout, stderr }: CommandOptions): void {
  if (![stdout, stderr].some((output) => typeof output === "object" && absolutePath(output.file, cwd) === log)) return;
  throw invalidOption("log", log, "`stdout` or `stderr` names that file too. Leave that out: the log gets both.");
}

export function planCall(pipeline: Pipeline, call: FunctionCall, options: ParsedTaskOptions): StepPlan {
  const plan = basicPlan(pipeline, options.name ?? call.name, options, pipeline.cwd);
  plan.keeper = call.keeper;
  plan.argumentFutures.push(futuresAmong(call.args));
  if (isRecorded(options)) plan.recipe = recipeOfCall(pipeline, call);
  return plan;
}

/** With `cache: false` and no outputs, a step only replaces a record that it has already. */
export function isRecorded({ cache, outputs = [] }: ParsedTaskOptions): boolean {
  return cache !== undefined || outputs.length > 0;
}

export function recipeOfCall(
  { paths, cwd }: Pipeline,
  { payload, snapshot, args, keeper }: FunctionCall,
): PendingRecipe {
  const recipe = recipeOfFunction(payload, snapshot, { cwd: paths.stored(cwd), keepClasses: keeper !== undefined });
  return { ...recipe, args: keysOfArguments(args, (at) => `args[${at}]`, keeper) };
}

export function basicPlan(pipeline: Pipeline, name: string, options: ParsedTaskOptions, cwd: string): StepPlan {
  const shortName = name.length > MAX_LABEL_CHARACTERS ? `${name.slice(0, MAX_LABEL_CHARACTERS)}...` : name;
  const { inputs, outputs, log } = filesOf(options, cwd, [pipeline.cwd, pipeline.directory]);
  return {
    cwd,
    inputs,
    outputs,
    log,
    label: `\`${shortName.replaceAll(/\p{Cc}/gu, " ")}\``,
    after: options.after ?? [],
    argumentFutures: [],
    isForced: options.cache === false,
    isDry: options.dryRun ?? false,
  };
}
