import { expect, test } from "vitest";
import { MINUTE, Scene, SECOND } from "./scene.js";

test("adapt counts tasks of several nodes in whole jobs", () => {
  // A job of three nodes holds one task of two.
  const scene = new Scene({ nodes: 3 }).adapt({});
  expect(scene.work({ waiting: 4, nodes: 2, taskMs: 60 * MINUTE }).live).toHaveLength(4);
});

test("in an allocation, even a short task gets all of its nodes", () => {
  const scene = new Scene({ allocationNodes: 4 }).adapt({ maximumJobs: 4 });
  expect(scene.work({ waiting: 1, nodes: 3, taskMs: 10 }).live).toHaveLength(3);
});

test("a job that has lost a node is replaced, but only for a task that needs that node", () => {
  const scene = new Scene({ nodes: 2 }).scale(1).start("1").start("1").pass();
  scene.leave("1", "lost").work({ waiting: 1 }).pass(MINUTE);
  expect(scene.draining).toEqual([]);
  expect(scene.work({ waiting: 1, nodes: 2, awaitsWholeJob: true }).draining).toEqual(["1"]);
  expect(scene.leave("1", "drained").end("1", "completed").pass(MINUTE).live).toEqual(["2"]);
});

test("a job whose second worker is a little late is kept", () => {
  const scene = new Scene({ nodes: 2 }).scale(1).work({ waiting: 1, nodes: 2, awaitsWholeJob: true });
  expect(
    scene
      .pass(10 * MINUTE)
      .start("1")
      .pass(30 * SECOND).draining,
  ).toEqual([]);
});

test("children that their parents leave no room for get one more job, while the goal allows it", () => {
  const scene = new Scene().adapt({ maximumJobs: 2 }).work({ waiting: 1, taskMs: 10 }).start("1", 1).pass();
  expect(scene.work({ waiting: 1, taskMs: 10, awaitsAnotherJob: true }).live).toEqual(["1", "2"]);
  expect(scene.policy.capacities()[0].mayGrow).toBe(true);
  expect(scene.start("2", 1).pass().policy.capacities()[0].mayGrow).toBe(false);
});
