import { cpSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { NONE, recordedProject } from "./support.js";

function projectWithStoredRun() {
  const project = recordedProject("");
  const run = join(project.directory, ".batchpool/old");
  cpSync(join(import.meta.dirname, "version-1/run"), run, { recursive: true });
  return { ...project, record: join(run, "record") };
}

test("a record of version 1 gives its totals, tasks, output and report", async () => {
  const { batchpool, json, directory, record } = projectWithStoredRun();
  // A file that was last touched long ago shows at once that a driver on another host is gone.
  utimesSync(join(record, "progress.json"), 0, 0);
  const [runs, failed, tasks, logs] = await Promise.all([
    json("runs"),
    json("tasks", "night", "--failed"),
    json("tasks"),
    batchpool("logs", "--task", "1"),
    batchpool("report", "--output", "old.html"),
  ]);
  expect(runs).toMatchObject([{ id: "old", state: "lost", tasks: { ...NONE, done: 3, failed: 1, cutOff: 1 } }]);
  const error = {
    message: "bad sample",
    stack: expect.stringContaining("main.js:11:"),
    cause: { name: "SyntaxError" },
  };
  expect(failed).toMatchObject([{ name: "parse", index: 1, item: "{", attempts: 2, host: "node1", error }]);
  expect(tasks.slice(-2).map(({ state }) => state)).toEqual(["done", "cutOff"]);
  expect(logs.stdout).toBe("parsing {");
  expect(readFileSync(join(directory, "old.html"), "utf8")).toContain("bad sample");
});

test("a record of a later version is refused, and left out of the list", async () => {
  const { batchpool, record } = projectWithStoredRun();
  writeFileSync(join(record, "run.json"), '{ "version": 2 }');
  const [named, listed] = await Promise.all([batchpool("tasks", ".batchpool/old"), batchpool("runs", "--json")]);
  expect(named.stderr).toContain("VERSION_MISMATCH");
  expect(listed).toMatchObject({ stdout: "[]", stderr: expect.stringContaining("A run is left out") });
});
