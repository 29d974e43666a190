// `batchpool tasks`: prints a run's tasks as it reads them, since a run may have millions.
import { pipeline } from "node:stream/promises";
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { formatCount } from "../../common/figures.js";
import { notify } from "../../common/notify.js";
import type { RecordedTask } from "../../monitor/record/format.js";
import type { RunRecord, RunState } from "../../monitor/record/run-record.js";
import { describeTotals, summariseRun, titleOfRun } from "./summary.js";
import { describeFailedTask, taskAsJson, taskTable } from "./task-text.js";
import { inTreeOrder } from "./task-tree.js";

/** So many tasks are put in order, and laid out, at a time. */
const PAGE_TASKS = 50_000;

interface ListingFlags {
  failed?: boolean;
  json?: boolean;
}

export async function listTasks(run: RunRecord, { failed = false, json = false }: ListingFlags): Promise<void> {
  const summary = summariseRun(run, await run.status());
  if ((await run.recordOfTasks()) === undefined) throw schedulerRecordMissing(run);
  let listed = 0;
  async function* texts(): AsyncGenerator<string> {
    for await (const tasks of pagesOfTasks(run, summary.state, failed)) {
      if (json)
        yield `${listed === 0 ? "[" : ","}\n${inTreeOrder(tasks)
          .map(({ task }) => taskAsJson(task))
          .join(",\n")}`;
      else yield `${failed ? tasks.map(describeFailedTask).join("\n\n") : taskTable(tasks)}\n`;
      listed += tasks.length;
    }
    if (json) yield listed === 0 ? "[]\n" : "\n]\n";
  }
  try {
    await pipeline(texts, process.stdout, { end: false });
  } catch (error) {
    // A reader such as `head` has seen enough.
    if (codeOf(error) === "EPIPE") return;
    throw error;
  }
  if (summary.isIncomplete)
    notify("The record is incomplete, since not all of it could be written. Tasks may be missing.");
  if (json) return;
  const state = summary.state === "lost" ? ", which was lost," : "";
  notify(`The run ${titleOfRun(summary)}${state} has ${describeTotals(summary)}. Listed: ${formatCount(listed)}.`);
  if (failed && listed > 0) notify(`For a task's output: batchpool logs ${summary.id} --id ID`);
}

/** Each page is in the order of submission, and none is empty. */
async function* pagesOfTasks(run: RunRecord, state: RunState, onlyFailed: boolean): AsyncGenerator<RecordedTask[]> {
  let page: RecordedTask[] = [];
  for await (const tasks of run.tasks(state, { onlyFailed })) {
    page = page.concat(tasks);
    if (page.length < PAGE_TASKS) continue;
    yield page.sort((a, b) => a.id - b.id);
    page = [];
  }
  if (page.length > 0) yield page.sort((a, b) => a.id - b.id);
}

export function schedulerRecordMissing({ header }: RunRecord): BatchpoolError {
  const message =
    `This run's tasks are in the record of its shared scheduler, which is not in ${header.tasksIn?.directory}. ` +
    "Run this on a host that sees that directory, if it has not been deleted.";
  return new BatchpoolError("NOT_FOUND", message);
}
