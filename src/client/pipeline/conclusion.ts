// What the driver does when a step's task has succeeded, before anybody is told.
import { notify } from "../../common/notify.js";
import { countOf } from "../../common/figures.js";
import type { FileContents } from "../../host/file-contents.js";
import { FileViewer } from "../../host/file-viewer.js";
import { hasCaughtUp, whenCaughtUp } from "../../host/visibility.js";
import type { StepReport } from "../../protocol/step.js";
import type { Inline } from "../../values/types.js";
import type { StoredFiles, TaskRecord } from "../cache/records.js";
import type { StepRelease } from "./decision.js";
import { FileSurvey } from "./file-survey.js";
import { digestsAt } from "./programs.js";
import type { PipelineServices } from "./services.js";
import type { PresentStep } from "./step-check.js";

export async function whenOutputsAreVisible({ order }: StepRelease, report: StepReport): Promise<void> {
  const viewer = new FileViewer();
  for (const [at, { path }] of order.outputs.entries()) {
    const { seen } = report.outputs[at]!;
    if (!hasCaughtUp(viewer.look(path), seen)) await whenCaughtUp(path, seen, report.host);
  }
}

/** Adds the step to the cache, unless its result may not belong to what would be recorded. */
export async function recordStep(
  release: StepRelease,
  report: StepReport,
  result: Inline,
  services: PipelineServices,
): Promise<void> {
  const { present, order } = release;
  const { cache, paths } = services;
  if (present === undefined) return;
  const { label, isForced } = present.plan;
  if (isForced && order.outputs.length === 0 && cache.tasksOf(present.key).length === 0) return;
  if (report.leftovers) {
    const { path, count } = report.leftovers;
    notify(`${label} has left ${countOf(count, "file")} from before in its output ${paths.shown(path)}.`);
  }
  const survey = new FileSurvey(cache);
  const changedProgram = [...release.programLooks.values()].find(
    ({ path, stamp }) => survey.lookAtProgram(path)?.stamp !== stamp,
  );
  const changed = report.changedInput ?? changedProgram?.path;
  if (changed !== undefined) {
    return notify(`${paths.shown(changed)} changed while ${label} was under way, so that will run again next time.`);
  }

  const inputs = order.inputs.map(({ path }, at): [string, FileContents] => [path, report.inputs[at]!]);
  const outputs = order.outputs.map(({ path }, at): [string, FileContents] => [path, report.outputs[at]!.contents]);
  const asStored = (files: [string, FileContents][]): StoredFiles =>
    Object.fromEntries(files.map(([path, { size, digest }]) => [paths.stored(path), { size, digest }]));
  const record: TaskRecord = {
    ...present.recipe,
    at: Date.now(),
    inputs: asStored(inputs),
    outputs: asStored(outputs),
    programs: present.programs,
    onWorker: await programsOnWorker(release, present, report, survey, services),
  };
  for (const [path, contents] of [...inputs, ...outputs]) void cache.addContents(path, contents);
  await cache.addTask(present.key, record, result);
}

async function programsOnWorker(
  { order, programLooks }: StepRelease,
  { plan }: PresentStep,
  report: StepReport,
  survey: FileSurvey,
  { prologueKey }: PipelineServices,
): Promise<TaskRecord["onWorker"]> {
  const names = order.search?.names ?? [];
  const elsewhere = report.programs.filter(
    (path, at): path is string => path !== null && path !== programLooks.get(names[at]!)?.path,
  );
  if (elsewhere.length === 0) return undefined;
  return { prologue: prologueKey, programs: await digestsAt(elsewhere, survey, plan) };
}
