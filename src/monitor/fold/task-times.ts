// Where the time goes. Spans have every task, but know it only by its code. Tasks that are recorded by themselves have
// their own names too. So a code's spans give its totals, and the tasks with names of their own are taken out of those.
import type { TaskAttempt } from "../../protocol/task-history.js";
import type { RecordedSpan, RecordedTask } from "../record/format.js";
import type { NameRow, TaskRow } from "../snapshot.js";
import { workingMsOf } from "../working-time.js";

export const MAX_CODES = 200;
/** A code with more names than this has a row for each first word of them, or if those are too many too, one row. */
export const NAMES_PER_CODE = 12;
export const SLOWEST_KEPT = 50;
const EXAMPLES = 3;
const OTHER_CODES = "(other functions and programs)";

type Figures = Pick<NameRow, "tasks" | "failed" | "busyMs" | "longestMs" | "peakBytes">;

export class TaskTimes {
  /** The slowest first. */
  readonly slowest: TaskRow[] = [];
  readonly #codes = new Map<string, CodeTimes>();

  onSpan(span: RecordedSpan): void {
    const { name, tasks, failures, peakBytes } = span;
    const busyMs = workingMsOf(span);
    // A failed attempt may be tried again, so failed tasks are counted from their own lines.
    addFigures(this.#timesOf(name).total, { tasks: tasks - failures, failed: 0, busyMs, peakBytes });
  }

  /** `ended` are the attempts that no earlier line of the task had. */
  onTask(task: RecordedTask, ended: readonly TaskAttempt[]): void {
    const failed = task.state === "failed" ? 1 : 0;
    const figures: Figures = { tasks: task.state === "done" ? 1 : failed, failed, busyMs: 0 };
    for (const attempt of ended) {
      const durationMs = workingMsOf({ busyMs: attempt.endedAt! - attempt.startedAt, waitedMs: attempt.waitedMs });
      const longestMs = attempt.isEstimated ? undefined : durationMs;
      addFigures(figures, { tasks: 0, failed: 0, busyMs: durationMs, longestMs, peakBytes: attempt.peakBytes });
    }
    if (figures.tasks === 0 && ended.length === 0) return;
    this.#timesOf(task.code).addTask(task.name, figures);
    const last = task.attempts.at(-1);
    if (figures.tasks > 0 && last?.endedAt !== undefined && !last.isEstimated) this.#rank(task, last, last.endedAt);
  }

  rows(): NameRow[] {
    return [...this.#codes.values()].flatMap((times) => times.rows()).sort((a, b) => b.busyMs - a.busyMs);
  }

  #timesOf(wanted: string): CodeTimes {
    const code = this.#codes.has(wanted) || this.#codes.size < MAX_CODES ? wanted : OTHER_CODES;
    const times = this.#codes.get(code) ?? new CodeTimes(code);
    this.#codes.set(code, times);
    return times;
  }

  #rank(task: RecordedTask, attempt: TaskAttempt, endedAt: number): void {
    if (endedAt - attempt.startedAt <= (this.slowest[SLOWEST_KEPT - 1]?.durationMs ?? 0)) return;
    this.slowest.push(taskRowOf(task, attempt, endedAt));
    this.slowest.sort((a, b) => b.durationMs - a.durationMs);
    this.slowest.splice(SLOWEST_KEPT);
  }
}

export function taskRowOf(task: RecordedTask, attempt: TaskAttempt, until: number): TaskRow {
  const { id, name, index, item, state } = task;
  const { number, host, jobId, startedAt, peakBytes } = attempt;
  return { id, name, index, item, state, attempt: number, host, jobId, durationMs: until - startedAt, peakBytes };
}

class CodeTimes {
  readonly total = noFigures();
  readonly #code: string;
  /** Of the tasks that are recorded by themselves, and have no name but the code. */
  readonly #unnamed = noFigures();
  /** Ways to group the others, the finest first. One that gets too many rows is dropped, and the last never does. */
  #groupings: NameGrouping[];

  constructor(code: string) {
    this.#code = code;
    const labellers = [(name: string): string => name, firstWordOf, (): string => code];
    this.#groupings = labellers.map((labelOf) => ({ labelOf, rows: new Map() }));
  }

  addTask(name: string, figures: Figures): void {
    const code = this.#code;
    addFigures(this.total, { ...figures, tasks: figures.failed, busyMs: 0 });
    if (name === code) return addFigures(this.#unnamed, figures);
    for (const { labelOf, rows } of this.#groupings) {
      const label = labelOf(name);
      const row = rows.get(label) ?? { name: label, code, examples: [], ...noFigures() };
      rows.set(label, row);
      addFigures(row, figures);
      if (row.examples.length < EXAMPLES && !row.examples.includes(name)) row.examples.push(name);
    }
    this.#groupings = this.#groupings.filter(({ rows }) => rows.size <= NAMES_PER_CODE);
  }

  rows(): NameRow[] {
    const code = this.#code;
    const named = [...this.#groupings[0]!.rows.values()];
    if (named[0] === undefined || named[0].name === code) {
      return [{ name: code, code, examples: named[0]?.examples, ...this.total }];
    }
    const rest = { ...this.total, longestMs: this.#unnamed.longestMs };
    for (const { tasks, failed, busyMs } of named) {
      rest.tasks -= tasks;
      rest.failed -= failed;
      rest.busyMs = Math.max(0, rest.busyMs - busyMs);
    }
    // The code's peak may be that of a named task.
    if (named.some(({ peakBytes }) => peakBytes === rest.peakBytes)) rest.peakBytes = this.#unnamed.peakBytes;
    const rows = named.map(({ examples, ...row }) =>
      examples.length === 1 ? { ...row, name: examples[0]! } : { ...row, examples },
    );
    return rest.tasks > 0 ? [...rows, { name: code, code, ...rest }] : rows;
  }
}

interface NameGrouping {
  labelOf: (name: string) => string;
  rows: Map<string, NameRow & { examples: string[] }>;
}

/** Such as "align…" for "align s01". */
function firstWordOf(name: string): string {
  return `${/^\p{L}*/u.exec(name)![0]}…`;
}

function noFigures(): Figures {
  return { tasks: 0, failed: 0, busyMs: 0 };
}

function addFigures(sum: Figures, more: Figures): void {
  sum.tasks += more.tasks;
  sum.failed += more.failed;
  sum.busyMs += more.busyMs;
  if (more.longestMs !== undefined) sum.longestMs = Math.max(sum.longestMs ?? 0, more.longestMs);
  if (more.peakBytes !== undefined) sum.peakBytes = Math.max(sum.peakBytes ?? 0, more.peakBytes);
}
