import { expect, test } from "vitest";
import { range } from "../support/local.js";
import { HOUR, progress, snapshotOf } from "./events.js";

/** Four runners end ten tasks a second, of 1,000. */
const steady = (seconds) =>
  range(2 * seconds + 1).map((step) => progress(500 * step, { done: 5 * step, running: 4, waiting: 996 - 5 * step }));

test("a steady run has its rate and its time left, which twice the runners halve", () => {
  expect(snapshotOf(steady(40), 40_000).pace).toMatchObject({ tasksPerSecond: 10, leftMs: 60_000 });
  const doubled = progress(40_001, { done: 400, running: 8, waiting: 592 });
  expect(snapshotOf([...steady(40), doubled], 40_001).pace.leftMs).toBeCloseTo(30_000, -1);
});

test("in a stall the rate falls to zero, also in the chart, and there is no estimate", () => {
  expect(snapshotOf(steady(40), 43_000).pace.tasksPerSecond).toBeLessThan(7);
  expect(snapshotOf(steady(40), 46_000).pace).toEqual({
    tasksPerSecond: 0,
    lastEndedAt: 40_000,
    whyUnknown: "no task has ended for 6s",
  });
  const { samples } = snapshotOf([...steady(40), progress(HOUR, { done: 405, running: 4 })], HOUR);
  const inStall = samples.filter(({ at }) => at > 40_000 && at < HOUR);
  expect(new Set(inStall.map(({ completed }) => completed))).toEqual(new Set([400]));
  expect(inStall.at(-1).at).toBeGreaterThan(0.99 * HOUR);
});

test("the pause between waves of long tasks is no stall, and time in the queue does not count", () => {
  const waves = [progress(HOUR, { running: 4, waiting: 8 }), progress(2 * HOUR, { done: 4, running: 4, waiting: 4 })];
  expect(snapshotOf(waves, 2.5 * HOUR).pace.leftMs).toBe(1.5 * HOUR);
  expect(snapshotOf(waves, 4.5 * HOUR).pace.whyUnknown).toBe("no task has ended for 2h 30m");
});

test("quick tasks that have ended say nothing about the slow ones of the next map", () => {
  const events = [progress(500, { running: 4, waiting: 4996 }), progress(1000, { done: 5000 })];
  events.push(progress(1500, { done: 5000, running: 4, waiting: 36 }));
  expect(snapshotOf(events, 3000).pace.whyUnknown).toBe("none of the new tasks has ended");
  events.push(progress(3500, { done: 5004, running: 4, waiting: 32 }));
  expect(snapshotOf(events, 3500).pace.leftMs).toBe(18_000);
});

test.each([
  ["no task has ended yet", progress(1000, { running: 4, waiting: 9 })],
  ["no worker is connected", progress(1000, { done: 5, waiting: 9 }, { workers: 0 })],
  ["a stream has more items to take", progress(1000, { done: 5, running: 4 }, { isOpenEnded: true })],
])("it cannot tell the time left if %s", (why, event) => {
  const { leftMs, whyUnknown } = snapshotOf([event], 1000).pace;
  expect([leftMs, whyUnknown]).toEqual([undefined, why]);
});
