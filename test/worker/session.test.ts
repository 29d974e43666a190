// A session with real runners. The test plays the scheduler and its link, so that no batch ends because of its budget.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { captureFunction } from "../../src/functions/capture/capture.js";
import { encodeValue } from "../../src/values/codec.js";
import { WorkerSlot } from "../../src/worker/core/slot.js";
import { WorkerSession } from "../../src/worker/session.js";
import { shape } from "../scheduler/core/rig.js";
import { isRunning, linesOf, touch, until } from "../support/local.js";
import { scratchDirectory } from "../support/scratch.js";

/** Notes its start. Item 1 then waits at a gate. Each takes longer than a runner goes between its looks for a stop. */
async function task(item, directory) {
  const fs = await import("node:fs");
  fs.writeFileSync(`${directory}/pid`, `${process.pid}\n`);
  fs.appendFileSync(`${directory}/started`, `${item}\n`);
  do await new Promise((resolve) => setTimeout(resolve, 10));
  while (item === 1 && !fs.existsSync(`${directory}/gate`));
  return item;
}

function startSession(fn = captureFunction(task).payload) {
  const directory = scratchDirectory();
  const sent = [];
  let receiving = Promise.resolve();
  let deliver;
  const link = {
    send: (messages) => sent.push(...messages),
    receive: () => (receiving = new Promise((resolve) => (deliver = resolve))),
    close: () => deliver([]),
  };
  const settings = { resources: shape(1), devices: [], nodeOptions: [], env: {}, peer: 1 };
  const places = { valuesDirectory: directory, journalDirectories: [directory] };
  const session = new WorkerSession(link, { ...settings, ...places }, () => {});
  const serving = session.serve();
  onTestFinished(() => session.leave("signal"));

  const introduction = [
    { type: "clientJoined", client: 1, cwd: directory, nodeFlags: [] },
    {
      type: "define",
      client: 1,
      group: 1,
      kind: "map",
      fn: encodeValue(fn, "task"),
      args: [encodeValue(directory, "directory")],
      settings: { need: { memoryBytes: 0, gpus: 0 } },
    },
  ];
  return {
    directory,
    sent,
    serving,
    /** Resolves when the session has handled the messages. */
    async tell(...messages) {
      deliver([...introduction.splice(0), ...messages]);
      await receiving;
    },
    reports: () =>
      sent
        .filter(({ type }) => type === "report")
        .map(({ batch, outcomes, returnFrom }) => [batch, outcomes, returnFrom]),
    started: () => linesOf(join(directory, "started")).map(Number),
    openGate: () => touch(join(directory, "gate")),
  };
}

function run(batch, items) {
  return { type: "run", batch, slot: 0, client: 1, group: 1, items, shared: [], files: [], budgetMs: 3_600_000 };
}

test("a recall lets the running task end, gives back the others, and leaves the next batch whole", async () => {
  const { tell, reports, started, openGate } = startSession();
  await tell(run("running", [0, 1, 2, 3]), run("waiting", [4, 5]));
  await until(() => started().includes(1));
  await tell({ type: "recall", slot: 0 }, run("next", [6, 7, 8]));
  await until(() => reports().length === 1);
  openGate();
  await until(() => reports().length === 3);
  expect(reports()).toEqual([
    ["waiting", [], 0],
    ["running", [0, 1], 2],
    ["next", [6, 7, 8], 3],
  ]);
});

test("a batch whose runner is still starting is given back whole", async () => {
  const { tell, reports } = startSession();
  await tell(run("early", [2, 3]), { type: "recall", slot: 0 }, run("next", [4, 5]));
  await until(() => reports().length === 2);
  expect(reports()).toEqual([
    ["early", [], 0],
    ["next", [4, 5], 2],
  ]);
});

test.each([
  ["a whole batch", undefined],
  ["one task", 2],
])("after the cancellation of %s, no cancelled task starts", async (_, position) => {
  const { tell, reports, started, openGate } = startSession();
  await tell(run("running", [0, 1, 2, 3]));
  await until(() => started().includes(1));
  await tell({ type: "cancel", slot: 0, batch: "running", position });
  openGate();
  await until(() => reports().length === 1);
  expect(reports()).toEqual([["running", [0, 1], 2]]);
  expect(started()).toEqual([0, 1]);
});

test("a task that is cancelled while its module loads never starts, and the next one does", async () => {
  const path = join(scratchDirectory(), "slow.mjs");
  writeFileSync(
    path,
    `import { existsSync, writeFileSync } from "node:fs";
    import { setTimeout } from "node:timers/promises";
    await setTimeout(10);
    writeFileSync("loading", "");
    while (!existsSync("gate")) await setTimeout(5);
    export default (item) => item;`,
  );
  const { href } = pathToFileURL(path);
  const parts = [{ kind: "import", module: { by: "import", specifier: href, from: href }, path: ["default"] }];
  const { tell, reports, openGate, directory } = startSession({ parts, loading: { driverFiles: [] } });
  await tell(run("cancelled", [1]), run("next", [2]));
  await until(() => existsSync(join(directory, "loading")));
  await tell({ type: "cancel", slot: 0, batch: "cancelled", position: 0 });
  openGate();
  await until(() => reports().length === 2);
  expect(reports()).toEqual([
    ["cancelled", [], 0],
    ["next", [2], 1],
  ]);
});

// No real input is known to make the core throw, so the fault is planted.
test("an exception in the core is reported as our bug, with its stack, and ends the runners", async () => {
  const { tell, sent, serving, reports, started, directory } = startSession();
  await tell(run("running", [1]));
  await until(() => started().includes(1));
  const planted = vi.spyOn(WorkerSlot.prototype, "recall").mockImplementation(function plantedFault() {
    throw new TypeError("planted");
  });
  onTestFinished(() => planted.mockRestore());
  void tell({ type: "recall", slot: 0 });

  const message = expect.stringMatching(/bug in batchpool[^]*planted[^]*plantedFault/);
  await expect(serving).rejects.toMatchObject({ code: "INTERNAL", message });
  expect(sent).toContainEqual({ type: "failed", problem: message });
  expect(reports()).toEqual([]);
  await until(() => !isRunning(linesOf(join(directory, "pid"))[0]));
});
