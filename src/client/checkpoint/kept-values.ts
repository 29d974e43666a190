// What a checkpoint does about values that keep their classes. A class's number holds for one run only, so a key has the
// class's fingerprint in its place, and a saved result finds its classes by their names.
import { takeModuleSnapshot } from "../../functions/capture/take-snapshot.js";
import type { KeptContents, Part, Payload } from "../../functions/payload.js";
import { KeptValue } from "../../values/codec.js";
import { captureClass, namedClasses, type ClassKeeper } from "../class-keeper.js";
import { fingerprintOf } from "./fingerprint.js";
import { itemKey } from "./item-key.js";

const keysOfClasses = new WeakMap<ClassKeeper, Map<object, string>>();

/** Covers the code of the value's classes, and their modules. */
export function keyOfKept(value: object | symbol, path: string, keeper: ClassKeeper): string {
  const known = keysOfClasses.get(keeper) ?? new Map<object, string>();
  keysOfClasses.set(keeper, known);
  const payload = keeper.captureItem(value, path);
  const classKeys = namedClasses(payload, keeper.classes).map((type) => {
    const key = known.get(type) ?? keyOfPayload(captureClass(type));
    known.set(type, key);
    return key;
  });
  return itemKey([keyOfPayload(payload), classKeys]);
}

export function keyOfPayload(payload: Payload): string {
  const { code, captured, modules, imports } = fingerprintOf(payload, takeModuleSnapshot(payload)?.ofFunction);
  return itemKey([code, captured, Object.entries(modules).sort(), imports]);
}

/**
 * A result of an earlier run, with this run's numbers for its classes. Undefined if it cannot be told which they are:
 * a name fits none of the map's classes or several, or the result names modules by paths from before a move.
 */
export function renumbered({ contents }: KeptValue, keeper: ClassKeeper): KeptValue | undefined {
  const { payload, directory } = contents as KeptContents;
  if (payload.loading && directory !== process.cwd()) return undefined;
  const identities = [];
  for (const { part } of payload.identities ?? []) {
    const [match, another] = [...keeper.classes].filter(([, value]) => hasNameOf(payload.parts[part]!, value));
    if (match === undefined || another !== undefined) return undefined;
    identities.push({ part, identity: match[0] });
  }
  return new KeptValue<KeptContents>({ payload: { ...payload, identities } });
}

function hasNameOf(part: Part, value: unknown): boolean {
  if (part.kind === "symbol") return typeof value === "symbol" && value.description === part.description;
  return part.kind === "known" && typeof value === "function" && value.name === part.name;
}
