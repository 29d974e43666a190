import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { LogLines } from "../../../src/client/progress/displays.js";
import { describeProgress, fitToTerminal } from "../../../src/client/progress/line.js";
import { ProgressTotals } from "../../../src/client/progress/totals.js";
import { notify } from "../../../src/common/notify.js";

const NOON = new Date(2030, 0, 15, 12);
const HOUR = 3_600_000;
const pending = (reason, expectedStartAt) => ({
  id: "1",
  pool: "default",
  phase: "pending",
  state: "PENDING",
  reason,
  expectedStartAt,
});
const waiting = (jobs, elapsedMs = 65_000) => {
  return { done: 0, failed: 0, total: 1200, elapsedMs, waitedMs: elapsedMs, status: { workers: 0, slots: 0, jobs } };
};

test("while it waits, the line gives the jobs' state, reason and expected start", () => {
  const jobs = [pending("Resources", +NOON + HOUR), pending("Priority", +NOON + 2 * HOUR), pending("Priority")];
  expect(describeProgress(waiting(jobs), NOON)).toBe(
    "0/1,200 done, waiting 1m 5s: 2 jobs PENDING (Priority), 1 PENDING (Resources), expected start 13:00",
  );
  expect(describeProgress(waiting([pending("BeginTime", +NOON + 50 * HOUR)]), NOON)).toMatch(
    /expected start Jan 17 14:00$/,
  );
});

test("the line starts with the name that all unsettled tasks have, as plain text", () => {
  const lineOf = (...labels) => {
    const totals = new ProgressTotals(0);
    const counts = { done: 0, failed: 0, unsettled: 1, upcoming: 0 };
    for (const label of labels) totals.add({ label, counts, session: waiting([]) }, { countsEarlierTasks: true });
    return describeProgress(totals.read(0), NOON);
  };
  expect(lineOf("align", "align")).toMatch(/^align: 0\/2 done/);
  expect(lineOf("align", "sort")).toMatch(/^0\/2 done/);
  expect(lineOf("align", undefined)).toMatch(/^0\/2 done/);
  expect(lineOf(`a\n\x1b[2J${"b".repeat(100)}`)).toMatch(/^a\?\?\[2Jb{23}\.\.\.: 0\/1 done/);
});

test("whatever the batch system says, the line is plain and fits", () => {
  const property = fc.property(fc.string({ unit: "binary" }), fc.integer({ min: 1, max: 200 }), (reason, columns) => {
    const reading = waiting([pending(`\x1b[2J${reason}`)]);
    const line = fitToTerminal(describeProgress(reading, NOON), reading, columns);
    expect(line).toMatch(/^[ -~]*$/);
    expect(line.length).toBeLessThan(columns);
  });
  fc.assert(property, { seed: 1 });
});

function trackedGroupOf(total) {
  const group = { counts: { done: 0, failed: 0, unsettled: total, upcoming: 0 }, session: {} };
  const totals = new ProgressTotals(0);
  totals.add(group, { countsEarlierTasks: true });
  return (now, workers, done, all = total) => {
    group.session.status = { workers, slots: workers, jobs: [] };
    group.counts = { ...group.counts, done, unsettled: all - done };
    return totals.read(now);
  };
}

test("the rate leaves out the wait in the queue, and follows a change of pace", () => {
  const read = trackedGroupOf(10_000);
  read(HOUR, 0, 0);
  expect(read(HOUR + 10_000, 1, 100)).toMatchObject({ rate: 10, leftMs: 990_000 });
  read(HOUR + 20_000, 5, 600);
  expect(read(HOUR + 30_000, 5, 1100).rate).toBe(50);
});

test("a wave of long tasks is not taken for a high rate", () => {
  const read = trackedGroupOf(1000);
  for (let second = 0; second < 100; second++) read(HOUR + 1000 * second, 100, second);
  expect(read(HOUR + 100_000, 100, 100).leftMs / HOUR).toBeCloseTo(9.25);
});

test("no share or time left is given while tasks are still being added", () => {
  const read = trackedGroupOf(1);
  for (let done = 1; done < 20; done++)
    expect(describeProgress(read(200 * done, 1, done, done + 1), NOON)).not.toMatch(/%|left/);
});

test("a log gets few lines: more when the reason changes, none just after a notice", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const seconds = [];
  let second = 0;
  const write = vi
    .spyOn(process.stderr, "write")
    .mockImplementation((text) => text.includes("done") && seconds.push(second));
  const log = new LogLines();
  onTestFinished(() => void (log.end(waiting([])), write.mockRestore(), vi.useRealTimers()));
  for (; second <= 2000; second++, vi.advanceTimersByTime(1000)) {
    if (second === 5) notify("Something is amiss.");
    log.show(waiting([pending(second < 500 ? "Priority" : "Resources")], 1000 * second));
  }
  expect(seconds).toEqual([15, 45, 135, 405, 500, 1100, 1700]);
});
