// Which jobs are cancelled, given what the queue says. The batch system is a mock.
import { afterEach, expect, test, vi } from "vitest";
import { cancelOwnJobs, describeRemains, howToCancel } from "../../src/batch/cancellation.js";
import { createBatchSystem } from "../../src/batch/registry.js";

afterEach(() => void vi.useRealTimers());

const tagPrefix = "bp0123456789ab-";
const HOUR_MS = 3_600_000;
const ownJob = ({ ageMs = HOUR_MS, ...fields } = {}) => ({
  ...{ id: "7", name: "fit", script: "/ours.sh", knownAt: Date.now() - ageMs },
  ...fields,
});
const listed = (fields) => ({ id: "7", phase: "pending", state: "PENDING", ...fields });
const broken = () => Promise.reject(new Error("No status here."));

async function cancel(jobs, query, { cancelsByName, ...order } = {}) {
  const calls = [];
  const notices = [];
  const system = {
    cancelsByName,
    query,
    cancel: async (ids, { name }) => calls.push([name ?? "any", ...ids].join(" ")),
  };
  const notify = (message) => notices.push(message);
  const report = await cancelOwnJobs(system, { tagPrefix, jobs, trustsNewIds: true, notify, ...order });
  return { ...report, calls, notices, remains: describeRemains(system, report) };
}

test.each([
  ["has our tag", {}, { tag: `${tagPrefix}1`, name: "renamed", script: "/copy.sh" }, "cancelled"],
  ["has another cluster's tag", { ageMs: 0 }, { tag: "bpba9876543210-1", name: "fit" }, "spared"],
  ["has lost its tag", {}, { name: "fit", script: "/ours.sh" }, "cancelled"],
  ["has lost its tag and its name", {}, { name: "renamed", script: "/ours.sh" }, "cancelled"],
  ["has lost its tag, and runs a wrapper's copy", {}, { name: "fit", script: "/copy.sh" }, "cancelled"],
  ["has a name that only looks tagged", { name: "a+b" }, { name: "a+b", tag: "b" }, "cancelled"],
  ["has our name, and not the script it had", { wasListed: true }, { name: "fit", script: "" }, "spared"],
  ["has another name and script, however new", { ageMs: 0 }, { name: "thesis", script: "" }, "reported"],
  ["has another name", {}, { name: "thesis" }, "reported"],
  ["was renamed as it was submitted", { ageMs: 0 }, { name: "renamed" }, "cancelled"],
  ["is not described", { wasListed: true }, {}, "cancelled"],
  ["is not described, and is days old", { ageMs: 48 * HOUR_MS }, {}, "reported"],
  ["has ended", {}, { tag: `${tagPrefix}1`, phase: "ended" }, "spared"],
])("a listed job that %s", async (_, job, row, fate) => {
  const { calls, notices, remains } = await cancel([ownJob(job)], async () => [listed(row)]);
  expect(calls).toEqual(fate === "cancelled" ? ["any 7"] : []);
  expect(notices).toEqual(fate === "reported" ? [expect.stringMatching(/left alone.*: 7\./)] : []);
  expect(remains).toBeUndefined();
});

test("after a host's failure, being new is no evidence", async () => {
  const jobs = [ownJob({ ageMs: 0 })];
  expect((await cancel(jobs, async () => [listed({ name: "thesis" })], { trustsNewIds: false })).calls).toEqual([]);
  expect((await cancel(jobs, broken, { trustsNewIds: false, cancelsByName: true })).calls).toEqual(["fit 7"]);
});

const MIXED = () => [ownJob({ id: "1", ageMs: 0 }), ownJob({ id: "2" }), ownJob({ id: "3", ageMs: 48 * HOUR_MS })];

test.each([
  ["omits them", async () => []],
  ["does not answer", broken],
])("if the queue %s, a system that checks names cancels jobs of any age", async (_, query) => {
  expect(await cancel(MIXED(), query, { cancelsByName: true })).toMatchObject({
    calls: ["any 1", "fit 2 3"],
    remaining: [],
  });
});

test("any other system is never given an old id that the queue has not vouched for", async () => {
  expect(await cancel(MIXED(), async () => [])).toMatchObject({ calls: ["any 1 2"], cancelled: [], remaining: [] });
  expect(await cancel(MIXED(), broken)).toMatchObject({
    calls: ["any 1 2"],
    remaining: ["3"],
    remains: expect.stringMatching(/old enough.*No status here[^]*: 3$/),
  });
});

test("a status command that hangs delays the known jobs by seconds, and its late answer finds the others", async () => {
  vi.useFakeTimers();
  const calls = [];
  const rows = [listed({ tag: `${tagPrefix}1` }), listed({ id: "8", tag: `${tagPrefix}2` })];
  const system = {
    query: () => new Promise((resolve) => setTimeout(resolve, 50_000, rows)),
    cancel: async (ids) => calls.push(ids),
  };
  const cancelling = cancelOwnJobs(system, { tagPrefix, jobs: [ownJob()], trustsNewIds: true });
  await vi.advanceTimersByTimeAsync(3000);
  expect(calls).toEqual([["7"]]);
  await vi.advanceTimersByTimeAsync(47_000);
  expect(await cancelling).toMatchObject({ cancelled: ["7", "8"], remaining: [] });
  expect(calls).toEqual([["7"], ["8"]]);
});

test.each([
  ["is days old", { ageMs: 48 * HOUR_MS }, true],
  ["dates from before a host's failure", {}, false],
])("an id that %s waits for a slow status command, which may show another run's job", async (_, age, trustsNewIds) => {
  vi.useFakeTimers();
  const rows = [listed({ tag: "bpba9876543210-1", name: "fit" })];
  const query = () => new Promise((resolve) => setTimeout(resolve, 50_000, rows));
  const jobs = [ownJob(age), ownJob({ ...age, id: "8" })];
  const cancelling = cancel(jobs, query, { cancelsByName: true, trustsNewIds });
  await vi.advanceTimersByTimeAsync(50_000);
  expect(await cancelling).toMatchObject({ calls: ["fit 8"], remaining: [] });
});

test("some jobs can be cancelled without the others, and then no name is checked", async () => {
  const query = async () => [listed({ id: "8", tag: `${tagPrefix}1` })];
  expect((await cancel([ownJob()], query, { sparesOthers: true, cancelsByName: true })).calls).toEqual(["any 7"]);
});

test.each([
  ["slurm", {}, ["7", "8_1"], "scancel 7 8_1"],
  ["slurm", { clusters: ["far"] }, ["7"], "scancel --clusters=far 7"],
  ["slurm", { cancelCommand: ["my cancel", "-q"] }, ["7"], "'my cancel' -q 7\nor:\n  scancel 7"],
  ["pbs", {}, ["7.s", "8[1].s"], "qdel 7.s; qdel '8[1].s'"],
  ["moab", {}, ["7"], "canceljob 7"],
  ["sge", {}, ["7", "8.1"], "qdel 7 8.1"],
  ["lsf", {}, ["7", "8[1]"], "bkill 7 '8[1]'"],
  ["htcondor", { submitArgs: ["-name", "far"] }, ["7.0"], "condor_rm -name far 7.0"],
])("the command that cancels jobs on %s %j", (name, settings, ids, command) => {
  expect(howToCancel(createBatchSystem(name, settings), ids)).toBe(`To cancel them yourself, run:\n  ${command}`);
});
