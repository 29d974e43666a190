// Opens what each release wrote. record-stored.js has the programs that wrote it.
import { once } from "node:events";
import { readFileSync, rmSync, utimesSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { LocalCluster, openStage } from "batchpool";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { linesOf } from "../support/local.js";
import { RELEASES, VERSION } from "./pinned.js";
import { projectWithStandIns } from "./project.js";

describe.concurrent.each(RELEASES)("what %s stored", (release) => {
  const stored = JSON.parse(readFileSync(join(import.meta.dirname, release, "stored.json"), "utf8"));

  /** The recorded project in a new place, as it would be long after its host has failed. */
  async function restore(onTestFinished) {
    const project = projectWithStandIns({}, onTestFinished);
    for (const [name, contents] of Object.entries(stored)) {
      const path = name.replace(/scheduler-\d+/, `scheduler-${process.getuid()}`);
      const data = contents.base64
        ? Buffer.from(contents.base64, "base64")
        : contents.replaceAll("/tmp/project", project.directory);
      project.write({ [path]: data });
      utimesSync(project.path(path), 0, 0);
    }
    const read = (path) => readFileSync(project.path(path), "utf8");
    const facts = JSON.parse(read("facts.json"));
    // The recorded port may be another program's by now, so the connection file gets one of this test's.
    const server = createServer((socket) => socket.destroy());
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const connection = { ...JSON.parse(readFileSync(facts.connectionFile, "utf8")), port: server.address().port };
    project.write({ [facts.connectionFile.slice(project.directory.length)]: JSON.stringify(connection) });
    return { ...project, read, facts, server };
  }

  test.for([
    ["complete", []],
    ["partial", ["3", "4", "3", "4"]],
  ])("%s checkpoints of a module task and a closure", async ([name, computed], { onTestFinished }) => {
    const { node, path, read } = await restore(onTestFinished);
    expect((await node(["sweep.js", name])).stdout).toBe(read("sweep.out").trim());
    expect(linesOf(path("computed.log")).sort()).toEqual(computed.toSorted());
  });

  test("a stage that has ended", async ({ onTestFinished }) => {
    const { facts } = await restore(onTestFinished);
    expect(await (await openStage(facts.results.directory)).results()).toMatchObject(facts.results);
  });

  test("a stage that is queued", async ({ onTestFinished }) => {
    const { facts, node, write, read } = await restore(onTestFinished);
    write({ "bin/queue": facts.stageQueue });
    const program = `import { openStage } from "batchpool"; const stage = await openStage(process.argv[1]);
      console.log(JSON.stringify(await stage.status())); await stage.cancel();`;
    const { stdout } = await node(["--input-type=module", "-e", program, facts.queued]);
    expect(JSON.parse(stdout)).toMatchObject(facts.queuedStage);
    expect(read("bin/cancelled")).toMatch(/\b7$/m);
  });

  test("cached job stats", async ({ onTestFinished }) => {
    const { facts, json, write } = await restore(onTestFinished);
    write({ "bin/sacct": "#!/bin/sh\nexit 1" });
    expect(await json(["stats", "stats"])).toMatchObject(facts.stats);
  });

  test("a driver record and a connection file lead `stop` to a live driver, and to a dead one's jobs", async ({
    onTestFinished,
  }) => {
    const { json, server, read, path } = await restore(onTestFinished);
    // Without its lease, the recorded scheduler is a driver like any other.
    rmSync(path(`.batchpool/scheduler-${process.getuid()}`), { recursive: true });
    expect(await json(["stop"])).toMatchObject({ liveDrivers: [{ host: "login1" }], cancelledJobs: [], problems: [] });
    await once(server.close(), "close");
    expect(await json(["stop"])).toMatchObject({ liveDrivers: [], cancelledJobs: ["7"], problems: [] });
    expect(read("bin/cancelled")).toMatch(/\b7$/m);
  });

  test("a dead shared scheduler's job is adopted by the same version, and cancelled by another", async ({
    onTestFinished,
  }) => {
    const { facts, node, json, server, path } = await restore(onTestFinished);
    await once(server.close(), "close");
    onTestFinished(() => json(["stop"]));
    const program = `import { ensureScheduler } from "batchpool";
      console.log(await ensureScheduler({ cluster: ${JSON.stringify(facts.shared)} }));`;
    const { stdout: file } = await node(["--input-type=module", "-e", program]);
    if (release !== VERSION) return expect(linesOf(path("bin/cancelled"))).toHaveLength(1);
    expect(file).toBe(facts.connectionFile);
    const status = await json(["status"]);
    expect(status.jobs).toMatchObject([
      { id: "7", pool: "default", state: "PENDING", reason: "Priority", expectedStartAt: 4102444800_000 },
    ]);
    expect(linesOf(path("bin/queue"))).toEqual([stored["bin/queue"].trim()]);
  });

  test("a worker's job script that was still queued", async ({ onTestFinished }) => {
    const { read, directory, env } = await restore(onTestFinished);
    const cluster = new LocalCluster({ directory: join(directory, "live") });
    onTestFinished(() => cluster.close());
    await cluster.scale({ jobs: 0 });
    const script = read("worker.sh").replace(/\S+connection\.json/, cluster.connectionFile);
    const joined = new Promise((resolve) => cluster.once("workerJoined", resolve));
    const job = execa("bash", ["-c", script], { env: { ...env, SLURM_JOB_ID: "7" } });
    const resources = { cores: 2, memoryBytes: 2 ** 30, gpus: 0, processes: 1, resources: { licence: 2 } };
    expect(await Promise.race([joined, job])).toMatchObject({
      jobId: "7",
      resources,
      endsAt: expect.closeTo(Date.now() + 3600_000, -6),
    });
    await cluster.close();
    await job;
  });

  test("a master's job script that was still queued runs, and cancels the jobs that it leaves", async ({
    onTestFinished,
  }) => {
    const { read, write, path, env } = await restore(onTestFinished);
    const [, master] = /BATCHPOOL_MASTER=\W?(\w+)/.exec(read("master.sh"));
    write({ "bin/queue": `9|PENDING|N/A|N/A|0|Priority|batchpool:m${master}8-1\n` });
    const { stdout } = await execa("bash", [path("master.sh")], { env: { ...env, SLURM_JOB_ID: "8" } });
    expect(stdout).toBe("true");
    expect(read("bin/cancelled")).toMatch(/\b9$/m);
  });
});
