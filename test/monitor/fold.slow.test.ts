import fc from "fast-check";
import { expect, test } from "vitest";
import { GiB, MiB } from "../../src/common/units.js";
import { KEPT } from "../../src/monitor/fold/fleet.js";
import { MAX_SAMPLES } from "../../src/monitor/fold/series.js";
import { MAX_CODES, NAMES_PER_CODE, SLOWEST_KEPT } from "../../src/monitor/fold/task-times.js";
import { BARS_PER_RUNNER, MAX_BARS, MAX_RUNNERS, Timeline } from "../../src/monitor/fold/timeline.js";
import { range } from "../support/local.js";
import { attempt, HOUR, job, progress, snapshotOf, span, task, worker, workerLeft } from "./events.js";

const barsOf = ({ workers }) => workers.flatMap(({ runners }) => runners.flatMap(({ bars }) => bars));

test("a job is paid for from its start, and a task counts while it runs", () => {
  const events = [
    job("submitted", 1, 0),
    job("started", 1, HOUR),
    worker(1, 2 * HOUR),
    span(1, 0, 3 * HOUR, HOUR, { cores: 2 }),
    task(1, "running", [attempt(3 * HOUR, undefined, undefined, { slot: 1, cores: 2 })]),
  ];
  const snapshot = snapshotOf(events, 4 * HOUR);
  expect([snapshot.allocatedCoreMs / HOUR, snapshot.usedCoreMs / HOUR]).toEqual([12, 4]);
  expect(snapshot.running).toMatchObject([{ item: "item1", durationMs: HOUR }]);

  // Requeued: the second wait in the queue is free.
  events.push(workerLeft(1, "signal", 4 * HOUR), job("started", 1, 10 * HOUR), worker(2, 10 * HOUR, { jobId: "1" }));
  expect(snapshotOf(events, 11 * HOUR).allocatedCoreMs / HOUR).toBe(16);
});

test("a parent's wait for its children is not busy time, while it lasts and afterwards", () => {
  const events = [
    worker(1, 0, { resources: { cores: 1, processes: 1 } }),
    task(1, "running", [attempt(0, undefined, undefined, { cores: 1 })]),
    task(2, "running", [attempt(HOUR, undefined, undefined, { slot: 1, cores: 1 })], { parent: 1 }),
    progress(HOUR, { running: 2 }),
  ];
  expect(snapshotOf(events, 3 * HOUR)).toMatchObject({ usedCoreMs: 3 * HOUR, workers: [{ running: 1 }] });

  events.push(
    span(1, 1, 3 * HOUR, 2 * HOUR),
    task(2, "done", [attempt(HOUR, 3 * HOUR, "done", { slot: 1 })], { parent: 1 }),
    span(1, 0, 4 * HOUR, 4 * HOUR, { waitedMs: 2 * HOUR }),
    task(1, "done", [attempt(0, 4 * HOUR, "done", { waitedMs: 2 * HOUR })]),
  );
  const snapshot = snapshotOf(events, 4 * HOUR);
  expect(snapshot).toMatchObject({ usedCoreMs: 4 * HOUR, byName: [{ busyMs: 4 * HOUR }] });
  expect(barsOf(snapshot).map((bar) => bar.slice(0, 3).map((ms) => ms / HOUR))).toEqual([
    [0, 4, 2],
    [1, 3, 2],
  ]);
});

test("a long run takes bounded memory, and its totals stay exact", () => {
  const events = range(2400).flatMap((id) => {
    const at = 1000 * id;
    return [
      job("submitted", id, at),
      worker(id, at),
      ...range(80).map((step) => span(id, step % 4, at + 10 * step + 10, 10, { name: `f${id}` })),
      task(id, "done", [attempt(at, at + 100 + (id % 800), "done")], { name: `f${id}`, code: `f${id}` }),
      progress(at + 900, { done: 80 * id }),
      workerLeft(id, "drained", at + 1000),
      job("ended", id, at + 1000),
    ];
  });
  const snapshot = snapshotOf(events, 2_400_000);
  expect(snapshot).toMatchObject({ allocatedCoreMs: 9_600_000, usedCoreMs: 1_920_000, isPartial: true });
  expect([snapshot.workers.length, snapshot.jobs.length]).toEqual([KEPT.workers, KEPT.jobs]);
  expect(snapshot.byName.length).toBeLessThanOrEqual(MAX_CODES + NAMES_PER_CODE + 1);
  expect(snapshot.slowest).toHaveLength(SLOWEST_KEPT);
  expect(snapshot.byName.reduce((sum, { tasks }) => sum + tasks, 0)).toBe(192_000);
  expect([snapshot.slowest[0].durationMs, snapshot.slowest.at(-1).durationMs]).toEqual([899, 883]);
  expect(snapshot.samples.length).toBeLessThanOrEqual(MAX_SAMPLES);
  expect(snapshot.samples[0].at).toBe(0);
  expect(snapshot.workers.flatMap(({ runners }) => runners).length).toBeLessThanOrEqual(MAX_RUNNERS);
  expect(snapshot.workers.at(-1).runners).toHaveLength(4);
  expect(barsOf(snapshot).length).toBeLessThanOrEqual(MAX_BARS);
});

test("tasks with names of their own keep their function's colour, and their names take bounded room", () => {
  const spans = range(50_000).map((step) => {
    const busyMs = step === 49_999 ? HOUR : 10;
    return span(1, 0, 10 * step + busyMs, busyMs, { taskName: `sample ${step} ${"x".repeat(100)}` });
  });
  const snapshot = snapshotOf([worker(1, 0), ...spans], 2 * HOUR);
  expect(snapshot.names).toEqual(["f"]);
  expect(barsOf(snapshot).at(-1)[6]).toMatch(/^sample 49999 x{35}$/);
  expect(barsOf(snapshot).length).toBeLessThanOrEqual(BARS_PER_RUNNER);
});

test("merged bars keep every task, failure and cut-off, and never overlap", () => {
  const steps = fc.array(
    fc.record({ pause: fc.nat(5000), busyMs: fc.nat(9000), failures: fc.nat(2), isCutOff: fc.boolean() }),
    {
      minLength: 1,
    },
  );
  const property = fc.property(steps, (pattern) => {
    const timeline = new Timeline(0);
    let [now, failures, cutOffs] = [0, 0, 0];
    for (let at = 0; at < 5 * BARS_PER_RUNNER; at++) {
      const step = pattern[at % pattern.length];
      timeline.add(
        span(1, 0, (now += step.pause), step.busyMs, { tasks: 2, failures: step.failures, isCutOff: step.isCutOff }),
      );
      cutOffs += Number(step.isCutOff);
      failures += step.failures;
    }
    const [[, bars]] = timeline.runnersOf("1");
    const sum = (field) => bars.reduce((total, bar) => total + (bar[field] ?? 0), 0);
    expect([sum(4), sum(5), sum(7)]).toEqual([10 * BARS_PER_RUNNER, failures, cutOffs]);
    expect(bars.length).toBeLessThanOrEqual(BARS_PER_RUNNER);
    expect(bars.every(([start, end], at) => start <= end && start >= (bars[at - 1]?.[1] ?? 0))).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test.each([
  ["a few names", ["a", "b", "b"], { b: 2, a: 1 }],
  [
    "many names that start alike",
    range(40).map((n) => `${n < 30 ? "align" : "sort"} s${n}`),
    { "align…": 30, "sort…": 10 },
  ],
  ["many names that do not", range(26).map((n) => String.fromCharCode(97 + n).repeat(2)), { f: 26 }],
  ["tasks with and without names", ["a", "f", "f"], { f: 2, a: 1 }],
])("the table by name, for %s", (_, names, counts) => {
  const events = names.flatMap((name, id) => [
    span(1, 0, 200 * id + 200, 200),
    task(id, "done", [attempt(200 * id, 200 * id + 200, "done")], { name }),
  ]);
  const rows = snapshotOf([worker(1, 0), ...events]).byName.map(({ name, tasks, busyMs }) => [name, tasks, busyMs]);
  expect(rows).toEqual(Object.entries(counts).map(([name, count]) => [name, count, 200 * count]));
});

test("a task that is tried again counts once, with the time of all its attempts", () => {
  const [first, second] = [attempt(0, 300, "failed"), attempt(300, 500, "done", { number: 2, peakBytes: GiB })];
  const { byName } = snapshotOf([
    span(1, 0, 300, 300, { failures: 1 }),
    task(1, "waiting", [first], { name: "a" }),
    task(1, "running", [first, { ...second, endedAt: undefined, end: undefined }], { name: "a" }),
    span(1, 0, 500, 200),
    task(1, "done", [first, second], { name: "a" }),
  ]);
  expect(byName).toEqual([{ name: "a", code: "f", tasks: 1, failed: 0, busyMs: 500, longestMs: 300, peakBytes: GiB }]);
});

test("a lost worker is explained, and those that go while the cluster closes are not", () => {
  const { workers, jobs } = snapshotOf([
    ...[1, 2].flatMap((id) => [job("submitted", id, 0), worker(id, 0)]),
    {
      type: "usage",
      at: 1000,
      workerId: "1",
      usage: { cpuMs: 0, rssBytes: 15 * GiB, peakBytes: 0, runnerPeakBytes: 0 },
    },
    span(1, 0, 3000, 2000, { tasks: 0, isCutOff: true }),
    task(7, "waiting", [attempt(1000, 3000, "workerLost")]),
    workerLeft(1, "lost", 3000),
    job("ended", 1, 4000, { state: "OUT_OF_MEMORY" }),
    { type: "closing", at: 5000 },
    workerLeft(2, "lost", 5100),
  ]);
  expect(workers[0].explanation).toBe(
    "It vanished, or stopped answering. Its job ended as OUT_OF_MEMORY. " +
      "It used 15 GiB of 16 GiB when it was measured, 2s before. That cut off 1 task: f (item7).",
  );
  expect(workers[0].runners[0].bars).toEqual([[1000, 3000, 2000, 0, 0, 0, "", 1]]);
  expect([workers[1].state, workers[1].explanation]).toEqual(["drained", undefined]);
  expect(jobs).toMatchObject([{ isTroubled: true }, { state: "CLOSED", isTroubled: false }]);
});

test("a lost run ends when it was last heard of, and what ran then is cut off", () => {
  const events = [job("submitted", 1, 0, { state: "RUNNING" }), worker(1, 0), task(1, "running", [attempt(0)])];
  const snapshot = snapshotOf([...events, progress(9000, { cutOff: 1 })], HOUR, "lost");
  expect(snapshot).toMatchObject({ now: 9000, isClosed: true, end: undefined, allocatedCoreMs: 36_000 });
  expect(barsOf(snapshot)).toEqual([[0, 9000, 9000, 0, 0, 0, "", 1]]);
  expect([snapshot.workers[0].state, snapshot.jobs[0].state]).toEqual(["unknown", "last seen RUNNING"]);
});

function requestsAfter({ slots = 4, busyMs = HOUR, resources, cores = 1, endsAt, shortages = [], ...more }) {
  const usage = { cpuMs: slots * busyMs, rssBytes: MiB, peakBytes: 12 * GiB, runnerPeakBytes: 3 * GiB, ...more };
  const events = [
    worker(1, 0, { resources, endsAt }),
    ...range(slots).map((slot) => span(1, slot, HOUR, busyMs, { cores })),
    ...shortages.map((shortage) => ({ type: "shortage", at: HOUR, shortage: { workerId: "1", ...shortage } })),
    { type: "usage", at: HOUR, workerId: "1", usage },
  ];
  return snapshotOf(events, HOUR).advice.flatMap(({ request }) => request ?? []);
}

test.each([
  ["a request that was well used", {}, []],
  ["too much memory", { peakBytes: 4 * GiB, runnerPeakBytes: GiB }, ['memory: "5GB"']],
  ["too little memory", { peakBytes: 15 * GiB, runnerPeakBytes: 4 * GiB }, ['memory: "20GB"']],
  ["one large runner, whose heap must still fit", { peakBytes: 4 * GiB, runnerPeakBytes: 3.5 * GiB }, []],
  ["memory that was not measured", { peakBytes: 0, runnerPeakBytes: 0 }, []],
  ["idle workers", { busyMs: HOUR / 4 }, ["cluster.adapt()"]],
  ["idle runners", { slots: 1 }, ["cluster.adapt()", "cores: 1, processes: 1"]],
  ["tasks that use one of their cores", { slots: 1, cores: 4, resources: { processes: 1 } }, ["processes: 4"]],
  ["a long walltime", { endsAt: 24 * HOUR }, ['walltime: "90m"']],
  [
    "a kill, with a low peak",
    { peakBytes: GiB, runnerPeakBytes: GiB, shortages: [{ kind: "killed" }] },
    ['memory: "32GB"'],
  ],
  [
    "runners that memory kept idle",
    { slots: 1, shortages: [{ kind: "throttled", wantedBytes: 39.5 * GiB }] },
    ['memory: "40GB"'],
  ],
  ["a task that was cut off", { endsAt: HOUR, shortages: [{ kind: "cutOff" }] }, ['walltime: "120m"']],
  ["tasks too long to start", { endsAt: 24 * HOUR, shortages: [{ kind: "tooLong" }] }, ['walltime: "2880m"']],
])("the advice on %s", (_, run, requests) => {
  expect(requestsAfter(run)).toEqual(requests);
});
