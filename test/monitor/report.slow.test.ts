// `batchpool report`, which has only the record to go by.
import { join } from "node:path";
import { test } from "vitest";
import { until } from "../support/local.js";
import { recordedProject } from "./record/support.js";
import { reportAt } from "./support.js";

const reporter =
  ({ batchpool }) =>
  async (...words) => {
    const { stdout: path, exitCode } = await batchpool("report", ...words, "--output", "out/run.html");
    return exitCode === 0 && reportAt(path);
  };

test.concurrent("a run has a report while it goes, and after its driver is killed", async ({ expect, onTestFinished }) => {
  const body = `await client.mapSettled(function parse(text) { console.log("parsing", text); throw new Error("bad"); }, ["ab"]);
    await client.exec("sleep", ["300"], { name: "long" });`;
  const project = recordedProject(body, { runName: "night" }, onTestFinished);
  const report = reporter(project);
  expect(await project.batchpool("report", "--output", "x.html")).toMatchObject({ exitCode: 1 });
  const driver = project.node(["main.js"]);
  const ended = driver.catch(() => undefined);
  const during = await until(async () => {
    const saved = await report("night");
    return saved?.snapshot?.running[0]?.name === "long" && saved;
  });
  expect(during.snapshot).toMatchObject({ name: "night", isClosed: false, totals: { failed: 1, running: 1 } });

  driver.kill("SIGKILL");
  await ended;
  const { snapshot, outputs, logs } = await report();
  expect([snapshot.isClosed, snapshot.end]).toEqual([true, undefined]);
  expect(snapshot).toMatchObject({ totals: { failed: 1, cutOff: 1, running: 0 }, running: [{ item: "sleep 300" }] });
  expect(snapshot.failures).toMatchObject([{ item: "ab", jobId: "1", stack: expect.stringContaining("main.js:4:") }]);
  expect(outputs).toEqual([[snapshot.failures[0].id, expect.stringContaining("parsing ab")]]);
  expect(logs).toEqual([["1", expect.stringContaining("Joined")]]);
  expect(await project.batchpool("report", "--output", join(project.directory, "out"))).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("the report to"),
  });
});
