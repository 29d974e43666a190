import { expect, test } from "vitest";
import { GiB, Rig, shape } from "./rig.js";

class Family extends Rig {
  #lastClient = 1000;

  /** The batch's task submits children, and waits for them. Gives its client. */
  fork({ worker, batch }, name, count, options = {}) {
    const client = ++this.#lastClient;
    this.core.onClientJoined(client, { parent: { worker, batch, position: 0 } });
    this.map(name, count, { client, ...options });
    this.wait(client);
    return client;
  }

  wait(client) {
    this.tell({ type: "parentWaits", heard: this.heard(client), bytes: 20e6 }, client);
  }

  heard(client) {
    return this.all("settled").filter(({ peer }) => peer === client).length;
  }
}

function oneWorker(resources, pool = {}) {
  const rig = new Family({ worker: resources, ...pool });
  rig.join(resources);
  return rig;
}

test("a parent lends its core, and hears of an outcome only once it has that back", () => {
  const rig = oneWorker(shape(2));
  rig.map("parent", 1, { need: { cores: 2 } });
  const client = rig.fork(rig.running[0], "child", 2);
  rig.map("other", 5);
  expect(rig.names).toEqual(["parent", "child", "child"]);
  rig.finish(1000, rig.running[1]);
  expect(rig.heard(client)).toBe(0);
  // With no child left, it has the next cores that come free.
  rig.finish(1000, rig.running[1]);
  expect(rig.names).toEqual(["parent", "other"]);
  rig.finish(1000, rig.running[1]);
  expect([rig.names, rig.settled.child]).toEqual([["parent"], [0, 1]]);
});

test("a parent whose cores an endless child holds hears of the others once it is impatient", () => {
  const rig = oneWorker(shape(2));
  rig.map("parent", 1, { need: { cores: 2 } });
  const client = rig.fork(rig.running[0], "child", 2);
  rig.finish(1000, rig.running[1]);
  rig.wait(client);
  expect(rig.heard(client)).toBe(0);
  rig.tell({ type: "parentWaits", heard: 0, bytes: 20e6, isImpatient: true }, client);
  expect(rig.heard(client)).toBe(1);
  // It waits again, and so leaves its cores to its next children.
  rig.wait(client);
  expect(rig.core.state.resumingLanes.size).toBe(0);
  rig.finish(1000, rig.running[1]);
  expect([rig.heard(client), rig.core.state.pausedLanes.size]).toEqual([2, 0]);
});

test("the deepest go first, so a wide tree keeps few parents waiting", () => {
  const [cores, depth] = [3, 5];
  const rig = oneWorker(shape(cores));
  rig.map("0", 3);
  const clients = new Map();
  let mostRunners = 0;
  let finished = 0;
  while (rig.running.length > 0) {
    mostRunners = Math.max(mostRunners, rig.running.length);
    const batch = rig.running.find(({ worker, slot }) => !rig.core.state.workers.get(worker).lanes.get(slot).pause);
    const client = clients.get(batch);
    if (client === undefined && Number(batch.name) < depth) {
      clients.set(batch, rig.fork(batch, String(Number(batch.name) + 1), 3));
    } else if (client !== undefined && rig.core.state.clients.get(client).unfinished > 0) {
      rig.wait(client);
    } else {
      rig.finish(1000, batch);
      finished++;
    }
  }
  expect(finished).toBe((3 ** (depth + 2) - 3) / 2);
  expect(mostRunners).toBeLessThanOrEqual((depth + 1) * cores);
});

test("children count as their driver's when clients take turns", () => {
  const rig = oneWorker(shape(4));
  rig.map("parent", 2, { need: { cores: 2 } });
  rig.map("other", 10, { client: 2 });
  for (const parent of [...rig.running]) rig.fork(parent, "child", 10);
  expect(rig.names.toSorted()).toEqual(["child", "child", "other", "other", "parent", "parent"]);
});

test("cancelling a task cancels its descendants", () => {
  const rig = oneWorker(shape(1));
  const group = rig.map("parent", 1);
  rig.fork(rig.running[0], "child", 5);
  rig.fork(rig.running[1], "grandchild", 5);
  rig.tell({ type: "cancel", group, index: 0 });
  expect([rig.all("cancel").length, rig.all("closed").length]).toEqual([3, 2]);
  expect(rig.core.progress().tasks).toMatchObject({ cancelled: 11, running: 0, waiting: 0 });
});

test.each([
  [{ memoryBytes: 5 * GiB }, /1 waiting task holds 5 GiB of 8 GiB, which leaves too little memory/],
  [{ gpus: 1 }, /holds the GPUs that it needs/],
  [{ resources: { licence: 1 } }, /holds the "licence" that it needs/],
])("a child that needs the %j of its parent fails, unless another job may come", (need, message) => {
  const worker = shape(2, { gpus: 1, resources: { licence: 1 } });
  const rig = oneWorker(worker, { mayGrow: true });
  rig.map("parent", 1, { need });
  rig.fork(rig.running[0], "child", 1, { need });
  expect(rig.core.load(0).demands.map(({ awaitsAnotherJob }) => awaitsAnotherJob)).toEqual([false, true]);
  rig.setPools({ worker, mayGrow: false });
  expect(rig.settled.child).toMatchObject([{ code: "UNSATISFIABLE", message: expect.stringMatching(message) }]);
});

test("a draining worker runs the children of its own tasks, and no others", () => {
  const rig = oneWorker(shape(1));
  rig.map("parent", 2);
  rig.core.drain("101", 0);
  rig.fork(rig.running[0], "child", 1);
  expect(rig.names).toEqual(["parent", "child"]);
  rig.finish(1000, rig.running[1]);
  rig.finish();
  expect([rig.settled.parent, rig.left]).toEqual([[0], [[101, "drained"]]]);
});

test("a waiting parent's question is answered although its child has the only core", () => {
  const rig = oneWorker(shape(1));
  rig.map("parent", 1);
  const client = rig.fork(rig.running[0], "child", 1);
  rig.tell({ type: "askForWorkers", request: 1 }, client);
  expect(rig.all("workers")).toHaveLength(1);
});

test("quick children do not keep their outcomes from their parent until the last has ended", () => {
  const rig = oneWorker(shape(1));
  rig.map("parent", 1);
  const client = rig.fork(rig.running[0], "child", 5000);
  const start = rig.now;
  while (rig.now < start + 5000) {
    const batch = rig.running[1];
    rig.now += 2 * batch.items.length;
    rig.finish(2, batch);
    if (rig.running.length === 1) rig.wait(client);
  }
  // About 2,500 have ended.
  expect(rig.settled.child.length).toBeGreaterThan(1500);
});
