// How `batchpool tasks` shows a task.
import { formatDuration, formatSize } from "../../common/units.js";
import { ATTEMPT_ENDS } from "../../monitor/attempt-ends.js";
import type { RecordedError, RecordedTask } from "../../monitor/record/format.js";
import { STATE_WORDS } from "../../monitor/state-words.js";
import type { TaskAttempt } from "../../protocol/task-history.js";
import { formatTable, oneLine } from "../table.js";
import { inTreeOrder } from "./task-tree.js";

const MAX_CHARACTERS = { name: 40, item: 60, hosts: 80, error: 100, heading: 300 };
const MAX_INDENTS = 12;

/** One line. The fields without `history` are of the last attempt, as in `future.info()`. */
export function taskAsJson(task: RecordedTask): string {
  const { id, parent, name, index, item, state, attempts, error, isDependent } = task;
  const last = attempts.at(-1);
  return JSON.stringify({
    id,
    parent: parent ?? null,
    name,
    index: index ?? null,
    item,
    state,
    attempts: last?.number ?? 0,
    host: last?.host ?? null,
    otherHosts: last?.otherHosts,
    jobId: last?.jobId ?? null,
    startedAt: last?.startedAt,
    endedAt: last?.endedAt,
    peakMemoryBytes: last?.peakBytes,
    error: error ?? null,
    isDependent,
    history: attempts.map(
      ({ number, host, otherHosts, jobId, startedAt, endedAt, waitedMs, peakBytes, end, cause }) => {
        return {
          attempt: number,
          host,
          otherHosts,
          jobId,
          startedAt,
          endedAt,
          waitedMs,
          peakMemoryBytes: peakBytes,
          end,
          cause,
        };
      },
    ),
  });
}

export function taskTable(tasks: RecordedTask[]): string {
  const rows = inTreeOrder(tasks).map(({ task, depth }) => {
    const { id, name, index = "-", item, state, attempts, error } = task;
    const last = attempts.at(-1);
    return [
      id,
      branchOf(task, depth) + oneLine(name, MAX_CHARACTERS.name),
      index,
      oneLine(item, MAX_CHARACTERS.item),
      STATE_WORDS[state],
      last?.number ?? 0,
      last ? oneLine(hostsOf(last), MAX_CHARACTERS.hosts) : "-",
      last?.jobId ?? "-",
      last && state === "running" ? timeOf({ ...last, endedAt: Date.now() }) : timeOf(last),
      last?.peakBytes ? formatSize(last.peakBytes) : "-",
      oneLine(error?.message.trimStart().split("\n", 1)[0] ?? "", MAX_CHARACTERS.error),
    ];
  });
  const header = ["ID", "NAME", "INDEX", "ITEM", "STATE", "ATTEMPTS", "HOST", "JOB", "TIME", "MEMORY", "ERROR"];
  return formatTable([header, ...rows]);
}

/** What comes before a child's name. One whose parent is not listed above it names that parent. */
function branchOf({ parent }: RecordedTask, depth: number): string {
  if (parent === undefined) return "";
  if (depth === 0 || depth > MAX_INDENTS) return `${"  ".repeat(Math.min(depth, MAX_INDENTS))}${parent} └ `;
  return `${"  ".repeat(depth - 1)}└ `;
}

export function describeFailedTask(task: RecordedTask): string {
  const { id, parent, name, index, item, attempts, error, isDependent } = task;
  const identity = parent === undefined ? `ID ${id}` : `ID ${id}, a child of ${parent}`;
  const heading = `${name}${index === undefined ? "" : `, item ${index}`}${item && `: ${item}`}`;
  const lines = attempts.map(describeAttempt);
  if (isDependent) lines.push("It never ran, because a task that it needs has failed.");
  if (error) lines.push(describeError(error));
  return `${oneLine(heading, MAX_CHARACTERS.heading)}  (${identity})\n${indent(plainLines(lines.join("\n")))}`;
}

function describeAttempt(attempt: TaskAttempt, at: number, all: TaskAttempt[]): string {
  const { number, jobId, peakBytes, end, cause } = attempt;
  const facts = [hostsOf(attempt), jobId && `job ${jobId}`, timeOf(attempt), peakBytes && formatSize(peakBytes)].filter(
    Boolean,
  );
  // The last attempt's cause follows in full.
  const why = cause && at < all.length - 1 ? `. ${cause}` : "";
  return `Attempt ${number} (${facts.join(", ")}) ${end ? ATTEMPT_ENDS[end] : "is running"}${why}`;
}

function describeError({ name, message, code, stack, cause, errors = [] }: RecordedError): string {
  const title = [name === "BatchpoolError" ? code : name, message].filter(Boolean).join(": ");
  // A stack has the message as it was when the error was made.
  const lines = stack?.includes(message) ? [stack] : [title, stack].filter(Boolean);
  for (const inner of errors) lines.push(indent(describeError(inner)));
  if (cause) lines.push(`Caused by ${describeError(cause)}`);
  return lines.join("\n");
}

function hostsOf({ host, otherHosts = [] }: TaskAttempt): string {
  return [host, ...otherHosts].join("+");
}

function timeOf(attempt: TaskAttempt | undefined): string {
  if (attempt?.endedAt === undefined) return "-";
  return `${attempt.isEstimated ? "~" : ""}${formatDuration(attempt.endedAt - attempt.startedAt)}`;
}

/** A progress bar's carriage returns would write over what is shown, and other control characters act on the terminal. */
function plainLines(text: string): string {
  return text.replaceAll(/\r\n?/g, "\n").replaceAll(/(?![\n\t])\p{Control}/gu, " ");
}

function indent(text: string): string {
  return text.replaceAll(/^/gm, "  ");
}
