export interface StateSnapshot {
  /** Whether the functions are still as they were. */
  holds(): boolean;
}

/** Records the properties of these functions and of their prototypes. */
export function snapshotOf(functions: object[]): StateSnapshot {
  const prototypes = functions.flatMap(
    (fn) => (Object.getOwnPropertyDescriptor(fn, "prototype")?.value as object) ?? [],
  );
  const owners = [...functions, ...prototypes];
  const before = stateOf(owners);
  return {
    holds() {
      const now = stateOf(owners);
      return now.length === before.length && now.every((value, index) => Object.is(value, before[index]));
    },
  };
}

function stateOf(owners: object[]): unknown[] {
  const state: unknown[] = [];
  for (const owner of owners) {
    state.push(Object.getPrototypeOf(owner), Object.isExtensible(owner));
    for (const key of Reflect.ownKeys(owner)) {
      // A sloppy function has these two, and the engine searches the stack to read them.
      if (key === "caller" || key === "arguments") continue;
      const { value, get, set } = Object.getOwnPropertyDescriptor(owner, key) as Record<string, unknown>;
      state.push(key, value, get, set);
    }
  }
  return state;
}
