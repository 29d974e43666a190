const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** `setImmediate` as it was at start-up, because a task may install fake timers. */
export const nextTurn: (callback: () => void) => void = setImmediate;

/**
 * Calls `callback` after `ms`, and returns a function that cancels the call. It exists because `setTimeout` fires at
 * once when it is asked to wait more than 24 days.
 */
export function after(ms: number, callback: () => void): () => void {
  let timer: NodeJS.Timeout;
  const wait = (leftMs: number): void => {
    if (leftMs > LONGEST_TIMEOUT_MS) timer = setTimeout(wait, LONGEST_TIMEOUT_MS, leftMs - LONGEST_TIMEOUT_MS);
    else timer = setTimeout(callback, leftMs);
  };
  wait(ms);
  return () => clearTimeout(timer);
}

/** Waits for `work`, but no longer than `ms`, and tells whether it has settled. Its outcome stays the caller's to await. */
export function settlesWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const stopTimer = after(ms, () => resolve(false));
    const onSettled = (): void => {
      stopTimer();
      resolve(true);
    };
    work.then(onSettled, onSettled);
  });
}
