// Cancellation through the `signal` option.
import { BatchpoolError } from "../common/errors.js";

type AbortListener = (reason: unknown) => void;

const listenersBySignal = new WeakMap<AbortSignal, Set<AbortListener>>();
const sourcesByCombinedSignal = new WeakMap<AbortSignal, AbortSignal[]>();

export function cancelledError(reason?: unknown): BatchpoolError {
  return new BatchpoolError("CANCELLED", "The task was cancelled.", { cause: reason });
}

/** Calls `listener` when `signal` aborts. Gives the function that unsubscribes. */
export function subscribeToAbort(signal: AbortSignal, listener: AbortListener): () => void {
  const listeners = listenersOf(signal);
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** All tasks share one event listener on a signal, because Node warns of a leak when a signal has more than ten. */
function listenersOf(signal: AbortSignal): Set<AbortListener> {
  const known = listenersBySignal.get(signal);
  if (known) return known;
  const listeners = new Set<AbortListener>();
  listenersBySignal.set(signal, listeners);
  signal.addEventListener("abort", () => listeners.forEach((listener) => listener(signal.reason)), { once: true });
  return listeners;
}

/**
 * Like `AbortSignal.any`, but keeps `signals` alive. Node holds them weakly, so an `AbortSignal.timeout` among them
 * could be collected before it fires.
 */
export function combineSignals(...signals: AbortSignal[]): AbortSignal {
  const combined = AbortSignal.any(signals);
  sourcesByCombinedSignal.set(combined, signals);
  return combined;
}
