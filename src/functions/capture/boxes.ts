import type { PackedValue } from "../payload.js";
import type { CapturedVariable, Closure, ClosureSite } from "./closure.js";
import { isMadeOncePerVariable, SharingProbe } from "./sharing.js";

/** A variable that functions assign to. On a runner it is an object, which all its users get. */
export interface BoxedVariable {
  packed: PackedValue;
  users: Closure[];
  /** The engine did not say whether the latest user really shares the variable with the others. */
  isUncertain: boolean;
}

/** The boxes of the variables that have one declaration and hold the same value. */
interface Candidates {
  all: BoxedVariable[];
  /** For each site whose closures cannot share a variable: the boxes that none of them has, and how many were seen. */
  open: Map<ClosureSite, { boxes: Set<BoxedVariable>; seen: number }>;
}

/** The boxes of one capture. */
export class Boxes {
  readonly probe = new SharingProbe();
  /** By the identity of the declaration, and then by the value. Variables that differ in either are not the same. */
  readonly #candidates = new Map<unknown, Map<unknown, Candidates>>();

  /** The box for a closure's variable. `addPart` is called if no closure that was met earlier shares it. */
  boxFor(variable: CapturedVariable, closure: Closure, addPart: () => PackedValue): BoxedVariable {
    const candidates = this.#candidatesFor(variable);
    const { declaration } = variable;
    const open = declaration.isTopLevel ? undefined : openBoxes(candidates, closure.site, variable);
    let box = this.#findShared(open?.boxes ?? candidates.all, closure, variable);
    if (!box) {
      box = { packed: addPart(), users: [], isUncertain: false };
      candidates.all.push(box);
      if (open) open.seen++;
    }
    open?.boxes.delete(box);
    box.users.push(closure);
    return box;
  }

  /** Where the engine does not say, it takes the first box that may be right, which pairs closures in their order. */
  #findShared(boxes: Iterable<BoxedVariable>, closure: Closure, variable: CapturedVariable): BoxedVariable | undefined {
    let undecided: BoxedVariable | undefined;
    for (const box of boxes) {
      const verdict = this.#sharesWithAny(box.users, closure, variable);
      if (verdict) return box;
      if (verdict === undefined) undecided ??= box;
      if (undecided && this.probe.isExhausted) break;
    }
    if (undecided) undecided.isUncertain = true;
    return undecided;
  }

  /** The users of a box have one variable, so the first answer holds for all. */
  #sharesWithAny(users: Closure[], closure: Closure, variable: CapturedVariable): boolean | undefined {
    for (const user of users) {
      const verdict = this.probe.shares(closure, user, variable);
      if (verdict !== undefined || this.probe.isExhausted) return verdict;
    }
    return undefined;
  }

  #candidatesFor({ declaration, value }: CapturedVariable): Candidates {
    const byValue = this.#candidates.get(declaration.identity) ?? new Map<unknown, Candidates>();
    this.#candidates.set(declaration.identity, byValue);
    const candidates: Candidates = byValue.get(value) ?? { all: [], open: new Map() };
    byValue.set(value, candidates);
    return candidates;
  }
}

/** The boxes that a closure of this site may still share. Undefined if that is all of them. */
function openBoxes(
  { all, open }: Candidates,
  site: ClosureSite,
  { declaration }: CapturedVariable,
): { boxes: Set<BoxedVariable>; seen: number } | undefined {
  if (!isMadeOncePerVariable(site, declaration)) return undefined;
  const ofSite = open.get(site) ?? { boxes: new Set<BoxedVariable>(), seen: 0 };
  open.set(site, ofSite);
  for (const box of all.slice(ofSite.seen)) ofSite.boxes.add(box);
  ofSite.seen = all.length;
  return ofSite;
}
