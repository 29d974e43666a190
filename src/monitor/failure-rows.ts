// The part of a snapshot about what went wrong.
import type { TaskAttempt } from "../protocol/task-history.js";
import type { FailureExample, FailureGroup } from "./fold/failures.js";
import type { RecordedError } from "./record/format.js";
import { stateInRun, type RunState } from "./record/run-record.js";
import type { AttemptRow, FailureGroupRow, FailureRow } from "./snapshot.js";

interface FailureContext {
  startedAt: number;
  state: RunState;
  locate: (error: RecordedError) => RecordedError;
}

export function failureGroupRow({ number, kind, tasks, names, isMixed }: FailureGroup): FailureGroupRow {
  return { number, kind, tasks, names: [...names], isMixed };
}

/** Newest first. */
export function failureRowsOf(groups: FailureGroup[], context: FailureContext): FailureRow[] {
  return groups
    .flatMap(({ number, examples }) => Array.from(examples.values(), (example) => failureRow(example, number, context)))
    .sort((a, b) => b.number - a.number);
}

function failureRow(example: FailureExample, group: number, context: FailureContext): FailureRow {
  const { number, at, task, attempt } = example;
  const { id, parent, name, index, item, state, attempts } = task;
  const error = context.locate(example.error);
  return {
    number,
    group,
    id,
    parent,
    at: at - context.startedAt,
    name,
    index,
    item,
    state: state === "running" || state === "waiting" ? stateInRun(task, context.state) : state,
    host: attempt?.host,
    jobId: attempt?.jobId,
    ...inWords(error),
    causes: causesOf(error).map(inWords),
    attempts: attempts.map(attemptRow),
  };
}

function causesOf({ errors = [], cause }: RecordedError): RecordedError[] {
  return cause ? [...errors, cause, ...causesOf(cause)] : errors;
}

function inWords({ name, message, stack }: RecordedError): Pick<RecordedError, "message" | "stack"> {
  return { message: name === undefined ? message : `${name}: ${message}`, stack };
}

function attemptRow({
  number,
  host,
  jobId,
  startedAt,
  endedAt,
  isEstimated,
  peakBytes,
  end,
  cause,
}: TaskAttempt): AttemptRow {
  const durationMs = endedAt === undefined || isEstimated ? undefined : endedAt - startedAt;
  return { number, host, jobId, durationMs, peakBytes, end, cause };
}
