import { connect, ensureScheduler } from "batchpool";
import { execa } from "execa";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { isRunning, until } from "../support/local.js";
import { ROOT, userProject } from "../support/user-project.js";
import { commandIn, leaseOf } from "./support.js";

// Nodes play the other login hosts.
const on = (host) => [join(ROOT, "test/lab/slurm-lab"), "on", host];
const SLURM = { system: "slurm", cores: 2, memory: "1GB", walltime: "00:10:00" };
/** A node fits one such job, and the partition has two. */
const TWO_RUNNING_ONE_QUEUED = { ...SLURM, cores: 8, queue: "debug", walltime: "00:05:00", jobs: 3 };

const FILES = {
  "main.js": `
    import { connect, ensureScheduler } from "batchpool";
    const file = await ensureScheduler(JSON.parse(process.argv[2]));
    const client = (await connect(file)).with({ cores: 2, memory: "100MB" });
    const ran = await client.submit(() => ({ job: process.env.SLURM_JOB_ID, worker: process.ppid, threads: process.env.OMP_NUM_THREADS }));
    console.log(JSON.stringify({ file, ...ran }));`,
  "driver.js": `
    import { SLURMCluster } from "batchpool";
    const cluster = new SLURMCluster({ cores: 1, jobExtraDirectives: ["--hold"], directory: process.argv[2] });
    await cluster.scale({ jobs: 1 });
    console.log(JSON.stringify({ pid: process.pid, job: cluster.jobs[0].id }));`,
};

const queue = async () => {
  const { stdout } = await execa("squeue", ["-h", "-t", "PD,R", "-S", "i", "-o", "%i %t"], { lines: true });
  return stdout;
};
const untilQueue = (expected) =>
  vi.waitFor(async () => expect(await queue()).toEqual(expected), { timeout: 30_000, interval: 200 });
const untilStates = (states) => untilQueue(states.map((state) => expect.stringMatching(new RegExp(` ${state}$`))));

function newProject() {
  const { directory } = userProject(FILES);
  const command = commandIn(directory);
  onTestFinished(async () => {
    await command.stop();
    await untilQueue([]);
  });
  const start = (args, prefix = []) => {
    const [program, ...words] = [...prefix, process.execPath, ...args];
    return execa(program, words, { cwd: directory });
  };
  return {
    ...command,
    directory,
    start,
    run: async (options, prefix) => JSON.parse((await start(["main.js", JSON.stringify(options)], prefix)).stdout),
    ensure: (options) => ensureScheduler({ project: directory, ...options }),
    pid: () => leaseOf(directory).holder.pid,
  };
}

async function kill(pid) {
  process.kill(pid, "SIGKILL");
  await until(() => !isRunning(pid));
}

/** As when a host fails: the process's guardian goes first. */
async function killWithGuardian(pid) {
  const { stdout: guardian } = await execa("pgrep", ["--parent", String(pid), "--full", "guardian"]);
  await kill(Number(guardian));
  await kill(pid);
}

test("scripts on several login hosts get one daemon and one job, and any host can stop it", async () => {
  const { directory, run, pid } = newProject();
  const hosts = ["login", "node2", "node3", "node4"];
  const runs = await Promise.all([...hosts, ...hosts].map((host) => run({ cluster: SLURM }, on(host))));
  runs.push(await run({ cluster: SLURM }));
  expect(runs).toEqual(runs.map(() => runs[0]));
  expect(await queue()).toEqual([`${runs[0].job} R`]);

  const elsewhere = commandIn(directory, on("node1"));
  expect(await elsewhere.status()).toMatchObject({ tasks: { completed: 9 }, jobs: [{ id: runs[0].job }] });
  expect(await elsewhere.stop()).toMatchObject({ stopped: [{ pid: pid() }], problems: [] });
  expect(await queue()).toEqual([]);
});

test("the same task and request run on Slurm, in an allocation, and on this machine", async () => {
  const { run, stop, status, pid } = newProject();
  const ran = { threads: "2", worker: expect.any(Number), file: expect.any(String) };
  expect(await run({ cluster: { ...SLURM, adapt: { maximumJobs: 1 } } })).toEqual({
    ...ran,
    job: (await queue())[0].split(" ")[0],
  });
  await stop();

  expect(await run({}, ["salloc", "--quiet", "--nodes=2", "--cpus-per-task=2"])).toEqual({
    ...ran,
    job: expect.any(String),
  });
  await until(() => !isRunning(pid()));
  expect(await queue()).toEqual([]);

  expect(await run({})).toEqual(ran);
  expect(await status()).toMatchObject({ workersFrom: "its own machine" });
});

test("a daemon with local workers is reported, not replaced, on another host, and can be stopped there", async () => {
  const { directory, run, pid } = newProject();
  await run({});
  await expect(run({}, on("node2"))).rejects.toThrow(`is alive, as process ${pid()} on login`);
  expect((await commandIn(directory, on("node2")).stop()).stopped).toEqual([{ host: "login", pid: pid() }]);
  await until(() => !isRunning(pid()));
});

test("a killed daemon's running workers and queued jobs join its successors, also on another host", async () => {
  const { run, status, pid } = newProject();
  // Another host must first watch the lease for ten seconds, and the machine may be busy.
  const options = { cluster: { ...TWO_RUNNING_ONE_QUEUED, deathTimeout: "45s" } };
  const first = await run(options);
  await untilStates(["R", "R", "PD"]);
  const before = await queue();
  const untilWorkers = (count) =>
    vi.waitFor(async () => expect((await status()).workers).toHaveLength(count), { timeout: 30_000, interval: 300 });
  await untilWorkers(2);

  const diedAt = Date.now();
  for (const host of ["login", "node4"]) {
    await kill(pid());
    expect((await run(options, on(host))).file).toBe(first.file);
    await untilWorkers(2);
    expect(await status()).toMatchObject({ host, jobs: before.map((row) => ({ id: row.split(" ")[0] })) });
  }
  // The dead daemons' guardians have had their say by then.
  await until(() => Date.now() > diedAt + 50_000);
  expect(await queue()).toEqual(before);

  await execa("scancel", [before[0].split(" ")[0]]);
  const queued = before[2].split(" ")[0];
  await vi.waitFor(async () => expect((await status()).workers.map(({ jobId }) => jobId)).toContain(queued), {
    timeout: 30_000,
    interval: 300,
  });
});

test("with no successor, a killed daemon's jobs are cancelled after `deathTimeout`", async () => {
  const { ensure, pid } = newProject();
  const file = await ensure({ cluster: { ...SLURM, jobExtraDirectives: ["--hold"], deathTimeout: "4s" } });
  const killedAt = Date.now();
  await kill(pid());
  await untilQueue([]);
  expect(Date.now() - killedAt).toBeGreaterThan(4000);
  expect(existsSync(file)).toBe(false);
});

test("a successor with other options cancels the dead daemon's jobs", async () => {
  const { run, pid } = newProject();
  const first = await run({ cluster: SLURM });
  await kill(pid());
  const second = await run({ cluster: { ...SLURM, cores: 4 } });
  expect(second.job).not.toBe(first.job);
  expect(await queue()).toEqual([`${second.job} R`]);
});

test("it cancels its jobs when it has been idle, and on SIGTERM", async () => {
  const { ensure, pid } = newProject();
  for (const idleTimeout of ["1s", "1h"]) {
    const client = await connect(await ensure({ cluster: TWO_RUNNING_ONE_QUEUED, idleTimeout }));
    await client.submit(() => 1);
    expect(await queue()).toHaveLength(3);
    await client.close();
    if (idleTimeout === "1h") process.kill(pid(), "SIGTERM");
    await until(() => !isRunning(pid()));
    expect(await queue()).toEqual([]);
  }
});

test("a refused submission reaches the script, and leaves no daemon", async () => {
  const { ensure, status } = newProject();
  await expect(ensure({ cluster: { ...SLURM, queue: "nope" } })).rejects.toMatchObject({
    code: "SUBMIT_FAILED",
    message: expect.stringContaining("invalid partition specified: nope"),
  });
  expect(await status()).toMatchObject({ running: false });
});

test("`stop` sweeps up the jobs of this project's dead drivers, and no others", async () => {
  const [project, other] = [newProject(), newProject()];
  const drive = async ({ start }, host, ...args) => {
    const driver = start(["driver.js", ...args], on(host));
    driver.catch(() => undefined);
    return JSON.parse(await new Promise((resolve) => driver.stdout.once("data", resolve)));
  };
  const dead = await Promise.all([
    drive(project, "login"),
    drive(project, "node2"),
    drive(project, "login", "scratch"),
  ]);
  const alive = await Promise.all([drive(project, "login"), drive(project, "node3")]);
  const stranger = await drive(other, "login");
  for (const { pid } of [...dead, stranger]) await killWithGuardian(pid);

  const report = JSON.parse((await project.batchpool(["stop", "--json", "--directory=scratch"])).stdout);
  expect(report.cancelledJobs.sort()).toEqual(dead.map(({ job }) => job).sort());
  expect(report.liveDrivers.map(({ pid }) => pid).sort()).toEqual(alive.map(({ pid }) => pid).sort());
  expect((await queue()).sort()).toEqual([...alive, stranger].map(({ job }) => `${job} PD`).sort());

  for (const { pid } of alive) await kill(pid);
  // No deeper, since the guardians are deleting the directories there.
  const root = join(project.directory, ".batchpool");
  const clusters = readdirSync(root, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  const left = () =>
    clusters.flatMap(({ name }) => readdirSync(join(root, name))).filter((name) => name.endsWith(".json"));
  await until(() => left().length === 0);
});
