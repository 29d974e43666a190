// `batchpool report`, which has only the record to go by.
import { LocalCluster } from "batchpool";
import { join } from "node:path";
import { test } from "vitest";
import { until } from "../support/local.js";
import { ROOT } from "../support/user-project.js";
import { recordedProject } from "./record/support.js";
import { reportAt } from "./support.js";

const reporter =
  ({ batchpool }) =>
  async (...words) => {
    const { stdout: path, exitCode } = await batchpool("report", ...words, "--output", "out/run.html");
    return exitCode === 0 && reportAt(path);
  };

test.concurrent(
  "a run has a report while it goes, and after its driver is killed",
  async ({ expect, onTestFinished }) => {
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
  },
);

test.concurrent(
  "a client of a shared scheduler has its own tasks, and no other's",
  async ({ expect, onTestFinished }) => {
    const project = recordedProject("", {}, onTestFinished);
    const cluster = new LocalCluster({ cores: 1, directory: join(project.directory, "shared") });
    onTestFinished(() => cluster.close());
    await cluster.waitForWorkers(1);
    const options = { env: { BATCHPOOL_SCHEDULER: cluster.connectionFile }, reject: false };
    const run = (name, ...line) =>
      project.node([join(ROOT, "dist/cli.js"), "run", "--system", "local", "--name", name, "--", ...line], options);
    await run("first", "sh", "-c", "echo no $0; exit 3", "{}", ":::", "ab", "cd");
    await run("second", "true", ":::", "1", "2", "3");
    const report = reporter(project);
    // The scheduler writes the sums of quick tasks twice a second, and when it closes.
    await cluster.close();
    const first = await report("first");
    expect(first.snapshot).toMatchObject({
      isClient: true,
      totals: { done: 0, failed: 2 },
      byName: [{ tasks: 2, failed: 2 }],
      failureGroups: [{ kind: "failed", tasks: 2 }],
      advice: [],
    });
    expect(first.outputs.map(([, text]) => text.trim()).sort()).toEqual(["no ab", "no cd"]);
    const { snapshot } = await report("second");
    expect(snapshot).toMatchObject({ byName: [{ tasks: 3 }], failures: [], workers: [{ tasks: 3, joinedAt: 0 }] });
  },
);
