import { expect, test } from "vitest";
import { MINUTE, Rig, shape } from "./rig.js";

const failures = (outcomes) => outcomes.filter((outcome) => outcome instanceof Error);

test("a task that crashes its runner fails alone, after three crashes", () => {
  const rig = new Rig();
  rig.join();
  rig.map("f", 100);
  let crashes = 0;
  for (let batch; (batch = rig.running[0]);) {
    const at = batch.items.indexOf(10);
    if (at < 0) rig.finish(1);
    else
      rig.report(batch, {
        outcomes: batch.items.slice(0, at),
        crash: { cause: "exit", code: ++crashes, output: "", wasReady: true },
        returnFrom: at + 1,
      });
  }
  expect(rig.settled.f).toHaveLength(100);
  expect(failures(rig.settled.f)).toMatchObject([
    { code: "TASK_CRASHED", message: expect.stringContaining("exited with code 3.") },
  ]);
});

test("a quick task that takes its worker down is singled out, and its neighbours finish", () => {
  const rig = new Rig();
  rig.map("quick", 500);
  rig.map("bystander", 1, { priority: 1 });
  let lost = 0;
  for (let worker = rig.join(shape(2)); rig.running.length > 0 && lost < 50;) {
    // The bystander takes longer than all that runs beside it.
    const batch = rig.running.find(({ name }) => name === "quick") ?? rig.running[0];
    if (batch.items.includes(100)) {
      lost++;
      rig.leave(worker);
      worker = rig.join(shape(2));
    } else {
      rig.finish(1, batch);
    }
  }
  expect(lost).toBe(10);
  expect(rig.settled.bystander).toEqual([0]);
  expect(rig.settled.quick).toHaveLength(500);
  expect(failures(rig.settled.quick)).toMatchObject([{ code: "TASK_CRASHED" }]);
});

test("preemption is not charged", () => {
  const rig = new Rig();
  rig.map("f", 1);
  for (let jobs = 0; jobs < 100; jobs++) rig.leave(rig.join(shape(1), { leftMs: MINUTE }), "signal");
  rig.join();
  rig.finish();
  expect(rig.settled.f).toEqual([0]);
});

test("a repeated report, and one from a worker that was written off, change nothing", () => {
  const rig = new Rig();
  const worker = rig.join();
  rig.map("f", 1);
  const [late] = rig.running;
  rig.core.drop(`${worker}`, rig.now);
  rig.join();
  rig.report(late, { outcomes: [99] });
  const [batch] = rig.running;
  rig.finish(1, batch);
  rig.finish(1, batch);
  expect(rig.settled.f).toEqual([0]);
});

test("workers that come and go unused are not retained", () => {
  const rig = new Rig();
  rig.join();
  for (let count = 0; count < 100; count++) rig.core.onWorkerJoined(1000 + count, { resources: shape(1) }, 0);
  const last = rig.join();
  for (let count = 0; count < 100; count++) rig.leave(1000 + count);
  expect(rig.core.state.workersWithRoom.size).toBeLessThanOrEqual(4);
  rig.map("f", 1);
  expect(rig.running).toMatchObject([{ worker: last }]);
});
