// Both are taken now, because a task may install fake timers.

export const nextTurn: (callback: () => void) => void = setImmediate;

/**
 * What Node does between two callbacks: runs microtasks and ticks, and reports unhandled rejections. It is deprecated,
 * and has no successor but a turn of the event loop, which doubles the cost of a quick task. On a Node without it,
 * tasks still run, but a rejection that one leaves behind surfaces only after its batch.
 */
export const runQueuedWork = withoutWarning((process as { _tickCallback?: () => void })._tickCallback ?? (() => {}));

/** Under `--pending-deprecation` it comes in a wrapper, whose warning `--throw-deprecation` makes every task's crash. */
function withoutWarning(callback: () => void): () => void {
  const wrapped = Object.getPrototypeOf(callback) as () => void;
  return wrapped === Function.prototype ? callback : wrapped;
}
