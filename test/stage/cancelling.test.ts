// How a stage cancels when its files or the queue fail it. The batch system is a mock, and so is the full disk.
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { notify } from "../../src/common/notify.js";
import { prepareStage } from "../../src/stage/prepare.js";
import { OpenStage } from "../../src/stage/stage.js";
import { scratchDirectory } from "../support/scratch.js";
import { column } from "./contract.js";
import { MockSystem } from "./fixtures/mock-system.js";

const disk = vi.hoisted(() => ({ filesLeft: Infinity }));
vi.mock("../../src/common/notify.js");
vi.mock("../../src/host/files.js", async (original) => {
  const files = await original();
  const createFile = (path, ...rest) => {
    if (disk.filesLeft-- <= 0) throw files.storageFailed("write", path, new Error("ENOSPC"));
    return files.createFile(path, ...rest);
  };
  return { ...files, createFile };
});
beforeEach(() => {
  disk.filesLeft = Infinity;
  vi.mocked(notify).mockClear();
});

async function newStage(options) {
  const system = new MockSystem();
  const jobs = ["a", "b", "c"].map((name) => ({ name, command: "true" }));
  const settings = { system, directory: scratchDirectory(), pollInterval: "1h", ...options };
  const prepared = await prepareStage("s", jobs, settings);
  return { system, stage: new OpenStage(prepared), reopen: () => new OpenStage(prepared) };
}
const breakQueue = (system) => (system.query = () => Promise.reject(new Error("No status here.")));

test.each([0, 1, 2, 3, 4, 5])("a stage that has room for %i journal entries leaves no job", async (room) => {
  const { system, stage } = await newStage();
  breakQueue(system);
  disk.filesLeft = room;
  await expect(stage.start()).rejects.toMatchObject({ code: "STORAGE_FAILED" });
  expect(system.submissions).toHaveLength(Math.ceil(room / 2));
  expect(system.queue).toEqual([]);
  expect(notify).not.toHaveBeenCalledWith(expect.stringContaining("may remain"));
});

test("with the disk full, jobs are cancelled, none follows, and a later call records it", async () => {
  const { system, stage, reopen } = await newStage({ maxPendingJobs: 2 });
  await stage.start();
  disk.filesLeft = 0;
  await stage.cancel();
  expect(system.queue).toEqual([]);
  expect(notify).toHaveBeenCalledWith(expect.stringMatching(/cannot record.*ENOSPC/));

  disk.filesLeft = Infinity;
  await stage.status();
  await stage.cancel();
  expect((await reopen().status()).jobs[2]).toMatchObject({ status: "cancelled", state: "UNSUBMITTED" });
  expect(system.submissions).toHaveLength(2);
});

test("one job is cancelled with the stage's directory deleted", async () => {
  const { system, stage } = await newStage();
  await stage.start();
  rmSync(stage.directory, { recursive: true });
  await stage.cancel("b");
  expect(column(system.queue, "id")).toEqual(["1", "3"]);
});

test("a damaged journal entry hides no job from `cancel`", async () => {
  const { system, stage, reopen } = await newStage();
  await stage.start();
  expect(readdirSync(join(stage.directory, "journal"))).toHaveLength(6);
  writeFileSync(join(stage.directory, "journal/3.json"), "{ torn");
  await expect(reopen().cancel("c")).rejects.toThrow(/may remain.*3\.json is damaged/);
  await reopen().cancel();
  expect(system.queue).toEqual([]);
});

test("a job that has been given one of the stage's old ids is left alone", async () => {
  const { system, stage, reopen } = await newStage();
  await stage.start();
  system.queue[1].tag = "bpba9876543210-1";
  await reopen().cancel();
  expect(column(system.queue, "id")).toEqual(["2"]);
});

test("if the cancel command fails, the error has the jobs and the command", async () => {
  const { system, stage } = await newStage();
  await stage.start();
  system.cancel = () => Promise.reject(new Error("Not now."));
  system.cancelCommands = (ids) => [`unqueue ${ids.join(" ")}`];
  await expect(stage.cancel()).rejects.toMatchObject({
    code: "COMMAND_FAILED",
    message: expect.stringMatching(/Not now\.\n.*\n {2}unqueue 1 2 3$/),
    jobIds: ["1", "2", "3"],
  });
});
