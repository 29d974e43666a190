import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { cancelAtClose } from "../../src/cluster/backends/batch/closing.js";
import { JobLedger } from "../../src/cluster/backends/batch/job-ledger.js";

beforeEach(() => {
  vi.useFakeTimers();
});
afterEach(() => {
  vi.useRealTimers();
});

/** Closes with job 1 in its epilogue, on a fake system whose queue shows it in these phases, and then in the last. */
async function close(phases, { hasSignOfEnd = false, isLost = false } = {}) {
  const events = [];
  const system = {
    query: async () => {
      const phase = phases.length > 1 ? phases.shift() : phases[0];
      events.push(phase);
      return phase === "omitted" ? [] : [{ id: "1", tag: "bp-1", phase, state: phase }];
    },
    cancel: async () => void events.push("cancel"),
  };
  const ledger = new JobLedger("bp-");
  ledger.add({ id: "1", knownAt: Date.now() });
  const notices = [];
  const closing = cancelAtClose({
    system,
    tagPrefix: "bp-",
    ledger,
    lostIds: new Set(isLost ? ["1"] : []),
    sparedIds: new Set(["1"]),
    hasSignOfEnd: async () => hasSignOfEnd,
    mayHaveUnknownJobs: false,
    notify: (notice) => notices.push(notice),
  });
  await vi.runAllTimersAsync();
  expect(await closing).toBe(true);
  return { events, notices };
}

test.each(["omitted", "pending"])("a job that one answer shows as %s keeps its epilogue", async (phase) => {
  const { events } = await close([phase, "running", "ended"]);
  expect(events).toEqual([phase, "running", "ended", "cancel"]);
});

test("an omitted job is not waited for, if its records or its log show its end", async () => {
  expect(await close(["omitted"], { hasSignOfEnd: true })).toEqual({ events: ["omitted", "cancel"], notices: [] });
});

test("a job that nothing tells of is cancelled when its time is up", async () => {
  const { events, notices } = await close(["omitted"]);
  expect([events.at(-1), notices.at(-1)]).toEqual(["cancel", expect.stringContaining("may not have finished")]);
});

test("a job that was written off is waited for only if the queue lists it again", async () => {
  expect((await close(["running", "ended"], { isLost: true })).events).toEqual(["running", "ended", "ended"]);
  expect((await close(["omitted"], { isLost: true })).notices).toEqual([]);
});
