// At the end of a job, the batch system sends SIGTERM to all its processes. A runner dies of it, unless its task has a
// `grace` or it has something to tear down.

/** How long a task with a `grace` waits to hear from the worker that the whole job is ending. */
const EXPLANATION_MS = 1000;

// Read at start-up, because a task may install fake timers.
const [startTimer, stopTimer] = [setTimeout, clearTimeout];

export type SigtermResponse = "die" | "waitForWorker" | "carryOn";

let listener: (() => void) | undefined;
let unexplained: { explained: Promise<void>; onExplained: () => void } | undefined;

/** Only the first call has an effect. */
export function catchSigterm(respond: () => SigtermResponse): void {
  if (listener !== undefined) return;
  listener = () => {
    const response = respond();
    if (response === "die") die();
    else if (response === "waitForWorker") waitForExplanation();
  };
  process.on("SIGTERM", listener);
}

/** The same signal may have cut short a program of the task, so the task's outcome waits for this. */
export function whenSigtermIsExplained(): Promise<void> | undefined {
  return unexplained?.explained;
}

/** The worker has aborted the task. */
export function onSigtermExplained(): void {
  unexplained?.onExplained();
  unexplained = undefined;
}

function waitForExplanation(): void {
  if (unexplained !== undefined) return;
  const timer = startTimer(die, EXPLANATION_MS);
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

/** A task that listens for the signal itself decides what follows, as it would without our listener. */
function die(): void {
  if (process.listenerCount("SIGTERM") > 1) return onSigtermExplained();
  process.removeAllListeners("SIGTERM");
  process.kill(process.pid, "SIGTERM");
}
