import { expect, test } from "vitest";
import { Rig, shape } from "./rig.js";

/** One job of so many nodes with four cores each. */
function jobOf(nodes, pool = {}) {
  const rig = new Rig({ worker: shape(4), span: nodes, ...pool });
  const mpiOn = (name) => ({ slurm: { jobId: "7", name, stepName: name, cpusOfCores: [[0], [1], [2], [3]] } });
  const workers = Array.from({ length: nodes }, (_, at) => rig.join(shape(4), { jobId: "7", mpi: mpiOn(`n${at}`) }));
  return { rig, workers };
}

const FAILED = { outcomes: [{ error: '"exit 1"' }], busyMs: 1000 };

test("MPI tasks run side by side and beside others, each on cores of its own", () => {
  const { rig } = jobOf(1);
  rig.map("plain", 1);
  rig.map("pair", 1, { need: { ranks: 2 } });
  rig.map("single", 2, { need: { ranks: 1 } });
  expect(rig.running.map(({ placement }) => placement?.nodes[0].cpusOfRanks.flat())).toEqual([undefined, [0, 1], [2]]);
  rig.finish(1000, rig.running[1]);
  expect(rig.running.at(-1).placement.nodes[0].cpusOfRanks).toEqual([[0]]);
});

test("a task takes as few nodes as hold it, with an equal share of its memory on each", () => {
  const { rig } = jobOf(3);
  rig.map("wide", 2, { need: { ranks: 3, cores: 2, memoryBytes: 1000 } });
  expect(rig.running).toHaveLength(1);
  const [{ placement, settings }] = rig.running;
  expect(placement).toMatchObject({ coresPerRank: 2, nodes: [{ ranks: 2 }, { ranks: 1 }] });
  expect(settings.need).toMatchObject({ cores: 4, memoryBytes: 500 });
  expect(
    rig.core
      .load(0)
      .workers.map(({ running }) => running)
      .sort(),
  ).toEqual([0, 1, 1]);
});

test("the nodes of a task are of one job, or of one allocation", () => {
  for (const isOneAllocation of [false, true]) {
    const rig = new Rig({ worker: shape(4), span: 2, isOneAllocation });
    rig.join(shape(4));
    rig.join(shape(4));
    rig.map("wide", 1, { need: { ranks: 2, nodes: 2 } });
    expect(rig.running).toHaveLength(isOneAllocation ? 1 : 0);
    expect(rig.demand).toMatchObject({ nodes: 2, awaitsWholeJob: !isOneAllocation });
  }
});

test("a wide task is not starved by narrow ones that come after it", () => {
  const { rig } = jobOf(2);
  rig.map("before", 8);
  rig.map("wide", 1, { need: { ranks: 8 } });
  rig.map("after", 100);
  for (let ended = 0; ended < 8; ended++) rig.finish();
  expect(rig.names).toEqual(["wide"]);
});

test.each([
  [{ ranks: 9 }, /ranks: 9.*"pool" has 2 nodes with cores: 4.*raise the cluster's `nodes`/],
  [{ ranks: 3, nodes: 3 }, /ranks: 3, nodes: 3/],
  [{ ranks: 1, cores: 5 }, /cores: 5/],
])("%j fails before any job has started", (need, message) => {
  const rig = new Rig({ worker: shape(4), span: 2, expectsWorkers: true });
  rig.map("wide", 1, { need });
  expect(rig.settled.wide).toMatchObject([{ code: "UNSATISFIABLE", message: expect.stringMatching(message) }]);
});

test("a task is spread further once a worker has shown how large a job is", () => {
  const rig = new Rig({ worker: shape(Infinity), span: 2 });
  rig.map("wide", 1, { need: { ranks: 8 } });
  expect(rig.demand.nodes).toBe(1);
  rig.join(shape(4), { jobId: "7" });
  rig.join(shape(4), { jobId: "7" });
  expect(rig.running[0].placement.nodes).toHaveLength(2);
});

test("when another node is lost, the task waits again only once its own worker has stopped it", () => {
  const { rig, workers } = jobOf(3);
  rig.map("wide", 1, { need: { ranks: 8 } });
  const [first] = rig.running;
  const other = workers[Number(first.placement.nodes[1].name.slice(1))];
  rig.leave(other);
  expect(rig.all("cancel")).toMatchObject([{ peer: first.worker, batch: first.batch }]);
  expect(rig.running).toEqual([first]);
  rig.report(first, { returnFrom: 0 });
  expect(rig.running).toMatchObject([{ details: [{ attempt: 2 }] }]);
});

test.each([
  ["answers", FAILED.outcomes],
  ["is gone", []],
])("a failure counts only if the other node is still there: it %s", (what, expected) => {
  const { rig } = jobOf(2);
  rig.map("wide", 1, { need: { ranks: 8 } });
  rig.report(rig.running[0], FAILED);
  expect(rig.all("settled")).toEqual([]);
  const [{ peer, batch }] = rig.all("areYouThere");
  rig.core.onWorkerMessage(
    peer,
    what === "answers" ? { type: "stillHere", batch } : { type: "leaving", reason: "signal" },
    0,
  );
  const { toClients } = rig.core.decide(0);
  const outcomes = toClients.get(1).flatMap((message) => message.outcomes ?? []);
  expect(outcomes).toEqual(expected);
  expect(rig.core.state.lanes).toBe(0);
});
