import fc from "fast-check";
import { expect, test } from "vitest";
import { GiB, MiB } from "../../src/common/units.js";
import { KEPT, Recorder } from "../../src/monitor/recorder.js";
import { MAX_SAMPLES } from "../../src/monitor/series.js";
import { takeSnapshot } from "../../src/monitor/take-snapshot.js";
import { BARS_PER_RUNNER, MAX_BARS, MAX_RUNNERS, Timeline } from "../../src/monitor/timeline.js";
import { failure } from "../../src/values/failure.js";
import { range } from "../support/local.js";

const HOUR = 3_600_000;
const IDLE = { workers: [], unfinished: 0, completed: 0, failed: 0 };
const worker = (id, joinedAt, resources = {}, endsAt = Infinity) => ({
  ...{ id: String(id), jobId: String(id), pool: "default", host: "node", joinedAt, endsAt },
  resources: { cores: 4, processes: 4, memoryBytes: 16 * GiB, ...resources },
});
const span = (id, slot, endedAt, busyMs, more = {}) => {
  return { workerId: String(id), slot, name: "f", cores: 1, endedAt, busyMs, tasks: 1, failures: 0, ...more };
};
const snapshotOf = (recorder, now, running = []) =>
  takeSnapshot({ recorder, load: () => IDLE, running: () => running, jobs: () => [] }, now);
const barsOf = ({ workers }) => workers.flatMap(({ runners }) => runners.flatMap(({ bars }) => bars));

test("a job is paid for from its start, and a task counts while it runs", () => {
  const recorder = new Recorder(0);
  recorder.onJob("jobSubmitted", { id: "1" }, 0);
  recorder.onJob("jobStarted", { id: "1" }, HOUR);
  recorder.onWorkerJoined(worker(1, 2 * HOUR));
  recorder.onSpans([span(1, 0, 3 * HOUR, HOUR, { cores: 2 })]);
  const snapshot = snapshotOf(recorder, 4 * HOUR, [span(1, 1, 4 * HOUR, 2 * HOUR, { tasks: 0 })]);
  expect([snapshot.allocatedCoreMs / HOUR, snapshot.usedCoreMs / HOUR]).toEqual([12, 4]);

  // Requeued: the second wait in the queue is free.
  recorder.onWorkerLeft("1", "signal", 4 * HOUR);
  recorder.onJob("jobStarted", { id: "1" }, 10 * HOUR);
  recorder.onWorkerJoined({ ...worker(2, 10 * HOUR), jobId: "1" });
  expect(snapshotOf(recorder, 11 * HOUR).allocatedCoreMs / HOUR).toBe(16);
});

test("a long run takes bounded memory, and its totals stay exact", () => {
  const recorder = new Recorder(0);
  const error = { name: "f", at: 0, failure: failure("TIMEOUT", "late") };
  for (const id of range(5000)) {
    const at = 1000 * id;
    recorder.onJob("jobSubmitted", { id: String(id) }, at);
    recorder.onWorkerJoined(worker(id, at));
    recorder.onSpans(range(80).map((step) => span(id, step % 4, at + 10 * step + 10, 10)));
    recorder.onFailures([error]);
    recorder.onLoad(IDLE, at);
    recorder.onWorkerLeft(String(id), "drained", at + 1000);
    recorder.onJob("jobEnded", { id: String(id) }, at + 1000);
  }
  const snapshot = snapshotOf(recorder, 5_000_000);
  expect(snapshot).toMatchObject({ allocatedCoreMs: 20_000_000, usedCoreMs: 4_000_000, isPartial: true });
  expect([snapshot.workers, snapshot.jobs, snapshot.failures].map(({ length }) => length)).toEqual(Object.values(KEPT));
  expect(snapshot.failures[0]).toMatchObject({ number: 5000, message: "BatchpoolError: late" });
  expect(snapshot.samples.length).toBeLessThanOrEqual(MAX_SAMPLES);
  expect(snapshot.samples[0].at).toBe(0);
  expect(snapshot.workers.flatMap(({ runners }) => runners).length).toBeLessThanOrEqual(MAX_RUNNERS);
  expect(snapshot.workers.at(-1).runners).toHaveLength(4);
  expect(barsOf(snapshot).length).toBeLessThanOrEqual(MAX_BARS);
});

test("tasks with names of their own keep their function's colour, and their names take bounded room", () => {
  const recorder = new Recorder(0);
  recorder.onWorkerJoined(worker(1, 0));
  for (const step of range(50_000)) {
    const busyMs = step === 49_999 ? HOUR : 10;
    recorder.onSpans([span(1, 0, 10 * step + busyMs, busyMs, { taskName: `sample ${step} ${"x".repeat(100)}` })]);
  }
  const snapshot = snapshotOf(recorder, 2 * HOUR);
  expect(snapshot.names).toEqual(["f"]);
  expect(barsOf(snapshot).at(-1)[6]).toMatch(/^sample 49999 x{35}$/);
  expect(barsOf(snapshot).length).toBeLessThanOrEqual(BARS_PER_RUNNER);
});

test("merged bars keep every task and failure, and never overlap", () => {
  const steps = fc.array(fc.record({ pause: fc.nat(5000), busyMs: fc.nat(9000), failures: fc.nat(2) }), {
    minLength: 1,
  });
  const property = fc.property(steps, (pattern) => {
    const timeline = new Timeline(0);
    let [now, failures] = [0, 0];
    for (let at = 0; at < 5 * BARS_PER_RUNNER; at++) {
      const step = pattern[at % pattern.length];
      timeline.add(span(1, 0, (now += step.pause), step.busyMs, { tasks: 2, failures: step.failures }));
      failures += step.failures;
    }
    const [[, bars]] = timeline.runnersOf("1");
    const sum = (field) => bars.reduce((total, bar) => total + bar[field], 0);
    expect([sum(4), sum(5)]).toEqual([10 * BARS_PER_RUNNER, failures]);
    expect(bars.length).toBeLessThanOrEqual(BARS_PER_RUNNER);
    expect(bars.every(([start, end], at) => start <= end && start >= (bars[at - 1]?.[1] ?? 0))).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

function requestsAfter({ slots = 4, busyMs = HOUR, resources, cores = 1, endsAt, shortages = [], ...usage }) {
  const recorder = new Recorder(0);
  recorder.onWorkerJoined(worker(1, 0, resources, endsAt));
  recorder.onSpans(range(slots).map((slot) => span(1, slot, HOUR, busyMs, { cores })));
  const measured = { cpuMs: slots * busyMs, rssBytes: MiB, peakBytes: 12 * GiB, runnerPeakBytes: 3 * GiB, ...usage };
  recorder.onShortages(shortages.map((shortage) => ({ workerId: "1", ...shortage })));
  recorder.onUsage("1", measured, HOUR);
  return snapshotOf(recorder, HOUR).advice.flatMap(({ request }) => request ?? []);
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
