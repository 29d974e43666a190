// What a user can count on with every batch system, through the public API alone.
import { execFile } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Client, runStage } from "batchpool";
import { afterAll, expect, test, vi } from "vitest";

const run = promisify(execFile);
const eventually = (check) => vi.waitFor(check, { timeout: 120_000, interval: 200 });

/**
 * `site` has the `system`'s name, its `Cluster`, the `options` that it always needs, and what its script must hold
 * (`header`). `cancel` and `list` are its own commands; `stuck` is options that leave a job stuck for `stuckReason`.
 * `relaySeconds` is a short walltime that it keeps to. Gives the function that makes a cluster for one test.
 */
export function testContract(site) {
  const root = mkdtempSync(join(tmpdir(), "batchpool-test-"));
  afterAll(() => rmSync(root, { recursive: true, maxRetries: 5 }));
  const base = { cores: 1, memory: "256MB", walltime: "00:05:00", directory: join(root, "shared"), ...site.options };
  function start({ onTestFinished }, options) {
    const cluster = new site.Cluster({ ...base, ...options });
    onTestFinished(() => cluster.close());
    return cluster;
  }
  const listed = async () => (await run(site.list[0], site.list.slice(1))).stdout;

  test.concurrent("the walltime relay runs every task once", async (context) => {
    const cluster = start(context, { walltime: `${site.relaySeconds}s` });
    const starts = join(root, "starts");
    // A task starts if the longest so far would fit. Were all alike, a stall of 0.1 s could cut a job's last one short.
    const firstMs = 1000 + 100 * site.relaySeconds;
    const task = async (item) => {
      appendFileSync(starts, `${item}\n`);
      await sleep(item === 0 ? firstMs : 1000);
      return process.env.BATCHPOOL_JOB_ID;
    };
    const items = Array.from({ length: site.relaySeconds + 3 }, (_, item) => item);
    await cluster.scale({ jobs: 1 });
    const jobIds = await new Client(cluster).map(task, items);
    expect(new Set(jobIds).size).toBeGreaterThan(1);
    expect(
      readFileSync(starts, "utf8")
        .trim()
        .split("\n")
        .map(Number)
        .sort((a, b) => a - b),
    ).toEqual(items);
  });

  test.concurrent.for(site.hasArrays === false ? [false] : [false, true])(
    "scales up, gives results, replaces a cancelled job and scales down (jobArray: %s)",
    async (jobArray, context) => {
      const cluster = start(context, { jobArray, jobScriptPrologue: ["export RUN=7"] });
      await cluster.scale({ jobs: 2 });
      await cluster.waitForWorkers(2, { timeout: "120s" });
      const ids = () => cluster.jobs.map(({ id }) => id).sort();
      expect(cluster.workers.map(({ jobId }) => jobId).sort()).toEqual(ids());
      const client = new Client(cluster);
      expect(await client.map((x) => x * Number(process.env.RUN), [1, 2, 3])).toEqual([7, 14, 21]);

      const [victim] = ids();
      await run(site.cancel, [victim]);
      await eventually(() => expect(cluster.workers.filter(({ jobId }) => jobId !== victim)).toHaveLength(2));

      await cluster.scale({ jobs: 1 });
      await eventually(() => expect([cluster.jobs.length, cluster.workers.length]).toEqual([1, 1]));
      expect(await client.submit(() => process.cwd())).toBe(process.cwd());
    },
  );

  test.concurrent("submits the script that it shows, and gets the cores that it asks for", async (context) => {
    const cluster = start(context, { cores: 2 });
    expect(cluster.jobScript()).toContain(site.header);
    await cluster.scale({ jobs: 1 });
    const { stdout } = await new Client(cluster).exec("sh", ["-c", site.printCores ?? "echo 2"]);
    expect([stdout.trim(), cluster.workers[0].resources.cores]).toEqual(["2", 2]);
    expect(readFileSync(join(cluster.connectionFile, "../worker-default.sh"), "utf8")).toBe(cluster.jobScript());
  });

  test.concurrent.for([1, 3])("a worker with no `cores` has the %i that its job was given", async (cores, context) => {
    const cluster = start(context, { cores: undefined, jobCpu: cores });
    await cluster.scale({ jobs: 1 });
    await cluster.waitForWorkers(1, { timeout: "120s" });
    expect(cluster.workers[0].resources).toMatchObject({ cores, processes: cores, gpus: 0 });
  });

  test.concurrent("reports a failing prologue with its log", async (context) => {
    const cluster = start(context, { jobScriptPrologue: ["echo no such module >&2", "(exit 4)"] });
    await cluster.scale({ jobs: 1 });
    const error = await cluster.waitForWorkers(1).catch((error) => error);
    expect(error.code).toBe("JOB_FAILED");
    expect(error.message).toMatch(/no such module\s+batchpool: the prologue failed with status 4/);
    expect(readFileSync(error.logPath, "utf8")).toContain("no such module");
  });

  test.concurrent.runIf(site.stuck)("explains a job that is stuck", async (context) => {
    const cluster = start(context, site.stuck);
    await cluster.scale({ jobs: 1 });
    await expect(cluster.waitForWorkers(1)).rejects.toThrow(site.stuckReason);
  });

  test.concurrent("runs a master job that scales its own workers", async (context) => {
    const [script, output] = [join(root, "master.mjs"), join(root, "master.json")];
    writeFileSync(
      script,
      `import { writeFileSync } from "node:fs";
      import * as batchpool from ${JSON.stringify(createRequire(import.meta.url).resolve("batchpool"))};
      const cluster = new batchpool.${site.Cluster.name.replace(/^_/, "")}(${JSON.stringify(base)});
      await cluster.scale({ jobs: 1 });
      const squares = await new batchpool.Client(cluster).map((x) => x * x, [1, 2, 3]);
      await cluster.close();
      writeFileSync(process.argv[2], JSON.stringify([batchpool.isMasterJob(), process.argv[3], squares]));
      console.log("done");`,
    );
    const options = { script, args: [output, "a $b"], cores: 1, walltime: "00:05:00" };
    const { logPath } = await start(context).submitMaster(options);
    await eventually(() => expect(readFileSync(logPath, "utf8")).toContain("done"));
    expect(JSON.parse(readFileSync(output, "utf8"))).toEqual([true, "a $b", [1, 4, 9]]);
  });

  test.concurrent.for(site.hasArrays === false ? [false] : [false, true])(
    "runs a stage (jobArray: %s)",
    async (jobArray) => {
      const jobs = [
        { name: "good", command: "echo out; echo '[1]' >a.json", outputs: [{ path: "a.json" }] },
        { name: "bad", command: "echo err >&2; exit 3" },
        { name: "odd", command: "exit 99" }, // Grid Engine's word for "run me again"
      ];
      const options = { system: site.system, directory: join(root, `stage-${jobArray}`), jobArray, pollInterval: "1s" };
      expect((await runStage("sums", jobs, options)).jobs).toMatchObject([
        { status: "completed", exitCode: 0, stdout: "out\n", outputs: { "a.json": [1] } },
        { status: "failed", exitCode: 3, stderr: "err\n" },
        { status: "failed", exitCode: 99 },
      ]);
    },
  );

  test("leaves the queue empty after close, waiting jobs included", async (context) => {
    const cluster = start(context);
    await Promise.all([cluster.scale({ jobs: 1 }), cluster.addPool("held", site.held).scale({ jobs: 2 })]);
    await cluster.waitForWorkers(1, { timeout: "120s" });
    expect(await listed()).toMatch(site.listedJob ?? /\d/);
    await cluster.close();
    await eventually(async () => expect(await listed()).not.toMatch(site.listedJob ?? /\d/));
  });

  return start;
}
