// How a stage meets refusals, lost replies and dead submitters. The batch system is a mock, and the clock is the test's.
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { describeCustomSystem } from "../../src/batch/systems/custom/description.js";
import { readManifest } from "../../src/stage/manifest.js";
import { prepareStage } from "../../src/stage/prepare.js";
import { OpenStage } from "../../src/stage/stage.js";
import { scratchDirectory } from "../support/scratch.js";
import { column } from "./contract.js";
import { MockSystem } from "./fixtures/mock-system.js";

const pass = (ms) => vi.setSystemTime(Date.now() + ms);
vi.mock("node:timers/promises", async (original) => ({ ...(await original()), setTimeout: async (ms) => pass(ms) }));
vi.mock("../../src/common/notify.js");
beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());

const jobsNamed = (names) => [...names].map((name) => ({ name, command: "true" }));

/** A stage that is not started yet. It polls only when the test asks for its status. */
async function newStage(names, fates, options) {
  const system = new MockSystem(fates);
  const settings = { system, directory: scratchDirectory(), pollInterval: "1h", ...options };
  const prepared = await prepareStage("s", jobsNamed(names), settings);
  return { system, stage: new OpenStage(prepared), reopen: () => new OpenStage(prepared) };
}

/** The stage's jobs after it has been polled once a second for so long. */
async function jobsAfter(seconds, stage) {
  let status;
  for (let second = 0; second < seconds; second++) {
    pass(1000);
    status = await stage.status();
  }
  return status.jobs;
}

const pausesOf = ({ submissions }) => submissions.slice(1).map(({ at }, index) => at - submissions[index].at);

test("`commandTimeout` reaches the adapter and the manifest, and is refused beside a ready adapter", async () => {
  const options = { system: "lsf", directory: scratchDirectory(), commandTimeout: "5s" };
  const { manifest } = await prepareStage("s", jobsNamed("a"), options);
  expect(manifest.system).toEqual({ name: "lsf", settings: { commandTimeoutMs: 5000 } });
  await expect(newStage("a", [], { commandTimeout: "5s" })).rejects.toThrow("Give `commandTimeoutMs` to it");
});

test("a refusal that passes, after an earlier success, is tried again and cancels nothing", async () => {
  const { system, stage } = await newStage("abc", ["accepted", "refused"]);
  await stage.start();
  expect(column(system.queue, "id")).toEqual(["1", "3", "4"]);
  expect(pausesOf(system)).toEqual([0, 2000, 0]);
});

test("a refusal that stays is final the third time, and leaves no job", async () => {
  const { system, stage } = await newStage("abc", ["accepted", "refused", "refused", "refused"]);
  await expect(stage.start()).rejects.toThrow("The mock says: refused.");
  expect(pausesOf(system)).toEqual([0, 2000, 4000]);
  expect(system.queue).toEqual([]);
});

test("the first job's refusal is final at once, after its array has been split", async () => {
  const { system, stage } = await newStage("abcd", ["refused", "refused", "refused"], { jobArray: true });
  await expect(stage.start()).rejects.toThrow("refused");
  expect(column(system.submissions, "count")).toEqual([4, 2, 1]);
  expect(pausesOf(system)).toEqual([0, 0]);
});

test("a job that was held back is tried again too, by another process, and only it fails", async () => {
  const fates = ["accepted", "limited", "refused", "refused", "refused"];
  const { stage, reopen } = await newStage("abc", fates);
  await stage.start();
  const other = reopen();
  expect((await jobsAfter(1, other))[1]).toMatchObject({ status: "queued", reason: "The mock says: refused." });
  expect(await jobsAfter(6, other)).toMatchObject([
    { id: "1", status: "queued" },
    { id: null, status: "failed", state: "UNSUBMITTED", reason: "The mock says: refused." },
    { id: "6", status: "queued" },
  ]);
});

test.each([
  [false, ["1", "2"]],
  [true, ["1_1", "1_2"]],
])("jobs whose reply was lost are found by their tag, and not sent again (jobArray: %s)", async (jobArray, ids) => {
  const { system, stage } = await newStage("ab", ["lost"], { jobArray });
  await stage.start();
  expect(column(await jobsAfter(1, stage), "id")).toEqual(ids);
  expect(column(system.queue, "id")).toEqual(ids);
});

test("a job whose reply was lost, and which has run and left the queue, is found by its own file", async () => {
  const { system, stage } = await newStage("a", ["dropped"]);
  await stage.start();
  writeFileSync(join(stage.directory, "jobs/a/job-id"), "77\n");
  expect(column(await jobsAfter(10, stage), "id")).toEqual(["77"]);
  expect(system.submissions).toHaveLength(1);
});

test("a job that was never queued is sent again, once the queue has missed it for 5 s", async () => {
  const { system, stage } = await newStage("ab", ["dropped"]);
  await stage.start();
  expect(column(await jobsAfter(7, stage), "id")).toEqual([null, null]);
  expect(column(await jobsAfter(1, stage), "id")).toEqual(["2", "3"]);
  expect(system.queue).toHaveLength(2);
});

test("a job whose reply was lost, and which nothing could find, is never sent again", async () => {
  const { system, stage } = await newStage("ab", ["accepted", "untraceable"]);
  await expect(stage.start()).rejects.toThrow("untraceable");
  expect(system.submissions).toHaveLength(2);
  expect(system.queue).toEqual([]);
});

test("a lost reply that another process has settled does not hold this one up", async () => {
  const { system, stage, reopen } = await newStage("ab", ["lost", "limited"]);
  await stage.start();
  await reopen().status();
  expect(system.submissions).toHaveLength(2);
  expect(column(await jobsAfter(1, stage), "id")).toEqual(["1", "3"]);
});

test("a submitter is taken for dead only when it is known to be, or after three minutes", async () => {
  const parent = scratchDirectory();
  const program = `import { submitStage } from "batchpool";
    import { MockSystem } from ${JSON.stringify(new URL("fixtures/mock-system.js", import.meta.url))};
    const system = new MockSystem(["hangs"]);
    await submitStage("s", [{ name: "a", command: "true" }], { system, directory: process.argv[1] });`;
  const submitter = execa(process.execPath, ["--input-type=module", "-e", program, parent], { reject: false });
  onTestFinished(() => void submitter.kill());
  await once(submitter.stdout, "data");
  const directory = join(parent, readdirSync(parent)[0]);
  const claim = JSON.parse(readFileSync(join(directory, "journal/1.json"), "utf8"));
  const manifest = await readManifest(directory);

  /** Whether a stage that finds such a claim in its journal submits the job itself. */
  async function takesOver(changes, { ageMs = 0, watchedMs = 0, settings = {} } = {}) {
    const { stage: copy } = await newStage("a");
    writeFileSync(join(copy.directory, "journal/1.json"), JSON.stringify({ ...claim, ...changes }));
    const addedAt = new Date(statSync(join(copy.directory, "journal/1.json")).mtimeMs - ageMs);
    utimesSync(join(copy.directory, "journal/1.json"), addedAt, addedAt);
    const system = new MockSystem();
    const stored = { ...manifest, system: { ...manifest.system, settings } };
    const description = describeCustomSystem(() => system);
    const stage = new OpenStage({ directory: copy.directory, manifest: stored, description, system });
    await stage.status();
    pass(watchedMs);
    await jobsAfter(10, stage);
    return system.submissions.length > 0;
  }

  expect(await takesOver({}), "alive").toBe(false);
  expect(await takesOver({ started: "1" }), "its pid is another process's").toBe(true);
  submitter.kill("SIGKILL");
  await submitter;
  expect(await takesOver({}), "killed").toBe(true);
  // From here on, no process of this PID namespace has the claim's pid.
  const inContainer = { boot: claim.boot.replace(/\[\d+\]|$/, "[1]") };
  expect(await takesOver(inContainer), "in another PID namespace").toBe(false);
  expect(await takesOver({ boot: undefined, started: undefined }), "in an unknown one").toBe(false);
  expect(await takesOver(inContainer, { ageMs: 181_000 }), "silent for long").toBe(true);
  expect(await takesOver({ ...inContainer, at: claim.at - 3_600_000 }), "on a host whose clock is behind").toBe(false);
  const ahead = { ...inContainer, at: claim.at + 3_600_000 };
  expect(await takesOver(ahead, { watchedMs: 180_000 }), "on a host whose clock is ahead").toBe(true);
  const slowCommands = { ageMs: 181_000, settings: { commandTimeoutMs: 600_000 } };
  expect(await takesOver(inContainer, slowCommands), "within its command's time limit").toBe(false);
});
