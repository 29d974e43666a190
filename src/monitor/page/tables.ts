import { countOf, formatCount, formatSeconds, formatShare } from "../../common/figures.js";
import { formatSize } from "../../common/units.js";
import { countByState } from "../../common/job-labels.js";
import type { FailureRow, JobRow, Snapshot, WorkerRow } from "../snapshot.js";
import { h, type Child } from "./dom.js";
import { badge, formatClock, heading, meter, pagedTable, unfoldButton, type BadgeTone, type Choices } from "./parts.js";

const NEARLY_FULL = 0.9;
const NONE = "–";
const STATE_LABELS: Record<string, string | undefined> = {
  drained: "left",
  walltime: "left at walltime",
  signal: "stopped",
};

const cell = (...children: Child[]): Child => h("td", {}, ...children);
const number = (text: string): Child => h("td.number", {}, text);
/** Text of any length, cut to fit. */
const name = (text = NONE): Child => h("td.name", { title: text }, text);

function matches({ filter }: Choices, ...texts: (string | undefined)[]): boolean {
  return texts.some((text) => text?.toLowerCase().includes(filter.trim().toLowerCase()));
}

export function chosenWorkers({ workers }: Snapshot, choices: Choices): WorkerRow[] {
  return workers.filter(({ host, jobId, state }) => matches(choices, host, jobId, STATE_LABELS[state] ?? state));
}

export function workersSection(snapshot: Snapshot, choices: Choices): Child[] {
  const items = chosenWorkers(snapshot, choices).sort(
    (a, b) => (b.leftAt ?? Number.MAX_VALUE) - (a.leftAt ?? Number.MAX_VALUE),
  );
  const columns = ["Host", "Job", "State", "Running#", "Tasks#", "CPU", "Memory", "Peak#", "Time left#"];
  const rowsOf = (worker: WorkerRow): Child[] => [workerRow(worker, snapshot.now)];
  return [
    heading("Workers"),
    ...pagedTable({ name: "workers", columns, items, rowsOf, whenEmpty: "No workers." }, choices),
  ];
}

function workerRow(worker: WorkerRow, now: number): Child {
  const { host, jobId, state, running, processes, tasks, cores, cpuCores, rssBytes, peakBytes, memoryBytes } = worker;
  const { leftAt, endsAt } = worker;
  const timeLeft = endsAt === undefined ? "no limit" : formatSeconds(endsAt - now);
  const gauge = (used: number | undefined, all: number, text: (used: number) => string, canRunOut = false): Child =>
    used === undefined ? cell(NONE) : cell(meter(used / all, canRunOut && used / all > NEARLY_FULL), text(used));
  return h(
    "tr",
    {},
    name(host),
    name(jobId),
    cell(badge(STATE_LABELS[state] ?? state, workerTone(worker))),
    number(leftAt === undefined ? `${running} of ${processes}` : NONE),
    number(formatCount(tasks)),
    gauge(cpuCores, cores, (used) => `${formatShare(used / cores)} of ${countOf(cores, "core")}`),
    gauge(rssBytes, memoryBytes, (used) => `${formatSize(used)} of ${formatSize(memoryBytes)}`, true),
    number(peakBytes === undefined ? NONE : formatSize(peakBytes)),
    number(leftAt === undefined ? timeLeft : NONE),
  );
}

function workerTone({ state, leftAt }: WorkerRow): BadgeTone {
  if (state === "lost") return "bad";
  if (state === "running") return "good";
  return leftAt === undefined ? "waiting" : "quiet";
}

/** Jobs that have not ended come first, then troubled ones. */
function jobRank({ endedAt, isTroubled }: JobRow): number {
  if (endedAt === undefined) return 0;
  return isTroubled ? 1 : 2;
}

function jobTone({ isTroubled, startedAt, endedAt }: JobRow): BadgeTone {
  if (isTroubled) return "bad";
  if (endedAt !== undefined) return "quiet";
  return startedAt === undefined ? "waiting" : "good";
}

export function jobsSection(snapshot: Snapshot, choices: Choices): Child[] {
  const items = snapshot.jobs
    .filter(({ id, pool, state, reason }) => matches(choices, id, pool, state, reason))
    .sort((a, b) => jobRank(a) - jobRank(b) || (b.endedAt ?? 0) - (a.endedAt ?? 0));
  const columns = ["Job", "Pool", "State", "Reason", "Expected start", "Queued#", "Ran#", "Log#"];
  const rowsOf = (job: JobRow): Child[] => jobRows(job, snapshot, choices, columns.length);
  return [
    heading("Jobs", countByState(snapshot.jobs).slice(0, 6).join(" · ")),
    ...pagedTable({ name: "jobs", columns, items, rowsOf, whenEmpty: "No jobs." }, choices),
  ];
}

function jobRows(job: JobRow, { startedAt: origin, now }: Snapshot, choices: Choices, colspan: number): Child[] {
  const { id, pool, state, reason, logPath, submittedAt, expectedStartAt, startedAt, endedAt } = job;
  const row = h(
    "tr",
    {},
    name(id),
    name(pool),
    cell(badge(state, jobTone(job))),
    name(reason),
    cell(expectedStartAt === undefined ? NONE : formatClock(origin + expectedStartAt)),
    number(formatSeconds((startedAt ?? endedAt ?? now) - submittedAt)),
    number(startedAt === undefined ? NONE : formatSeconds((endedAt ?? now) - startedAt)),
    h("td.number", {}, unfoldButton(`job:${id}`, "Log", choices)),
  );
  const tail = choices.logs.get(id) ?? "…";
  return [row, choices.open.has(`job:${id}`) && unfolded(colspan, h("div.note", {}, logPath), h("pre", {}, tail))];
}

export function failuresSection({ failures, samples, startedAt }: Snapshot, choices: Choices): Child[] {
  const columns = ["Time", "Function", "Host", "Error", "Details#"];
  const rowsOf = ({ number, at, name: task, host, message, stack }: FailureRow): Child[] => [
    h(
      "tr",
      {},
      cell(formatClock(startedAt + at)),
      name(task),
      name(host),
      h("td.message.bad", {}, message),
      h("td.number", {}, unfoldButton(`failure:${number}`, "Stack", choices)),
    ),
    choices.open.has(`failure:${number}`) && unfolded(columns.length, h("pre", {}, stack ?? message)),
  ];
  const { failed } = samples.at(-1)!;
  return [
    heading("Recent failures", failed > failures.length && `${failures.length} of ${formatCount(failed)}`),
    ...pagedTable({ name: "failures", columns, items: failures, rowsOf, whenEmpty: "No task has failed." }, choices),
  ];
}

function unfolded(colspan: number, ...children: Child[]): Child {
  return h("tr.unfolded", {}, h("td", { colspan }, ...children));
}
