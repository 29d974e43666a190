// What a runner does before and after a step's task: it waits for the inputs to show, clears the way for the outputs,
// and reports the contents of both.
import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { BatchpoolError } from "../common/errors.js";
import { bytesToRead, contentsOf, isCurrent, SMALL_FILE_BYTES, whenPastTick } from "../host/file-contents.js";
import type { FileContents } from "../host/file-contents.js";
import { FileViewer, isUntouched, sightingOf, type FileLook } from "../host/file-viewer.js";
import { storageFailed } from "../host/files.js";
import { findProgram } from "../host/find-program.js";
import { setAsideIfWritten } from "../host/incomplete.js";
import { hasCaughtUp, whenCaughtUp } from "../host/visibility.js";
import type { CommandResult } from "../protocol/command.js";
import type { GroupDefinition } from "../protocol/messages.js";
import type { InputOrder, StepOrder, StepReport, StepResult } from "../protocol/step.js";
import { holdsCommands } from "../protocol/task-history.js";
import { encodeValue } from "../values/codec.js";
import type { Argument } from "../values/types.js";
import type { ArgumentDecoder, TaskCall } from "./arguments.js";
import type { CurrentTask } from "./current-task.js";
import { withLog } from "./task-log.js";
import { TaskLoop } from "./task-loop.js";
import { withoutTimeout } from "./timeout-pause.js";

const MAX_REMEMBERED_FILES = 1000;

/** The large files that this runner has read, by path. Many steps share an input before the driver knows its digest. */
const readBefore = new Map<string, FileContents>();

interface ReadInput {
  look: FileLook;
  contents: FileContents;
}

/** `call` runs the task itself. */
export function asStep(call: TaskCall, group: GroupDefinition, decoder: ArgumentDecoder): TaskCall {
  return (item) => {
    const [order, ...rest] = item as Argument[];
    const runTask = (): unknown => call(group.kind === "map" ? rest[0] : rest);
    return runStep(decoder.decode(order) as StepOrder, runTask, { isCommand: holdsCommands(group) });
  };
}

async function runStep(order: StepOrder, runTask: () => unknown, { isCommand = false }): Promise<StepResult> {
  // This is called only from within a task.
  const task = TaskLoop.present!.watch()!.task.view;
  const viewer = new FileViewer();
  await prepareOutputs(order, task, viewer);
  for (const script of order.scripts) viewer.refreshWayTo(script);
  const looks = await lookAtInputs(order, viewer);
  const inputs = order.isRecorded ? await readInputs(looks, order.inputs) : [];
  const { names = [], path, cwd = "" } = order.search ?? {};
  const programs = names.map((name) => findProgram(name, path ?? process.env.PATH, cwd) ?? null);

  const result = await (order.log === undefined ? runTask() : withLog(order.log, runTask));
  // Before any wait, during which a timer could change the value.
  const encoded = encodeValue(result, "the result");

  const report: StepReport = {
    host: hostname(),
    inputs: inputs.map(({ contents }) => contents),
    outputs: [],
    programs,
  };
  if (isCommand && hasFailed(result as CommandResult)) return [{ ...report, hasFailed: true }, encoded];
  await addOutputs(report, order, task);
  const changedInput = await findChangedInput(inputs);
  return [changedInput === undefined ? report : { ...report, changedInput }, encoded];
}

function hasFailed({ exitCode, outOfMemory }: CommandResult): boolean {
  return exitCode !== 0 || outOfMemory === true;
}

async function prepareOutputs({ outputs, log }: StepOrder, task: CurrentTask, viewer: FileViewer): Promise<void> {
  // A task that resumes from a saved state goes on with what it has written.
  const startsAfresh = task.state === undefined;
  for (const { path, before } of outputs) {
    const look = viewer.look(path);
    if (startsAfresh) setAsideIfWritten(look, before);
    if (before !== undefined) await whenPastTick(before);
    if (look === undefined) makeParentOf(path);
  }
  if (log === undefined) return;
  viewer.refreshWayTo(log);
  makeParentOf(log);
}

function makeParentOf(path: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
  } catch (cause) {
    throw storageFailed("write", path, cause);
  }
}

async function lookAtInputs({ inputs, host }: StepOrder, viewer: FileViewer): Promise<FileLook[]> {
  const looks: FileLook[] = [];
  for (const { path, seen } of inputs) {
    const look = viewer.look(path);
    looks.push(hasCaughtUp(look, seen) ? look : await withoutTimeout(() => whenCaughtUp(path, seen, host)));
  }
  return looks;
}

async function readInputs(looks: FileLook[], orders: InputOrder[]): Promise<ReadInput[]> {
  const contents = await readAll(
    looks,
    orders.map(({ known }) => known),
  );
  return looks.map((look, at) => ({ look, contents: contents[at]! }));
}

/** `hints` has what the driver knows of each file. The time that large files take does not count as the task's. */
async function readAll(looks: FileLook[], hints: (FileContents | undefined)[]): Promise<FileContents[]> {
  const known = looks.map((look, at) => {
    const own = readBefore.get(look.path);
    return isCurrent(own, look) ? own : (hints[at] ?? own);
  });
  const read = (): Promise<FileContents[]> => Promise.all(looks.map((look, at) => readOne(look, known[at])));
  const bytes = looks.reduce((sum, look, at) => sum + bytesToRead(look, known[at]), 0);
  return bytes > SMALL_FILE_BYTES ? withoutTimeout(read) : read();
}

async function readOne(look: FileLook, known: FileContents | undefined): Promise<FileContents> {
  const contents = await contentsOf(look, known);
  if (readBefore.size >= MAX_REMEMBERED_FILES) readBefore.clear();
  if (look.size > SMALL_FILE_BYTES) readBefore.set(look.path, contents);
  return contents;
}

async function addOutputs(report: StepReport, { outputs }: StepOrder, task: CurrentTask): Promise<void> {
  const viewer = new FileViewer();
  const looks = outputs.map(({ path, before }) => {
    const look = viewer.look(path);
    if (look === undefined || isUntouched(before, look))
      throw notMade(task, path, { isStillThere: look !== undefined });
    const older = look.entries?.filter(({ isFile, changedAt }) => isFile && changedAt <= (before?.changedAt ?? 0));
    if (older?.length) report.leftovers = { path, count: older.length };
    return look;
  });
  const contents = await readAll(looks, []);
  report.outputs = looks.map((look, at) => ({ seen: sightingOf(look)!, contents: contents[at]! }));
}

function notMade({ name }: CurrentTask, path: string, { isStillThere = false }): BatchpoolError {
  const advice = isStillThere
    ? "What is there is from before. If that is meant to stand, have the task `touch` it."
    : "Have it write that path, or correct `outputs`.";
  const message = `\`${name}\` succeeded, but did not make its output ${path}. ${advice}`;
  return new BatchpoolError("OUTPUT_MISSING", message, { details: { path } });
}

/** An input counts as changed even if it has got its old contents back, since the task may have read others. */
async function findChangedInput(inputs: ReadInput[]): Promise<string | undefined> {
  const viewer = new FileViewer();
  const looks: FileLook[] = [];
  for (const { look: before } of inputs) {
    const look = viewer.look(before.path);
    if (look?.size !== before.size || look.modifiedAt !== before.modifiedAt) return before.path;
    looks.push(look);
  }
  const now = await readAll(
    looks,
    inputs.map(({ contents }) => contents),
  );
  return inputs.find(({ contents }, at) => contents.digest !== now[at]!.digest)?.look.path;
}
