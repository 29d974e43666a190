import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { describe, expect } from "vitest";
import { fixture, lab, test, until } from "./support.js";

const WITHIN_MS = 10_000;
const NODE_FLAGS = ["--enable-source-maps", "--expose-gc", "--title", "sweep"];

function startDriver(rig, ending, options) {
  const all = { directory: rig.directory, jobName: rig.jobName, cores: 1, ...options };
  return execa("node", [fixture("driver.js"), ending, JSON.stringify(all)], { reject: false, detached: true });
}

const isEmpty = async (rig) => (await rig.queue()).length === 0;

describe.concurrent("a driver's jobs, and only those, are gone", () => {
  test.for([
    ["close", undefined, { exitCode: 0 }],
    ["throw", undefined, { exitCode: 1 }],
    ["exit", undefined, { exitCode: 7 }],
    ["signal", "SIGINT", { signal: "SIGINT" }],
    ["signal", "SIGTERM", { signal: "SIGTERM" }],
    ["signal", "SIGHUP", { signal: "SIGHUP" }],
    ["signal", "SIGKILL", { signal: "SIGKILL" }],
    ["handler", "SIGINT", { exitCode: 42 }],
  ])("after %s %s", async ([ending, signal, status], { rig }) => {
    const sameName = ["--parsable", "--hold", `--job-name=${rig.jobName}`, "--wrap=true"];
    const { stdout: bystander } = await execa("sbatch", sameName);
    const driver = startDriver(rig, ending);
    const connectionFile = String(await once(driver.stdout, "data")).trim();
    expect(await rig.queue()).toHaveLength(3);

    // To the whole process group, as a terminal does it.
    if (signal) process.kill(-driver.pid, signal);
    else driver.stdin.end();
    expect(await driver).toMatchObject(status);
    await until(async () => (await rig.queue()).length === 1, WITHIN_MS);
    expect(await rig.queue()).toEqual([`${bystander} PENDING`]);
    // The guardian deletes this file last, once scancel has returned.
    await until(() => !existsSync(`${dirname(connectionFile)}/driver.json`), WITHIN_MS);
    const left = readdirSync(dirname(connectionFile));
    expect(left.filter((name) => !/\.(sh|log|gitignore)$/.test(name))).toEqual([]);
    expect(left.filter((name) => name.endsWith(".log"))).toHaveLength(1);
  });

  test("after SIGKILL during a submission", async ({ rig }) => {
    const slow = 'touch "$0.called"; sleep 3; sbatch --hold "$@" > "$0.id"; touch "$0.done"';
    const driver = startDriver(rig, "submitting", { submitCommand: rig.program("sbatch", slow) });
    await until(() => existsSync(rig.path("sbatch.called")));
    driver.kill("SIGKILL");
    await until(() => existsSync(rig.path("sbatch.done")));
    await until(() => isEmpty(rig), WITHIN_MS);
    expect(await rig.queue("all")).toEqual([expect.stringMatching(/ CANCELLED$/)]);
  });

  test.for([1, 6])("after close during a submission that takes %i s", async (seconds, { rig }) => {
    const slow = `touch "$0.called"; sleep ${seconds}; sbatch --hold "$@"; touch "$0.done"`;
    const cluster = rig.slurm({ submitCommand: rig.program("sbatch", slow) });
    const scaling = cluster.scale({ jobs: 1 });
    await until(() => existsSync(rig.path("sbatch.called")));
    await Promise.all([scaling, cluster.close()]);
    await until(() => existsSync(rig.path("sbatch.done")));
    await until(() => isEmpty(rig), WITHIN_MS);
    expect(await rig.queue("all")).toEqual([expect.stringMatching(/ CANCELLED$/)]);
  });
});

describe.concurrent("a master job", () => {
  const submit = async (rig, mode, ...args) => {
    const words = [...NODE_FLAGS, fixture("master.js"), rig.directory, rig.jobName, mode, "--submit", ...args];
    const master = JSON.parse((await execa("node", words)).stdout);
    await until(() => existsSync(rig.path("report.json")));
    return master;
  };

  test("is the script again, with its arguments and flags, and runs workers of its own", async ({ rig }) => {
    const { scriptPath, logPath, id } = await submit(rig, "map", "a b", "$(false)");
    await until(() => isEmpty(rig));
    expect(JSON.parse(readFileSync(rig.path("report.json"), "utf8"))).toEqual({
      ...{ squares: [1, 4, 9], args: ["a b", "$(false)"], execArgv: NODE_FLAGS },
      ...{ run: "7", isMaster: true, secondMaster: "SUBMIT_FAILED" },
    });
    await until(async () => (await rig.queue("all")).includes(`${id} COMPLETED`));
    expect([existsSync(scriptPath), existsSync(logPath)]).toEqual([true, true]);
  });

  test("takes its jobs with it when it is cancelled", async ({ rig }) => {
    const { id } = await submit(rig, "hold");
    expect(await rig.queue()).toHaveLength(4);
    await execa("scancel", [id]);
    await until(() => isEmpty(rig), WITHIN_MS);
  });

  test("is submitted by the command", async ({ rig }) => {
    const flags = ["--json", "--directory", rig.directory, "--job-name", rig.jobName];
    const args = [fixture("master.js"), "--", rig.directory, rig.jobName, "map", "--cores"];
    const { stdout } = await execa("node", ["dist/cli.js", "master", ...flags, ...args]);
    await until(async () => (await rig.queue("all")).includes(`${JSON.parse(stdout).id} COMPLETED`));
    const report = JSON.parse(readFileSync(rig.path("report.json"), "utf8"));
    expect(report).toMatchObject({ squares: [1, 4, 9], args: ["--cores"] });
  });

  test("that can never start is an error, and is withdrawn", async ({ rig }) => {
    const submitting = rig.slurm({ queue: "debug" }).submitMaster({ script: fixture("master.js"), walltime: "1h" });
    await expect(submitting).rejects.toMatchObject({ code: "JOB_FAILED", reason: "PartitionTimeLimit" });
    expect(await rig.queue()).toEqual([]);
  });

  test("gets its partition's limit, where that is below the default walltime", async ({ rig }) => {
    const { id, scriptPath } = await rig.slurm({ queue: "debug" }).submitMaster({ script: fixture("tasks.js") });
    expect(readFileSync(scriptPath, "utf8")).toContain("--time=00:05:00");
    await until(async () => (await rig.queue("all")).includes(`${id} COMPLETED`));
    expect(await rig.queue()).toEqual([]);
  });
});

test("workers leave after deathTimeout when the driver's host vanishes", async ({ rig }) => {
  const cluster = rig.slurm({ interface: "ib0", heartbeatTimeout: "3s", deathTimeout: "2s" });
  await cluster.scale({ jobs: 1 });
  await cluster.waitForWorkers(1);
  const [{ id }] = cluster.jobs;
  await lab("link", "login", "ib0", "down");
  try {
    // A job that the pool had cancelled would be CANCELLED.
    await until(async () => (await rig.queue("all")).includes(`${id} FAILED`));
  } finally {
    await lab("link", "login", "ib0", "up");
  }
});

test("jobs are cancelled once the controller is back, if it was down at close", async ({ rig }) => {
  const cluster = rig.slurm({ jobExtraDirectives: ["--hold"] });
  await cluster.scale({ jobs: 2 });
  await lab("controller", "stop");
  await cluster.close();
  expect(rig.notices).toContainEqual(expect.stringContaining("A background process keeps trying"));
  await until(() => existsSync(`${dirname(cluster.connectionFile)}/guardian.log`));
  await lab("controller", "start");
  await until(() => isEmpty(rig));
});
