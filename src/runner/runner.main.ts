// A runner: the only process that runs users' code. The first result waits for all that this file imports.
import { keepDebuggerClosed } from "../common/debugger.js";
import { nextTurn } from "../common/timer.js";
import { setInheritance } from "../functions/inheritance.js";
import { giveMemoryBack } from "../host/heap.js";
import type { RunTasks, TasksDone, ToRunner } from "../protocol/pipe/messages.js";
import { markPrefix } from "../protocol/pipe/output-marks.js";
import { DirectoryStore, newFileName } from "../values/store.js";
import { ArgumentDecoder, type TaskCall } from "./arguments.js";
import { followAsyncWork, ownerOfThisCode, runAsPartOf } from "./async-context.js";
import { makeOutputBlocking } from "./blocking-output.js";
import { watchCanary } from "./canary.js";
import type { CurrentTask } from "./current-task.js";
import { collectGarbageAfter } from "./garbage.js";
import { RunnerGroups } from "./groups.js";
import { OutputMarker } from "./output-marker.js";
import { PerRunnerValues } from "./per-runner.js";
import { expectNoMoreAnswers, listenToWorker, onAnswer, tellWorker } from "./pipe.js";
import { dateOfHostTime, type TaskSurroundings } from "./running-task.js";
import { dieOfSigterm, listenForSigterm, onSigtermDuringGrace, onSigtermExplained } from "./sigterm.js";
import { installTaskHost } from "./task-host.js";
import { TaskLoop, type LoadedBatch } from "./task-loop.js";
import { keepWorkingDirectory, watchWorkingDirectory } from "./working-directory.js";

// These arguments make way for the driver's. `argv[1]` stays this program, so that a module which asks whether it is
// the main script, in order to start its work, hears that it is not.
const [valuesDirectory, peer, markKey] = process.argv.splice(2);
const store = new DirectoryStore(valuesDirectory!, Number(peer));
const decoder = new ArgumentDecoder(store);
const groups = new RunnerGroups(decoder);
let needsTearDown = false;
let isEnding = false;

/** The worker hears of each file first, so that it can delete the file if this process dies before reporting it. */
const announcingStore: TaskSurroundings["store"] = {
  remove: (file) => store.remove(file),
  write(parts) {
    const file = newFileName(store.writer);
    tellWorker({ type: "storing", file });
    return store.write(parts, file);
  },
};

// Messages come at the next turn of the event loop, at the earliest.
listenToWorker(onMessage);
const marker = new OutputMarker(markPrefix(markKey!));

const surroundings: TaskSurroundings = {
  store: announcingStore,
  decoder,
  marker,
  // The worker sends these before the first batch.
  holdings: { cores: 0, memoryBytes: 0, gpus: 0 },
  endsAt: Infinity,
};

const perRunnerValues = new PerRunnerValues({
  runSetUp: (setUp) => runAsPartOf(undefined, setUp),
  onTearDownAdded() {
    needsTearDown = true;
    tellWorker({ type: "needsTearDown" });
  },
});

installTaskHost({
  isRunner: true,
  values: perRunnerValues,
  currentTask,
  followAsyncWork,
  notifyDriver: (text) => tellWorker({ type: "notice", text }),
});
setInheritance({ moduleParts: new WeakMap(), boxPrototypes: new Set(), statelessTasks: new WeakMap() });
keepDebuggerClosed();
makeOutputBlocking((stream, write) => marker.aroundWrite(stream, write));
process.on("uncaughtExceptionMonitor", () => marker.onUncaughtError());
watchWorkingDirectory();
tellWorker({ type: "ready" });

/** Code that an ended task has set going may be its leftover, or may now serve a later task. Nobody can tell which. */
function currentTask(): CurrentTask | undefined {
  const task = ownerOfThisCode() ?? TaskLoop.present?.watch()?.task;
  return task?.isTooLateFor("currentTask") ? undefined : task?.view;
}

function onMessage(message: ToRunner): void {
  switch (message.type) {
    case "run":
      return onBatch(message);
    case "define":
      return groups.define(message);
    case "forget":
      return groups.forget(message.group);
    case "share":
      return decoder.share(message.shared, message.value);
    case "release":
      return decoder.release(message.shared);
    case "scriptArgs":
      process.argv.length = 2;
      for (const argument of message.args) process.argv.push(argument);
      return;
    case "scheduler":
      surroundings.scheduler = message;
      return;
    case "canary":
      return watchCanary(message.pid);
    case "holdings":
      surroundings.holdings = message;
      return;
    case "leavesAt":
      surroundings.endsAt = dateOfHostTime(message.at);
      return;
    case "answer":
      return onAnswer(message);
    case "abort":
      TaskLoop.present?.abort.onRequest(message.reason);
      return onSigtermExplained();
    case "killCommand":
      return killCommand();
    case "freeMemory":
      return giveMemoryBack();
    case "end":
      return end();
  }
}

function killCommand(): void {
  const watched = TaskLoop.present?.watch();
  watched?.place.abort.onRequest("timeout");
  if (watched?.killCommand === undefined) tellWorker({ type: "noCommand" });
  else watched.killCommand();
}

function onBatch(batch: RunTasks): void {
  const group = groups.definitionOf(batch.group);
  const call = groups.loaded(batch.group);
  if (call !== undefined) runTasks({ batch, group, call });
  else void loadAndRun({ batch, group });
}

/** If the function cannot be loaded, each task of the batch fails with the reason, and the next batch tries again. */
async function loadAndRun({ batch, group }: Omit<LoadedBatch, "call">): Promise<void> {
  let call: TaskCall;
  try {
    const loaded = await groups.load(batch.group);
    if (loaded === "outdated") return tellWorker({ type: "outdated" });
    tellWorker({ type: "loaded", group: batch.group });
    call = loaded;
  } catch (error) {
    call = () => {
      throw error;
    };
  }
  nextTurn(() => runTasks({ batch, group, call }));
}

function runTasks(loaded: LoadedBatch): void {
  if (isEnding) return;
  listenForSigterm(loaded.group.settings.graceMs === undefined ? undefined : onSigtermInTask);
  keepWorkingDirectory();
  new TaskLoop(loaded, surroundings, onDone).start();
}

function onDone(done: TasksDone): void {
  if (isEnding) return void tearDownAndExit();
  listenForSigterm(needsTearDown ? end : undefined);
  const collecting = collectGarbageAfter(done.busyMs, surroundings.holdings.memoryBytes);
  if (collecting === undefined) tellWorker(done);
  else void collecting.then(() => tellWorker(done));
}

function onSigtermInTask(): void {
  onSigtermDuringGrace({ isAborted: TaskLoop.present?.abort.isRequested ?? false });
}

function end(): void {
  if (isEnding) return;
  isEnding = true;
  expectNoMoreAnswers();
  if (TaskLoop.present === undefined) void tearDownAndExit();
}

/** The runner ends by the signal that a job's end would bring, so that the worker does not blame a task too soon. */
async function tearDownAndExit(): Promise<void> {
  await perRunnerValues.tearDown();
  dieOfSigterm();
}
