// What a step runs, and the keys by which the cache knows that. Values get their keys at the call, since the script may
// change them afterwards. A future gets its key once it has a result.
import { notifyOnce } from "../../common/notify.js";
import type { ModuleSnapshot } from "../../functions/module-snapshot.js";
import type { Payload } from "../../functions/payload.js";
import type { CommandOptions } from "../../protocol/command.js";
import type { TaskRecipe } from "../cache/records.js";
import { keyOfArgument, keyOfDecoded } from "../checkpoint/argument-key.js";
import { fingerprintOf, gapsOf } from "../checkpoint/fingerprint.js";
import { digest, itemKey } from "../checkpoint/item-key.js";
import { keyOfPayload } from "../checkpoint/kept-values.js";
import { captureClass, type ClassKeeper } from "../class-keeper.js";
import { FutureState, stateOfFuture } from "../future.js";
import { SharedValue } from "../shared-value.js";

export type PendingKey = string | FutureState | PendingKey[];

export interface PendingRecipe extends Omit<TaskRecipe, "args"> {
  args: PendingKey[];
}

const keysOfResults = new WeakMap<FutureState, string>();

/** All but the arguments. `cwd` is as the cache spells it. */
export function recipeOfFunction(
  payload: Payload,
  snapshot: ModuleSnapshot | undefined,
  settings: { cwd: string; keepClasses: boolean },
): Omit<TaskRecipe, "args"> {
  const gaps = gapsOf(snapshot);
  if (gaps !== undefined) {
    notifyOnce(`cache ${gaps}`, `The task cache will not notice changes to: ${gaps}. Add such modules to \`inputs\`.`);
  }
  const { code, captured, modules, imports } = fingerprintOf(payload, snapshot);
  return {
    code: itemKey([code, Object.entries(modules).sort(), imports]),
    captured,
    env: "",
    options: itemKey([settings.cwd, settings.keepClasses]),
  };
}

/** All but the line. `spell` gives a path that the options name as the cache spells it. `ranks` is from `keyOfRanks`. */
export function recipeOfCommand(
  options: CommandOptions,
  ranks: number[],
  spell: (path: string) => string,
): Omit<TaskRecipe, "args"> {
  const { env = {}, input, inputFile, encoding = "utf8", stripFinalNewline = true } = options;
  const outputs = [options.stdout, options.stderr].map((output = "pipe") =>
    typeof output === "string" ? output : [spell(output.file), output.append ?? false],
  );
  const stdin = inputFile === undefined ? input : [spell(inputFile)];
  return {
    code: "",
    captured: "",
    // A short value is its own key, and `env` is where secrets go.
    env: digest(itemKey(Object.entries(env).sort())),
    options: itemKey([spell("."), stdin, encoding, stripFinalNewline, outputs, ...ranks]),
  };
}

/** `nameAt` gives what errors call the argument at a position. */
export function keysOfArguments(
  args: readonly unknown[],
  nameAt: (position: number) => string,
  keeper: ClassKeeper | undefined,
): PendingKey[] {
  return args.map((argument, at) => {
    const keyOf = (value: unknown): PendingKey => stateOfFuture(value) ?? keyOfArgument(value, nameAt(at), keeper);
    return Array.isArray(argument) && argument.some(stateOfFuture) ? Array.from(argument, keyOf) : keyOf(argument);
  });
}

/** The futures among arguments, or among their elements. */
export function futuresAmong(args: readonly unknown[]): Promise<unknown>[] {
  return args.flat().filter((value): value is Promise<unknown> => stateOfFuture(value) !== undefined);
}

/** Each future among the arguments must have its result. */
export function completeRecipe(recipe: PendingRecipe): TaskRecipe {
  return { ...recipe, args: itemKey(recipe.args.map(completeKey)) };
}

/** A command's line as text. Futures that have no result yet are left out. */
export function lineOf(line: readonly unknown[]): string[] {
  const values = line.map((word) => (word instanceof SharedValue ? word.readBack("args") : word));
  return values.map((word) => stateOfFuture(word)?.readBack() ?? word).filter((word) => typeof word === "string");
}

function completeKey(key: PendingKey): unknown {
  if (Array.isArray(key)) return key.map(completeKey);
  return key instanceof FutureState ? keyOfResult(key) : key;
}

function keyOfResult(state: FutureState): string {
  let key = keysOfResults.get(state);
  if (key === undefined) {
    key = keyOfDecoded(state.readBack());
    if (state.resultClasses) key = itemKey([key, state.resultClasses.map((type) => keyOfPayload(captureClass(type)))]);
    keysOfResults.set(state, key);
  }
  return key;
}
