// What failed, and why: each error once, with the first tasks that had it.
import { countOf, formatCount } from "../../common/figures.js";
import { groupBy } from "../../common/group.js";
import { formatDuration, formatSize } from "../../common/units.js";
import { ATTEMPT_ENDS } from "../attempt-ends.js";
import type { AttemptRow, FailureGroupRow, FailureKind, FailureRow, Snapshot } from "../snapshot.js";
import { matchesFilter, unfoldButton, type Choices } from "./choices.js";
import { h, type Child } from "./dom.js";
import { pagedList } from "./lists.js";
import { badge, formatClock, heading, itemOf, placeOf, textBox, type BadgeTone } from "./parts.js";

const PAGE_SIZE = 10;
/** How many of a group's tasks are shown until it is unfolded. */
const TASKS_SHOWN = 3;

const KINDS: Record<FailureKind, { label: string; tone: BadgeTone; note?: string }> = {
  failed: { label: "failed", tone: "bad" },
  dependent: { label: "dependent", tone: "quiet", note: "Never ran, because a task that it needs failed." },
  retried: { label: "retried", tone: "waiting", note: "An attempt went wrong, but the task has not failed." },
};

const STATES_AFTER_RETRY: Record<string, string | undefined> = {
  done: "then succeeded",
  waiting: "waits to run again",
  running: "runs again",
  cancelled: "then cancelled",
  cutOff: "then cut off",
};

type Group = FailureGroupRow & { rows: FailureRow[] };

export function failuresSection({ failureGroups, failures, startedAt }: Snapshot, choices: Choices): Child[] {
  const rowsByGroup = groupBy(failures.toReversed(), ({ group }) => group);
  const list = {
    id: "failures",
    items: failureGroups.map((group): Group => ({ ...group, rows: rowsByGroup.get(group.number) ?? [] })),
    pageSize: PAGE_SIZE,
    keyOf: ({ number }: Group) => String(number),
    textsOf: ({ kind, names, rows }: Group) => [KINDS[kind].label, ...names, ...rows.flatMap(textsOf)],
    whenEmpty: "No task has failed.",
  };
  const counts = Array.from(
    groupBy(failureGroups, ({ kind }) => kind),
    ([kind, groups]) => {
      return `${formatCount(groups.reduce((sum, { tasks }) => sum + tasks, 0))} ${KINDS[kind].label}`;
    },
  );
  const show = (groups: Group[]): Child =>
    h("ul.groups", {}, ...groups.map((group) => groupItem(group, startedAt, choices)));
  return [heading("Failures", counts.join(" · ")), ...pagedList(list, choices, show)];
}

function textsOf(row: FailureRow): string[] {
  return [row.name, itemOf(row), placeOf(row), row.message, ...row.causes.map(({ message }) => message)];
}

function groupItem(group: Group, origin: number, choices: Choices): Child {
  const { number, kind, tasks, isMixed } = group;
  const { label, tone, note } = KINDS[kind];
  const matching = group.rows.filter((row) => matchesFilter(choices, ...textsOf(row)));
  const rows = matching.length > 0 ? matching : group.rows;
  const key = `group:${number}`;
  const shown = choices.open.has(key) ? rows : rows.slice(0, TASKS_SHOWN);
  const first = isMixed ? undefined : rows[0];
  const message = first?.message ?? (isMixed ? "Other errors, of too many kinds to list" : group.names.join(", "));
  const notes = [note, tasks > group.rows.length && `The first ${group.rows.length} are kept here.`].filter(Boolean);
  return h(
    "li",
    { "data-key": number },
    h("div.error", {}, badge(`${formatCount(tasks)} ${label}`, tone), h("div", {}, ...headlineOf(message))),
    ...(first?.causes ?? []).map((cause) => h("p.message.cause", {}, `Caused by ${cause.message}`)),
    h("ul", {}, ...shown.map((row) => taskItem(row, origin, choices))),
    h(
      "p.note.more",
      { "data-key": "more" },
      rows.length > TASKS_SHOWN && unfoldButton(key, `Show ${countOf(rows.length, "task")}`, message, choices),
      notes.length > 0 && h("span", {}, notes.join(" ")),
      tasks > group.rows.length &&
        kind !== "retried" &&
        h("span", {}, h("code", {}, "batchpool tasks --failed"), " lists all."),
    ),
  );
}

/** A failed command's message ends with its stderr, whose last line usually says most. */
function headlineOf(message: string): Child[] {
  const [first, ...more] = message.trim().split("\n");
  return [h("p.message", {}, first), more.length > 0 && h("p.message", {}, more.at(-1))];
}

function taskItem(row: FailureRow, origin: number, choices: Choices): Child {
  const { id, name, state, at, attempts } = row;
  const key = `task:${id}`;
  const outcome = STATES_AFTER_RETRY[state] ?? (attempts.length > 1 && `${attempts.at(-1)!.number} attempts`);
  const facts = [placeOf(row), formatClock(origin + at), outcome].filter(Boolean).join(" · ");
  return h(
    "li",
    { "data-key": key },
    h(
      "div.task",
      {},
      h("span.name", {}, name),
      h("span.item", {}, itemOf(row)),
      h("span.note", {}, facts),
      unfoldButton(key, "Details", `${name} ${itemOf(row)}`, choices),
    ),
    choices.open.has(key) && h("div.details", { "data-key": "details" }, ...detailsOf(row, choices.texts.get(key))),
  );
}

function detailsOf(row: FailureRow, output = "…"): Child[] {
  const errors = [row, ...row.causes].map(({ message, stack }) => stack ?? message);
  const parent = row.parent !== undefined && h("p.note", {}, `It is a child of the task with the ID ${row.parent}.`);
  if (row.attempts.length === 0) return [parent, ...textBox("Error", errors.join("\nCaused by "))];
  return [
    parent,
    ...textBox("Error", errors.join("\nCaused by ")),
    ...textBox("The end of its output", output || "(Nothing is recorded.)"),
    ...row.attempts.map((attempt) => h("p.note", {}, describeAttempt(attempt))),
  ];
}

function describeAttempt(attempt: AttemptRow): string {
  const { number, durationMs, peakBytes, end, cause } = attempt;
  const start = `Attempt ${number} on ${placeOf(attempt)}`;
  if (end === undefined) return `${start} has not ended.`;
  const after = durationMs === undefined ? "" : ` after ${formatDuration(durationMs)}`;
  const memory = peakBytes === undefined ? "" : `, with a peak of ${formatSize(peakBytes)}`;
  return `${start} ${ATTEMPT_ENDS[end]}${after}${memory}. ${cause ?? ""}`;
}
