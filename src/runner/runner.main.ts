// A runner: the only process that runs users' code. Whatever it imports, every task's start waits for.
import { keepDebuggerClosed } from "../common/debugger.js";
import type { ValueWriter } from "../values/codec.js";
import { DirectoryStore, newFileName } from "../values/store.js";
import { giveMemoryBack } from "../host/heap.js";
import { TaskLoop } from "./batch.js";
import { Definitions, type Call } from "./definitions.js";
import { settleHere, watchDirectory } from "./directory.js";
import { answer, listen } from "./pipe.js";
import { nextTurn } from "./event-loop.js";

const [valuesDirectory, peer] = process.argv.splice(2);
const store = new DirectoryStore(valuesDirectory!, Number(peer));
const definitions = new Definitions(store);
// The worker hears of a file first, so that it can delete it if this process dies before the outcome is out.
const results: ValueWriter = {
  write(parts) {
    const file = newFileName(store.writer);
    answer({ type: "storing", file });
    return store.write(parts, file);
  },
};

keepDebuggerClosed();
// What a task printed must be out before its outcome is, and before a crash.
for (const stream of [process.stdout, process.stderr]) {
  (stream as { _handle?: { setBlocking?(flag: boolean): void } })._handle?.setBlocking?.(true);
}
watchDirectory();

listen((order) => {
  if (order.type === "rest") return giveMemoryBack();
  if (order.type !== "run") return definitions.apply(order);
  const start = (call: Call): void => {
    settleHere();
    new TaskLoop(order, call, results, answer).proceed();
  };
  const loaded = definitions.loadedCall(order.group);
  if (loaded !== undefined) start(loaded);
  else void definitions.loadCall(order.group).then((call) => nextTurn(() => start(call)));
});
answer({ type: "ready" });
