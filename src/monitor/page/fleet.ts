// The tables of workers and jobs.
import { countOf, formatCount, formatSeconds, formatShare } from "../../common/figures.js";
import { countByState } from "../../common/job-labels.js";
import { formatSize } from "../../common/units.js";
import type { JobRow, Snapshot, WorkerRow } from "../snapshot.js";
import { unfoldButton, type Choices } from "./choices.js";
import { h, type Child } from "./dom.js";
import { NO_VALUE, pagedTable } from "./lists.js";
import { badge, formatClock, heading, meter, textBox, type BadgeTone } from "./parts.js";

const PAGE_SIZE = 20;
const NEARLY_FULL = 0.9;
const STATE_LABELS: Record<string, string | undefined> = {
  drained: "left",
  walltime: "left at walltime",
  signal: "stopped",
};

/** What the filter knows a worker by. */
export function textsOfWorker(worker: WorkerRow): (string | undefined)[] {
  return [worker.host, `job ${worker.jobId ?? ""}`, stateOf(worker)];
}

export function workersSection({ workers, startedAt, now, isClient }: Snapshot, choices: Choices): Child[] {
  // Lost workers come first, then the connected ones, and then the last to leave.
  const items = workers.toSorted(
    (a, b) =>
      Number(b.state === "lost") - Number(a.state === "lost") ||
      (b.leftAt ?? Number.MAX_VALUE) - (a.leftAt ?? Number.MAX_VALUE),
  );
  const timeLeft = ({ leftAt, endsAt }: WorkerRow): string => {
    if (leftAt !== undefined) return NO_VALUE;
    return endsAt === undefined ? "no limit" : formatSeconds(endsAt - now);
  };
  const table = pagedTable(
    {
      id: "workers",
      items,
      pageSize: PAGE_SIZE,
      keyOf: ({ id }) => id,
      textsOf: (worker) => [...textsOfWorker(worker), worker.explanation],
      whenEmpty: "No workers.",
      columns: [
        { title: "Host", kind: "text", cell: ({ host }) => host },
        { title: "Job", kind: "text", cell: ({ jobId }) => jobId ?? NO_VALUE },
        { title: "State", cell: (worker) => badge(stateOf(worker), workerTone(worker)) },
        { title: "Running", kind: "number", cell: runningOf },
        { title: "Tasks", kind: "number", cell: ({ tasks }) => formatCount(tasks) },
        { title: "CPU", cell: cpuOf },
        { title: "Memory", cell: memoryOf },
        { title: "Peak", kind: "number", cell: ({ peakBytes }) => (peakBytes ? formatSize(peakBytes) : NO_VALUE) },
        { title: "Time left", kind: "number", cell: timeLeft },
      ],
      detailsOf: ({ explanation, leftAt = now }) =>
        explanation !== undefined && [
          h("p.explanation", {}, `Gone at ${formatClock(startedAt + leftAt)}. ${explanation}`),
        ],
    },
    choices,
  );
  return [heading("Workers", isClient && "of the shared scheduler, with this run's tasks only"), ...table];
}

function stateOf({ state }: WorkerRow): string {
  return STATE_LABELS[state] ?? state;
}

function workerTone({ state, leftAt }: WorkerRow): BadgeTone {
  if (state === "lost") return "bad";
  if (state === "running") return "good";
  return leftAt === undefined ? "waiting" : "quiet";
}

function runningOf({ leftAt, running, processes }: WorkerRow): string {
  return leftAt === undefined ? `${running} of ${processes}` : NO_VALUE;
}

function cpuOf({ cpuCores, cores }: WorkerRow): Child | Child[] {
  if (cpuCores === undefined) return NO_VALUE;
  return [meter(cpuCores / cores), `${formatShare(cpuCores / cores)} of ${countOf(cores, "core")}`];
}

function memoryOf({ rssBytes, memoryBytes }: WorkerRow): Child | Child[] {
  if (rssBytes === undefined) return NO_VALUE;
  const share = rssBytes / memoryBytes;
  return [meter(share, share > NEARLY_FULL), `${formatSize(rssBytes)} of ${formatSize(memoryBytes)}`];
}

export function jobsSection({ jobs, startedAt: origin, now }: Snapshot, choices: Choices): Child[] {
  const expectedStart = ({ expectedStartAt }: JobRow): string =>
    expectedStartAt === undefined ? NO_VALUE : formatClock(origin + expectedStartAt);
  const queued = ({ submittedAt, startedAt, endedAt }: JobRow): string =>
    formatSeconds((startedAt ?? endedAt ?? now) - submittedAt);
  const ran = ({ startedAt, endedAt }: JobRow): string =>
    startedAt === undefined ? NO_VALUE : formatSeconds((endedAt ?? now) - startedAt);
  const table = pagedTable(
    {
      id: "jobs",
      items: jobs.toSorted((a, b) => jobRank(a) - jobRank(b) || (b.endedAt ?? 0) - (a.endedAt ?? 0)),
      pageSize: PAGE_SIZE,
      keyOf: ({ id }) => id,
      textsOf: ({ id, pool, state, reason }) => [`job ${id}`, pool, state, reason],
      whenEmpty: "No jobs.",
      columns: [
        { title: "Job", kind: "text", cell: ({ id }) => id },
        { title: "Pool", kind: "text", cell: ({ pool }) => pool },
        { title: "State", cell: (job) => badge(job.state, jobTone(job)) },
        { title: "Reason", kind: "text", cell: ({ reason }) => reason ?? NO_VALUE },
        { title: "Expected start", cell: expectedStart },
        { title: "Queued", kind: "number", cell: queued },
        { title: "Ran", kind: "number", cell: ran },
        { title: "Log", kind: "number", cell: ({ id }) => unfoldButton(`job:${id}`, "Log", `job ${id}`, choices) },
      ],
      detailsOf: ({ id, logPath }) =>
        choices.open.has(`job:${id}`) && textBox(logPath ?? "Log", choices.texts.get(`job:${id}`) ?? "…"),
    },
    choices,
  );
  return [heading("Jobs", countByState(jobs).slice(0, 6).join(" · ")), ...table];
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
