// Where a group of tasks meets the steps of a pipeline (pipeline/pipeline.ts).
import type { HeldFate } from "../protocol/messages.js";
import type { StepResult } from "../protocol/step.js";
import type { ValueWriter } from "../values/codec.js";
import type { Inline, Outcome, Value } from "../values/types.js";

/** A task that the scheduler holds until it is told one of the first two. Neither does anything once it is cancelled. */
export interface HeldTask {
  run(encodeOrder: (store: ValueWriter) => Value): void;
  /** The outcome comes back from the scheduler like any other. */
  settle(fate: HeldFate, encodeOutcome: (store: ValueWriter) => Outcome): void;
  /** Must be called before the task is cancelled. There is no answer if the client has closed, and so cannot tell. */
  askWhenStopped(listener: (answer: { mayHaveRun: boolean } | undefined) => void): void;
}

export type StepEnd = { kind: "ran" | "upToDate" | "wouldRun" } | { kind: "failed"; error: unknown };

/** Decides whether a held task runs, and sees its outcome first. */
export interface HeldStep {
  /** How messages name it. */
  readonly label: string;
  readonly isDry: boolean;
  readonly isFromCache: boolean;
  /** Resolves when the steps that need this one can go on. */
  readonly ended: Promise<StepEnd>;
  /** For a dry step that is up to date, whose future may have been rejected because the client has closed. */
  readonly storedResult?: { value: Inline };
  /** The scheduler has been sent the task. */
  attach(task: HeldTask): void;
  /** Gives the task's own result. With `hasEditedCode`, it may come from newer code than was submitted. */
  takeResult(result: StepResult, doubts: { hasEditedCode: boolean }): Promise<Inline>;
  /** Gives the error to pass on. */
  onFailed(error: unknown): unknown;
  /** The task is given up, or will never be sent. */
  stop(error: unknown): void;
}
