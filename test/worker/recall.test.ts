// A slot with a real runner. The test plays the scheduler, so that no batch ends because of its budget.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { captureFunction } from "../../src/functions/capture/capture.js";
import { encodeValue } from "../../src/values/codec.js";
import { RunnerPool } from "../../src/worker/runner-pool.js";
import { Slot } from "../../src/worker/slot.js";
import { shape } from "../scheduler/core/rig.js";
import { touch, until } from "../support/local.js";
import { scratchDirectory } from "../support/scratch.js";

/** Item 1 says that it has started, and waits at a gate. Each takes longer than a runner goes between its looks. */
async function task(item, directory) {
  const fs = await import("node:fs");
  if (item === 1) fs.writeFileSync(`${directory}/started`, "");
  do await new Promise((resolve) => setTimeout(resolve, 10));
  while (item === 1 && !fs.existsSync(`${directory}/gate`));
  return item;
}

function slotWithRunner() {
  const directory = scratchDirectory();
  const places = { valuesDirectory: directory, scratchDirectories: [directory] };
  const runners = new RunnerPool({ resources: shape(1), devices: [], nodeOptions: [], env: {}, peer: 1, ...places });
  const reports = [];
  const slot = new Slot({
    runners,
    report: ({ batch, outcomes, returnFrom }) => reports.push([batch, outcomes, returnFrom]),
  });
  onTestFinished(() => {
    slot.stop(false);
    runners.kill();
  });
  const group = {
    type: "define",
    kind: "map",
    group: 1,
    fn: encodeValue(captureFunction(task).payload, "task"),
    args: [encodeValue(directory, "directory")],
    settings: { need: { memoryBytes: 0, gpus: 0 } },
  };
  const client = { context: { cwd: directory, nodeFlags: [] }, groups: new Map([[1, group]]) };
  const add = (batch, items) =>
    slot.add({ batch, client: 1, group: 1, items, shared: [], budgetMs: 3_600_000 }, client);
  return { slot, add, reports, directory };
}

test("a recall lets the running task end, gives back the others, and leaves the next batch whole", async () => {
  const { slot, add, reports, directory } = slotWithRunner();
  add("running", [0, 1, 2, 3]);
  add("waiting", [4, 5]);
  await until(() => existsSync(join(directory, "started")));
  slot.recall();
  expect(reports).toEqual([["waiting", [], 0]]);
  add("next", [6, 7, 8]);
  touch(join(directory, "gate"));
  await until(() => reports.length === 3);
  expect(reports.slice(1)).toEqual([
    ["running", [0, 1], 2],
    ["next", [6, 7, 8], 3],
  ]);
});

test("a batch whose runner is still starting is given back whole", async () => {
  const { slot, add, reports } = slotWithRunner();
  add("early", [2, 3]);
  slot.recall();
  add("next", [4, 5]);
  await until(() => reports.length === 2);
  expect(reports).toEqual([
    ["early", [], 0],
    ["next", [4, 5], 2],
  ]);
});
