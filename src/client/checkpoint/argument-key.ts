// The key of a task's argument, which may be scattered or keep its classes.
import { invalidOption } from "../../common/errors.js";
import type { KeptContents } from "../../functions/payload.js";
import { checkValue, KeptValue, needsKeeping } from "../../values/codec.js";
import { isReference } from "../arguments.js";
import type { ClassKeeper } from "../class-keeper.js";
import { stateOfFuture } from "../future.js";
import { SharedValue } from "../shared-value.js";
import { itemKey } from "./item-key.js";
import { keyOfKept, keyOfPayload } from "./kept-values.js";
import { keyInVersion1 } from "./version-1/keys.js";

export function keyOfArgument(argument: unknown, path: string, keeper: ClassKeeper | undefined): string {
  if (keeper) return itemKey(withKeptStandIns(argument, path, keeper));
  checkValue(
    withStandIns(argument, path, () => undefined),
    path,
  );
  return itemKey(withStandIns(argument, path, standIn));
}

/** For a value as `decodeInline` gives it. */
export function keyOfDecoded(value: unknown): string {
  return value instanceof KeptValue ? keyOfPayload((value.contents as KeptContents).payload) : itemKey(value);
}

/** Also replaces what keeps its classes, which `itemKey` cannot read. */
function withKeptStandIns(argument: unknown, path: string, keeper: ClassKeeper): unknown {
  const replace = (value: unknown): unknown => {
    if (value instanceof SharedValue && value.classes) keeper.add(value.classes);
    if (isReference(value)) return withStandIns(value, path, standIn);
    return needsKeeping(value) ? [Symbol.for("kept"), keyOfKept(value, path, keeper)] : value;
  };
  return Array.isArray(argument) && argument.some(isReference) ? argument.map(replace) : replace(argument);
}

type StandInMaker = (shared: SharedValue, path: string) => unknown;

/** In a key, a scattered value is replaced by the key of what it holds. A future has no value yet, and is refused. */
export function withStandIns(argument: unknown, path: string, standInFor: StandInMaker): unknown {
  const replace = (value: unknown): unknown => {
    if (stateOfFuture(value)) throw invalidOption(path, "Future", "A checkpoint needs its value, so await it first.");
    return value instanceof SharedValue ? standInFor(value, path) : value;
  };
  const hasReferences = Array.isArray(argument) && argument.some((element) => replace(element) !== element);
  return hasReferences ? argument.map(replace) : replace(argument);
}

/** A symbol cannot be part of an item, so no other item is written like this. */
const standIn = remembering((value) => [Symbol.for("scattered"), keyOfDecoded(value)]);
export const standInOfVersion1 = remembering((value) => ({ scattered: keyInVersion1(value).key }));

function remembering(make: (value: unknown) => object): StandInMaker {
  const standIns = new WeakMap<SharedValue, object>();
  return (shared, path) => {
    if (!standIns.has(shared)) standIns.set(shared, make(shared.readBack(path)));
    return standIns.get(shared);
  };
}
