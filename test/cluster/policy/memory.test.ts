import { expect, test } from "vitest";
import { MINUTE, Scene, SECOND } from "./scene.js";

const verdictsOf = (scene) => scene.all("setJobVerdict").map(({ id, verdict }) => [id, verdict]);
const sceneWithBusyJob = () => new Scene().scale(1).start("1", 1).pass();

test.each([
  ["lost", "out-of-memory", "outOfMemory"],
  ["signal", "out-of-memory", "outOfMemory"],
  ["signal", "lost", "otherCause"],
  ["signal", "cancelled", "unknown"],
])("a job whose worker leaves as %s, and which ends as %s, gets the verdict %s", (reason, result, verdict) => {
  const scene = sceneWithBusyJob().leave("1", reason).end("1", result);
  expect(verdictsOf(scene.pass(3 * SECOND))).toEqual([["1", verdict]]);
});

test("a job that ends while its worker still seems connected gets a verdict after its tasks are taken back", () => {
  const scene = sceneWithBusyJob().end("1", "out-of-memory").pass();
  const types = scene.log.map(({ type }) => type);
  expect(types.filter((type) => type === "drop" || type === "setJobVerdict")).toEqual(["drop", "setJobVerdict"]);
});

test("the batch system is not asked about a job that ends as planned", () => {
  const scene = sceneWithBusyJob().leave("1", "walltime").end("1", "completed");
  expect(scene.pass(3 * SECOND).all("explain")).toEqual([]);
});

test("a job that is held for its use of memory gets that verdict first", () => {
  const scene = sceneWithBusyJob().leave("1", "lost");
  Object.assign(scene.queue.get("1"), { phase: "pending", state: "Held", isHeldForMemory: true });
  expect(verdictsOf(scene.pass(3 * SECOND))[0]).toEqual(["1", "outOfMemory"]);
});

test("the scheduler is told whether a pool has been asked for jobs", () => {
  const scene = new Scene();
  const isUnused = () => scene.all("setPools").at(-1).pools[0].isUnused;
  scene.scale(1);
  expect(isUnused()).toBe(false);
  scene.scale(0);
  expect(isUnused()).toBe(true);
});

test("a job is not expected to bring a worker that came and went before its id was known", () => {
  const scene = new Scene({ nodes: 2 }).scale(1).start("1").pass();
  expect(scene.policy.capacities()[0].expectsWorkers).toBe(true);
  expect(scene.pass(3 * MINUTE).policy.capacities()[0].expectsWorkers).toBe(false);
});

test("tasks that each end a job before they fail cause no storm of submissions", () => {
  const scene = new Scene().scale(1).work({ waiting: 1000 });
  for (let second = 0; second < 55; second++) {
    for (const id of scene.live) scene.start(id, 1).leave(id, "lost").end(id, "out-of-memory");
    scene.policy.pool("default").onProgress();
    scene.pass();
  }
  expect(scene.all("submit")).toHaveLength(11);
  expect(scene.pass(MINUTE).all("submit")).toHaveLength(12);
});

test("a job that loses its worker before its submission is answered has not failed to start", () => {
  const scene = new Scene();
  scene.reply = (submission) => {
    const result = scene.accept(submission);
    if (result.ids[0] === "1") scene.start("1", 1).leave("1", "lost").end("1", "out-of-memory");
    return result;
  };
  scene.scale(1).pass(3 * SECOND);
  expect([verdictsOf(scene), scene.notices]).toEqual([[["1", "outOfMemory"]], []]);
});
