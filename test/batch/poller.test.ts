import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Poller } from "../../src/batch/poller.js";

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

function watch(query, selection = { ids: ["1"] }) {
  const times = [];
  const system = { query: async () => (times.push(Date.now()), query()) };
  return { times, poller: new Poller(system, { selection: () => selection, minimumMs: 1000, maximumMs: 3000 }) };
}

test("backs off while nothing changes, and is quick again after a change", async () => {
  const { times, poller } = watch(() => [{ id: "1", state: Date.now() < 10_000 ? "PENDING" : "RUNNING" }]);
  poller.pollSoon();
  await vi.advanceTimersByTimeAsync(13_000);
  expect(times).toEqual([1000, 2000, 3500, 5750, 8750, 11_750, 12_750]);
});

test.each([
  [undefined, 30_000],
  [10, 300],
  [60_000, 60_000],
])("with a shortest pause of %s ms, the pause grows to %i ms", async (minimumMs, longestMs) => {
  const times = [];
  const system = { query: async () => (times.push(Date.now()), []) };
  new Poller(system, { selection: () => ({ ids: ["1"] }), minimumMs }).pollSoon();
  await vi.advanceTimersByTimeAsync(10 * longestMs);
  expect(times.at(-1) - times.at(-2)).toBe(longestMs);
});

test("keeps to the shortest pause however often it is hurried, until it is stopped", async () => {
  const { times, poller } = watch(() => []);
  for (let count = 0; count < 35; count++) {
    poller.pollSoon();
    await vi.advanceTimersByTimeAsync(100);
  }
  poller.stop();
  expect([times, vi.getTimerCount()]).toEqual([[1000, 2000, 3000], 0]);
});

test("reports a failed query as no answer, and goes on", async () => {
  const { poller } = watch(() => (Date.now() < 2000 ? Promise.reject(new Error("down")) : []));
  const heard = [];
  poller.on("failure", ({ message }) => heard.push(message)).on("answer", ({ askedAt }) => heard.push(askedAt));
  poller.pollSoon();
  await vi.advanceTimersByTimeAsync(3000);
  expect(heard).toEqual(["down", 2500]);
});

test("answers those who ask during a query from one later query", async () => {
  const { times, poller } = watch(() => new Promise((resolve) => setTimeout(resolve, 500, [])));
  const answers = Promise.all([poller.poll(), poller.poll(), poller.poll()]);
  await vi.advanceTimersByTimeAsync(5000);
  expect((await answers).map(({ askedAt }) => askedAt)).toEqual([0, 500, 500]);
  expect(times).toEqual([0, 500]);
});

test("asks nothing about no jobs", async () => {
  const { times, poller } = watch(() => [], { ids: [] });
  expect([(await poller.poll()).jobs.size, times]).toEqual([0, []]);
});
