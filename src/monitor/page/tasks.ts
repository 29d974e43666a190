// Where the time goes: tasks by name, those that run now, and the slowest.
import { formatCount, formatSeconds, formatShare } from "../../common/figures.js";
import { formatDuration, formatSize } from "../../common/units.js";
import type { NameRow, Snapshot, TaskRow } from "../snapshot.js";
import type { Choices } from "./choices.js";
import { h, type Child } from "./dom.js";
import { NO_VALUE, pagedTable } from "./lists.js";
import { heading, itemOf, meter, placeOf } from "./parts.js";

const PAGE_SIZES = { names: 15, tasks: 8 };

export function namesSection({ byName }: Snapshot, choices: Choices): Child[] {
  const allMs = byName.reduce((sum, { busyMs }) => sum + busyMs, 0);
  const shareOf = ({ busyMs }: NameRow): Child[] => [meter(busyMs / allMs), formatShare(busyMs / allMs || 0)];
  const table = pagedTable(
    {
      id: "names",
      items: byName,
      pageSize: PAGE_SIZES.names,
      keyOf: ({ code, name }) => JSON.stringify([code, name]),
      textsOf: ({ name, code, examples = [] }) => [name, code, ...examples],
      whenEmpty: "No task has ended.",
      columns: [
        { title: "Name", kind: "text", cell: labelOf },
        { title: "Tasks", kind: "number", cell: ({ tasks }) => formatCount(tasks) },
        { title: "Failed", kind: "number", cell: ({ failed }) => (failed > 0 ? formatCount(failed) : NO_VALUE) },
        { title: "Time", kind: "number", cell: ({ busyMs }) => lengthOf(busyMs) },
        { title: "Share", cell: shareOf },
        {
          title: "Mean",
          kind: "number",
          cell: ({ busyMs, tasks }) => lengthOf(tasks > 0 ? busyMs / tasks : undefined),
        },
        { title: "Longest", kind: "number", cell: ({ longestMs }) => lengthOf(longestMs) },
        { title: "Peak memory", kind: "number", cell: peakOf },
      ],
    },
    choices,
  );
  return [heading("Time by name", "of tasks that have ended"), ...table];
}

export function runningSection({ running, totals, isClosed }: Snapshot, choices: Choices): Child[] {
  if (isClosed && running.length === 0) return [];
  const count = totals.running + totals.cutOff;
  const whenEmpty = count > 0 ? "None has been running for long." : "No task is running.";
  return [
    heading(
      isClosed ? "Running at the end" : "Running now",
      running.length > 0 && count > running.length && `the longest ${running.length} of ${formatCount(count)}`,
    ),
    ...taskTable("running", running, whenEmpty, choices),
  ];
}

export function slowestSection({ slowest }: Snapshot, choices: Choices): Child[] {
  return [heading("Slowest tasks"), ...taskTable("slowest", slowest, "No task has taken 100 ms or more.", choices)];
}

function taskTable(id: "running" | "slowest", items: TaskRow[], whenEmpty: string, choices: Choices): Child[] {
  const format = id === "running" ? formatSeconds : formatDuration;
  const memory = { title: "Peak memory", kind: "number", cell: peakOf } as const;
  return pagedTable<TaskRow>(
    {
      id,
      items,
      pageSize: PAGE_SIZES.tasks,
      keyOf: (task) => String(task.id),
      textsOf: (task) => [task.name, itemOf(task), placeOf(task), task.state],
      whenEmpty,
      columns: [
        { title: "Name", kind: "text", cell: nameWithState },
        { title: "Item", kind: "text", cell: (task) => itemOf(task) || NO_VALUE },
        { title: "Where", kind: "text", cell: placeOf },
        { title: "Time", kind: "number", cell: ({ durationMs }) => format(durationMs) },
        ...(id === "slowest" ? [memory] : []),
      ],
    },
    choices,
  );
}

function nameWithState({ name, state, attempt }: TaskRow): Child[] {
  return [
    name,
    state === "failed" && h("span.bad", {}, " failed"),
    attempt > 1 && h("span.note", {}, ` attempt ${attempt}`),
  ];
}

function labelOf({ name, code, examples }: NameRow): Child[] {
  const notes = [name !== code && code, examples && `${examples.join(", ")}, …`].filter(Boolean);
  return [name, notes.length > 0 && h("span.note", {}, ` ${notes.join(": ")}`)];
}

function lengthOf(ms: number | undefined): string {
  if (ms === undefined) return NO_VALUE;
  return ms < 1 ? "<1ms" : formatDuration(ms);
}

function peakOf({ peakBytes }: { peakBytes?: number }): string {
  return peakBytes ? formatSize(peakBytes) : NO_VALUE;
}
