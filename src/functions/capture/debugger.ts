// What the engine shows only while its debugger is on: the list of scripts, and the inside of a call.
import type { Debugger } from "node:inspector";
import { clearTimeout, setTimeout } from "node:timers";
import { isDeepStrictEqual } from "node:util";
import { type AnyFunction, post, describedValues, whileListening } from "./inspector.js";
import { MOST_PARAMETERS, type Syntax } from "./syntax.js";

export interface Evaluation {
  value: unknown;
  threw: boolean;
}

/**
 * How to go on from a pause. `stepInto` runs to the start of the next call that the paused function makes. `abandon`
 * unwinds the stack without running a `catch` or a `finally`.
 */
type Continuation = "resume" | "stepInto" | "abandon";

const ENTRY_NAME = "batchpool entry";
/** How many lines a step passes through without a pause. It only saves time, so it need not be exact. */
const SKIPPED_LINES = 4;
const MOST_IDLE_MS = 200;

/** An argument that any parameter accepts. Taking it apart calls the trap, in which the debugger then pauses. */
const ANY_ARGUMENT: object = new Proxy({}, { get: () => ANY_ARGUMENT });
const ANY_ARGUMENTS = Array.from({ length: MOST_PARAMETERS }, () => ANY_ARGUMENT);

/** It is set while the debugger is on. */
let idleTimer: NodeJS.Timeout | undefined;

/** Runs `action` after the debugger has told `onScript` of every script that is alive. */
export function withAllScripts(
  onScript: (event: Debugger.ScriptParsedEventDataType) => void,
  action: () => void,
): void {
  // It does that only when it is turned on.
  turnOff();
  try {
    whileListening("Debugger.scriptParsed", onScript, turnOn);
    action();
  } finally {
    turnOff();
  }
}

/** Runs `action`, and calls `onPause` with the stack, innermost frame first, whenever it pauses. */
export function withPauses(onPause: (frames: Debugger.CallFrame[]) => Continuation, action: () => void): void {
  let failure: { error: unknown } | undefined;
  const listener = ({ callFrames }: Debugger.PausedEventDataType): void => {
    let continuation: Continuation = "resume";
    try {
      continuation = onPause(callFrames);
    } catch (error) {
      // Node would turn an error in this listener into a warning.
      failure = { error };
    }
    if (continuation === "stepInto") post("Debugger.stepInto", { skipList: [linesFrom(callFrames[0]!.location)] });
    else post("Debugger.resume", { terminateOnResume: continuation === "abandon" });
  };
  turnOn();
  post("Debugger.setSkipAllPauses", { skip: false });
  try {
    whileListening("Debugger.paused", listener, action);
  } finally {
    post("Debugger.setSkipAllPauses", { skip: true });
  }
  if (failure) throw failure.error;
}

/** A pause costs time for each frame of the stack, so a step does not pause again in the function where it starts. */
function linesFrom({ scriptId, lineNumber, columnNumber }: Debugger.Location): object {
  const start = { lineNumber, columnNumber };
  return { scriptId, start, end: { lineNumber: lineNumber + SKIPPED_LINES, columnNumber: 0 } };
}

/**
 * Turning the debugger on takes some 10 ms, so it stays on through a series of submissions. It goes off soon after the
 * last, because it slows the loading of code.
 */
function turnOn(): void {
  if (idleTimer) {
    idleTimer.refresh();
    return;
  }
  post("Debugger.enable");
  // Nobody would resume a pause at a `debugger` statement of the driver's own.
  post("Debugger.setSkipAllPauses", { skip: true });
  idleTimer = setTimeout(turnOff, MOST_IDLE_MS).unref();
}

function turnOff(): void {
  if (!idleTimer) return;
  clearTimeout(idleTimer);
  idleTimer = undefined;
  post("Debugger.disable");
}

export function evaluateInFrame({ callFrameId }: Debugger.CallFrame, expression: string): Evaluation {
  // The engine releases the group "backtrace" when it resumes.
  const parameters = { callFrameId, expression, silent: true, objectGroup: "backtrace" };
  const reply = post<Debugger.EvaluateOnCallFrameReturnType>("Debugger.evaluateOnCallFrame", parameters);
  if (reply.exceptionDetails) return { value: undefined, threw: true };
  return { value: describedValues([reply.result])[0], threw: false };
}

/**
 * Evaluates an expression as if it stood at the start of `fn`, which was written at `location`. Undefined if that
 * cannot be done. It is the one exact way to get an arrow function's `this`, or at a captured variable itself.
 *
 * The debugger steps into a call of the function, evaluates the expression, and abandons the call. None of the
 * function's code runs: a step ends before the first statement, and no default value is needed for any parameter.
 */
export function evaluateInside(
  fn: AnyFunction,
  { form, hasPassiveParameters }: Syntax,
  location: Debugger.Location,
  expression: string,
): Evaluation | undefined {
  if (!hasPassiveParameters) return undefined;
  // A step passes through native functions, and would end in a wrapper of our own.
  const call =
    form === "class"
      ? Reflect.construct.bind(undefined, fn, ANY_ARGUMENTS)
      : Reflect.apply.bind(undefined, fn, undefined, ANY_ARGUMENTS);
  /** The depth of the stack in `enter`. It is set only if the debugger pauses there, and else `fn` is not called. */
  let depth: number | undefined;
  const enter = (): void => {
    // eslint-disable-next-line no-debugger -- our own session hears it
    debugger;
    // Only a generator function returns here, because its body starts at `next`.
    if (depth !== undefined) (call() as Generator).next();
  };

  let evaluation: Evaluation | undefined;
  let failure: { error: unknown } | undefined;
  const onPause = (frames: Debugger.CallFrame[]): Continuation => {
    depth ??= frames.length;
    if (frames.length === depth) return "stepInto";
    const frame = frames.at(-depth - 1);
    try {
      if (frame && isDeepStrictEqual(frame.functionLocation, location)) evaluation = evaluateInFrame(frame, expression);
    } catch (error) {
      // The call must be abandoned whatever happens.
      failure = { error };
    }
    return "abandon";
  };
  withPauses(onPause, () => callAbandonably(enter));
  if (failure) throw failure.error;
  return evaluation;
}

/** Calls `action` through the inspector, which is where the unwinding of an abandoned call stops. */
function callAbandonably(action: () => void): void {
  Reflect.set(globalThis, ENTRY_NAME, action);
  try {
    post("Runtime.evaluate", { expression: `this["${ENTRY_NAME}"]()`, silent: true });
  } catch (error) {
    if (!(error instanceof Error && error.message.includes("Execution was terminated"))) throw error;
  } finally {
    Reflect.deleteProperty(globalThis, ENTRY_NAME);
  }
}
