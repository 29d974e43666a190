// A runner: the only process that runs users' code. The first result waits for all that this file imports.
import { keepDebuggerClosed } from "../common/debugger.js";
import { giveMemoryBack } from "../host/heap.js";
import type { RunTasks, ToRunner } from "../protocol/pipe/messages.js";
import type { ValueWriter } from "../values/codec.js";
import { DirectoryStore, newFileName } from "../values/store.js";
import { ArgumentDecoder, type TaskCall } from "./arguments.js";
import { makeOutputBlocking } from "./blocking-output.js";
import { RunnerGroups } from "./groups.js";
import { listenToWorker, tellWorker } from "./pipe.js";
import { nextTurn, TaskLoop } from "./task-loop.js";
import { keepWorkingDirectory, watchWorkingDirectory } from "./working-directory.js";

// These arguments make way for the driver's. `argv[1]` stays this program, so that a module which asks whether it is
// the main script, in order to start its work, hears that it is not.
const [valuesDirectory, peer] = process.argv.splice(2);
const store = new DirectoryStore(valuesDirectory!, Number(peer));
const decoder = new ArgumentDecoder(store);
const groups = new RunnerGroups(decoder);

/** The worker hears of each file first, so that it can delete the file if this process dies before reporting it. */
const outcomeStore: ValueWriter = {
  write(parts) {
    const file = newFileName(store.writer);
    tellWorker({ type: "storing", file });
    return store.write(parts, file);
  },
};

keepDebuggerClosed();
makeOutputBlocking();
watchWorkingDirectory();
listenToWorker(onMessage);
tellWorker({ type: "ready" });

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
    case "freeMemory":
      return giveMemoryBack();
  }
}

function onBatch(batch: RunTasks): void {
  const loaded = groups.loaded(batch.group);
  if (loaded !== undefined) runTasks(batch, loaded);
  else void loadAndRun(batch);
}

/** If the function cannot be loaded, each task of the batch fails with the reason, and the next batch tries again. */
async function loadAndRun(batch: RunTasks): Promise<void> {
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
  nextTurn(() => runTasks(batch, call));
}

function runTasks(batch: RunTasks, call: TaskCall): void {
  keepWorkingDirectory();
  new TaskLoop(batch, call, outcomeStore, tellWorker).start();
}
