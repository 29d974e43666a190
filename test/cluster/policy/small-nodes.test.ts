import { describe, expect, test } from "vitest";
import { MINUTE, Scene, SECOND } from "./scene.js";

const TOO_LARGE = { waiting: 1, awaitsLargerNode: true };
const ONLY_SOME_NODES = expect.stringContaining('only some nodes of the pool "default"');

/** Every job starts at once, on a small node, and ends as soon as it is drained. */
function passOnSmallNodes(scene, ms) {
  for (let passed = 0; passed < ms; passed += SECOND) {
    for (const id of scene.live) if (scene.queue.get(id).phase === "pending") scene.start(id);
    for (const id of scene.pass().draining) scene.leave(id, "drained").end(id, "completed");
  }
  return scene;
}

describe("tasks that fit only a pool's larger nodes", () => {
  test.for([
    ["scale", (scene) => scene.scale(3), 3],
    ["adapt", (scene) => scene.adapt(), 1],
  ])("have idle jobs exchanged ever more slowly under %s, and the user is told once", ([, setGoal, jobs]) => {
    const scene = setGoal(new Scene()).work(TOO_LARGE);
    expect(passOnSmallNodes(scene, 15 * SECOND).all("submit")).toHaveLength(jobs + 1);
    expect(passOnSmallNodes(scene, 60 * MINUTE).all("submit")).toHaveLength(jobs + 8);
    expect(scene.live).toHaveLength(jobs);
    expect(scene.notices).toEqual([ONLY_SOME_NODES]);
  });

  test("cost no more jobs once a large node has come", () => {
    const scene = passOnSmallNodes(new Scene().scale(2).work(TOO_LARGE), 15 * SECOND);
    expect(passOnSmallNodes(scene.work({ running: 1 }), 5 * MINUTE).all("submit")).toHaveLength(3);
  });

  test("leave a busy job alone, but are mentioned", () => {
    const scene = new Scene().scale(1).start("1", 1).work(TOO_LARGE);
    expect(scene.pass(5 * MINUTE)).toMatchObject({ draining: [], notices: [ONLY_SOME_NODES] });
  });

  test("wait to see what a job that is starting has got", () => {
    const scene = new Scene().scale(2).start("1");
    scene.queue.get("2").phase = "running";
    expect(scene.work(TOO_LARGE).pass(MINUTE)).toMatchObject({ draining: [], notices: [] });
  });
});

test("tasks that fit no node so far are mentioned, and cost no job", () => {
  const scene = new Scene().scale(2).start("1");
  scene.work({ ...TOO_LARGE, tiers: [] }).pass(5 * MINUTE);
  expect(scene).toMatchObject({ live: ["1", "2"], draining: [] });
  expect(scene.notices).toEqual([expect.stringContaining("waits for the jobs that have yet to start")]);
});

test("the scheduler is told whether workers are on their way, and which nodes are listed", () => {
  const scene = new Scene({ nodes: 2 });
  // The first says only that the pool has a goal.
  const told = () =>
    scene
      .all("setPools")
      .map(({ pools }) => pools[0])
      .slice(1);
  scene.scale(1).start("1").pass();
  const beforeLastWorker = [true, false].map((mayGrow) => ({ expectsWorkers: true, mayGrow }));
  expect(told()).toMatchObject(beforeLastWorker);
  scene.start("1").pass();
  expect(told()).toMatchObject([...beforeLastWorker, { expectsWorkers: false }]);
  scene.tell({ type: "nodesListed", pool: "default", nodes: [{ cores: 3 }] });
  expect(told().at(-1).nodes).toEqual([{ cores: 3 }]);
});
