// At the end of a job, the batch system sends SIGTERM to all its processes, and so to the programs of a task too. What the
// task gives after that may be cut short, and must never be reported. What the runner does depends on its state:
//
//   running a task with no `grace`     It dies at once. It has no listener, which a task that never waits would outlast.
//   running a task with a `grace`      The task's outcome is held back until the worker aborts the task, and is then
//                                      dropped. If the worker says nothing, the signal was for the runner alone: it dies.
//   idle, with something to tear down  It does that, and ends.
import { nextTurn } from "../common/timer.js";

/** How long a task with a `grace` waits to hear from the worker that the whole job is ending. */
const EXPLANATION_MS = 1000;

// Read at start-up, because a task may install fake timers.
const [startTimer, stopTimer] = [setTimeout, clearTimeout];

let listener: (() => void) | undefined;
let hasCome = false;
let unexplained: { explained: Promise<void>; onExplained: () => void } | undefined;

/** Without a listener, the runner dies of the signal. */
export function listenForSigterm(next: (() => void) | undefined): void {
  if (next === listener) return;
  if (next !== undefined) process.on("SIGTERM", next);
  if (listener !== undefined) process.off("SIGTERM", listener);
  listener = next;
}

/** For the listener of a task with a `grace`. */
export function onSigtermDuringGrace({ isAborted }: { isAborted: boolean }): void {
  hasCome = true;
  if (isAborted || unexplained !== undefined) return;
  const timer = startTimer(onNoExplanation, EXPLANATION_MS);
  let resolveExplained: () => void;
  const explained = new Promise<void>((resolve) => {
    resolveExplained = resolve;
  });
  const onExplained = (): void => {
    stopTimer(timer);
    resolveExplained();
  };
  unexplained = { explained, onExplained };
}

/** Whether a task with a `grace` has had the signal, as far as its listener has been able to run. */
export function hasSigtermCome(): boolean {
  return hasCome;
}

/** Resolves once any signal that has come so far has been heard, and the worker has explained it. */
export async function whenSigtermIsSettled(): Promise<void> {
  // The event loop looks for signals once in each turn, and may have done so already in this one.
  await new Promise<void>((resolve) => nextTurn(() => nextTurn(resolve)));
  await unexplained?.explained;
}

/** The worker has aborted the task. */
export function onSigtermExplained(): void {
  unexplained?.onExplained();
  unexplained = undefined;
}

export function dieOfSigterm(): void {
  process.removeAllListeners("SIGTERM");
  process.kill(process.pid, "SIGTERM");
}

/** A task that listens for the signal itself decides what follows, as it would without a `grace`. */
function onNoExplanation(): void {
  if (process.listenerCount("SIGTERM") === 1) return dieOfSigterm();
  hasCome = false;
  onSigtermExplained();
}
