// A run in a few words, or as JSON, for the commands that read its record.
import { basename } from "node:path";
import { messageOf } from "../../common/errors.js";
import { countOf, formatCount } from "../../common/figures.js";
import { notify } from "../../common/notify.js";
import { joinShell } from "../../common/shell.js";
import type { RunEnd } from "../../monitor/record/format.js";
import type { RunRecord, RunState } from "../../monitor/record/run-record.js";
import { STATE_WORDS } from "../../monitor/state-words.js";
import type { TaskTotals } from "../../protocol/task-totals.js";
import { statusWithMasterJob, type StatusWithJob } from "../run/background/master-job-watch.js";

/** What `--json` prints for a run. */
export interface RunSummary {
  id: string;
  name: string | null;
  state: RunState;
  tasks: TaskTotals;
  /** A stream has more items to take, so `tasks.waiting` is only the least that is left. */
  isOpenEnded: boolean;
  /** Not all of the record could be written. `tasks` is right, but the list of them stops early. */
  isIncomplete: boolean;
  workers: number;
  startedAt: number;
  /** When it ended or, if it was lost, when its driver was last alive. */
  endedAt?: number;
  end?: Omit<RunEnd, "at">;
  command: string[];
  host: string;
  pid: number;
  directory: string;
  /** Set if the run waits for its master job, or was lost while it did. */
  masterJob?: StatusWithJob["masterJob"];
}

export function summariseRun(run: RunRecord, { state, header, progress, masterJob }: StatusWithJob): RunSummary {
  const { name = null, startedAt, end, command, driver } = header;
  return {
    id: run.id,
    name,
    state,
    tasks: progress.tasks,
    isOpenEnded: progress.isOpenEnded ?? false,
    isIncomplete: progress.isIncomplete ?? false,
    workers: state === "running" ? progress.workers : 0,
    startedAt,
    endedAt: state === "lost" ? progress.at : end?.at,
    end: end && { reason: end.reason, message: end.message },
    command,
    host: driver.host,
    pid: driver.pid,
    directory: run.clusterDirectory,
    masterJob,
  };
}

/** In the same order. A record that cannot be read is left out, with a warning. */
export async function summariseRuns(runs: RunRecord[]): Promise<{ run: RunRecord; summary: RunSummary }[]> {
  const summaries = [];
  for (const run of runs) {
    const summarising = statusWithMasterJob(run).then(
      (status) => [{ run, summary: summariseRun(run, status) }],
      (error: unknown) => {
        notify(`A run is left out. ${messageOf(error)}`);
        return [];
      },
    );
    summaries.push(summarising);
    // The others are judged all at once, since a driver on another host may take ten seconds.
    if (run.header.end) await summarising;
  }
  return (await Promise.all(summaries)).flat();
}

/** Such as "20261231T095436-4e4f81 (align)". */
export function titleOfRun({ id, name }: Pick<RunSummary, "id" | "name">): string {
  return name === null ? id : `${id} (${name})`;
}

/** Such as "12 tasks: 10 done, 2 failed". */
export function describeTotals({ tasks, isOpenEnded }: Pick<RunSummary, "tasks" | "isOpenEnded">): string {
  const states = (Object.keys(STATE_WORDS) as (keyof TaskTotals)[]).filter((state) => tasks[state] > 0);
  const total = states.reduce((sum, state) => sum + tasks[state], 0);
  if (total === 0) return "no tasks";
  const parts = states.map((state) => `${formatCount(tasks[state])} ${STATE_WORDS[state]}`);
  return `${countOf(total, "task")}${isOpenEnded ? " so far" : ""}: ${parts.join(", ")}`;
}

/** The script by its file's name, and its arguments. */
export function describeDriverCommand([script = "node", ...args]: string[]): string {
  return joinShell([/\/(dist\/cli\.js|batchpool)$/.test(script) ? "batchpool" : basename(script), ...args]);
}

/** Such as "master job 12 (PENDING, Priority)". */
export function describeMasterJob({ id, state, reason }: NonNullable<RunSummary["masterJob"]>): string {
  const details = [state, reason].filter(Boolean).join(", ");
  return ["master job", id, details && `(${details})`].filter(Boolean).join(" ");
}

/** A sentence or two on a run that is over. */
export function describeEnding(run: RunSummary): string {
  const { state, end, host, pid, masterJob } = run;
  const subject = `The run ${titleOfRun(run)}`;
  const totals = describeTotals(run);
  if (state === "lost" && masterJob) {
    const log = masterJob.logPath ? ` If it started, its log is ${masterJob.logPath}.` : "";
    return `${subject} was lost with ${totals}. Its ${describeMasterJob(masterJob)} has left the queue.${log}`;
  }
  if (state === "lost") return `${subject} was lost with ${totals}. Its driver, process ${pid} on ${host}, is gone.`;
  const verb = end?.reason === "cancelled" ? "was cancelled" : "has ended";
  return `${subject} ${verb} with ${totals}.${end?.message ? ` ${end.message}` : ""}`;
}
