import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { isKilledByLogind } from "../../../src/cli/run/background/logout.js";
import { readMasterJobFile } from "../../../src/cli/run/background/master-job-file.js";
import { ItemsStoredAhead } from "../../../src/cli/run/stored/item-store.js";
import { flagsOfRerun } from "../../../src/cli/run/stored/rerun-flags.js";
import { countStoredItems, readStoredLine } from "../../../src/cli/run/stored/stored-line.js";
import { scratchDirectory } from "../../support/scratch.js";
import { until } from "./support.js";

const LINE = { template: { words: ["echo"], names: [], literals: [] }, flags: {}, cwd: "/" };
const itemAt = (index) => ({ number: index + 1, values: [`é\n${index}`] });

async function* source(count, error) {
  for (let index = 0; index < count; index++) yield itemAt(index);
  if (error) throw error;
}

test("items are all stored while only the first has been taken, and come back as they were", async () => {
  const directory = scratchDirectory();
  const record = join(directory, "record");
  const store = new ItemsStoredAhead(directory, LINE, source(5000));
  const taken = [];
  for await (const item of store) {
    if (taken.length === 0) await until(async () => (await readStoredLine(record)).size === 5000);
    taken.push(item);
  }
  await store.close();
  expect(taken).toEqual(Array.from({ length: 5000 }, (_, index) => itemAt(index)));
  expect(await countStoredItems(record)).toBe(5000);
});

test("a bad line comes after the items before it, and leaves the list incomplete", async () => {
  const directory = scratchDirectory();
  const store = new ItemsStoredAhead(directory, LINE, source(3, new Error("bad line")));
  const taken = [];
  const takeAll = async () => {
    for await (const { number } of store) taken.push(number);
  };
  await expect(takeAll()).rejects.toThrow("bad line");
  await store.close();
  expect(taken).toEqual([1, 2, 3]);
  expect((await readStoredLine(join(directory, "record"))).size).toBeUndefined();
});

test.each([
  [
    { queue: "a", cores: 8, processes: 8, jobs: 3 },
    { partition: "b", cores: 2 },
    { partition: "b", cores: 2, jobs: 3 },
  ],
  [{ masterQueue: "a", queue: "q" }, { masterPartition: "b" }, { masterPartition: "b", queue: "q" }],
  [{ queue: "a", config: "c", name: "n", cores: 2 }, { system: "local" }, { system: "local", name: "n", cores: 2 }],
  [{ checkpoint: "old", config: "c" }, { checkpoint: "new" }, { checkpoint: resolve("new"), config: "c" }],
])("a run's %j with a rerun's %j", (stored, given, flags) => {
  expect(flagsOfRerun(stored, given)).toEqual(flags);
});

test.each([
  [{ "etc/logind.conf": "[Login]\n#KillUserProcesses=yes\n" }, false],
  [{ "etc/logind.conf": "KillUserProcesses = yes\r\n" }, true],
  [{ "etc/logind.conf": "KillUserProcesses=yes", "lib/logind.conf.d/a.conf": "KillUserProcesses=no" }, false],
  [{ "lib/logind.conf.d/a.conf": "KillUserProcesses=yes", "etc/logind.conf.d/a.conf": "" }, false],
  [{ "etc/logind.conf": "KillUserProcesses=yes\nKillExcludeUsers=root me" }, false],
  [{ "etc/logind.conf": "KillOnlyUsers=me" }, true],
])("logind with %j", async (files, isKilled) => {
  const root = scratchDirectory();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  expect(await isKilledByLogind([join(root, "lib"), join(root, "etc")], "me")).toBe(isKilled);
});

test("format 1 of master-job.json is read", () => {
  const directory = scratchDirectory();
  cpSync(join(import.meta.dirname, "fixtures/master-job-1.json"), join(directory, "master-job.json"));
  expect(readMasterJobFile(directory)).toMatchObject({ system: { name: "slurm" }, job: { id: "1" }, mayRestart: true });
});

test("--reuse accepts one change to a checkpoint, so a rerun does not inherit it", () => {
  expect(flagsOfRerun({ checkpoint: "/a.ckpt", reuse: true }, {})).toEqual({ checkpoint: "/a.ckpt" });
  expect(flagsOfRerun({ checkpoint: "/a.ckpt" }, { reuse: true })).toEqual({ checkpoint: "/a.ckpt", reuse: true });
});
