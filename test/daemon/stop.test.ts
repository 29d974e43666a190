import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { locateProject } from "../../src/daemon/project.js";
import { stopProject } from "../../src/daemon/stop.js";
import { thisProcess } from "../../src/host/process-identity.js";
import { scratchDirectory } from "../support/scratch.js";

// A stand-in, since the quick tests have no batch system. Its queue has one job for any tag, named after the tag.
const SYSTEM = `
  import { appendFileSync } from "node:fs";
  export default ({ log }) => ({
    query: async ({ tagPrefixes }) => tagPrefixes.map((tag) => ({ id: tag + "job", phase: "running" })),
    cancel: async (ids) => appendFileSync(log, ids.join() + "\\n"),
  });`;

/** Three dead drivers. `change` gives the text of the second one's record. */
function projectWithDeadDrivers(change) {
  const root = scratchDirectory();
  const log = join(root, "cancelled");
  writeFileSync(join(root, "system.mjs"), SYSTEM);
  const recordOf = (name) => ({
    format: 1,
    holder: { ...thisProcess(), started: "an earlier process with this pid" },
    tagPrefix: `${name}-`,
    system: { name: "stand-in", settings: { log }, module: join(root, "system.mjs") },
  });
  const pathOf = (name) => join(root, ".batchpool", name, "driver.json");
  const texts = { a: JSON.stringify(recordOf("a")), b: change(recordOf("b")), c: JSON.stringify(recordOf("c")) };
  for (const [name, text] of Object.entries(texts)) {
    mkdirSync(join(root, ".batchpool", name), { recursive: true });
    writeFileSync(pathOf(name), text);
  }

  return { root, log, pathOf };
}

test.each([
  ["is torn", () => "{ torn", /is damaged/],
  ["is of a later format", () => '{ "format": 2 }', /newer batchpool/],
  ["names no tag", (record) => JSON.stringify({ ...record, tagPrefix: undefined }), /is damaged.*tagPrefix/],
  ["names no system", (record) => JSON.stringify({ ...record, system: null }), /is damaged/],
])(
  "a driver's record that %s is reported and kept, and other drivers' jobs are cancelled",
  async (_, damage, words) => {
    const { root, log, pathOf } = projectWithDeadDrivers(damage);
    const { cancelledJobs, problems } = await stopProject(locateProject(root));
    expect(cancelledJobs).toEqual(["a-job", "c-job"]);
    expect(readFileSync(log, "utf8")).toBe("a-job\nc-job\n");
    expect(problems).toEqual([expect.stringContaining(pathOf("b"))]);
    expect(problems[0]).toMatch(words);
    expect(["a", "b", "c"].map((name) => existsSync(pathOf(name)))).toEqual([false, true, false]);
  },
);

test("a record whose adapter has gone is kept, and its jobs are named", async () => {
  const { root, pathOf } = projectWithDeadDrivers((record) => {
    const system = { ...record.system, module: `${record.system.module}.gone` };
    return JSON.stringify({ ...record, system, jobs: [{ id: "7", knownAt: 0 }] });
  });
  expect(await stopProject(locateProject(root))).toMatchObject({
    cancelledJobs: ["a-job", "c-job"],
    problems: [expect.stringContaining("the jobs 7 tagged b-*")],
  });
  expect(existsSync(pathOf("b"))).toBe(true);
});

test("a record whose list of jobs is damaged still leads to them, by their tag", async () => {
  const { root } = projectWithDeadDrivers((record) => JSON.stringify({ ...record, jobs: [{ id: 7 }] }));
  expect(await stopProject(locateProject(root))).toMatchObject({
    cancelledJobs: ["a-job", "b-job", "c-job"],
    problems: [],
  });
});

test.each(["{ torn", '{ "format": 1, "holder": { "pid": 1 } }'])(
  "the lease %s does not stop the sweep",
  async (text) => {
    const project = locateProject(projectWithDeadDrivers(JSON.stringify).root);
    mkdirSync(project.stateDirectory);
    writeFileSync(join(project.stateDirectory, "lease-1.json"), text);
    expect(await stopProject(project)).toMatchObject({
      cancelledJobs: ["a-job", "b-job", "c-job"],
      problems: [expect.stringContaining("lease-1.json is damaged")],
    });
  },
);
