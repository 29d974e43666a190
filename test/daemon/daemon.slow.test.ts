import { connect, ensureScheduler } from "batchpool";
import { execa } from "execa";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { thisProcess } from "../../src/host/process-identity.js";
import { locateProject } from "../../src/daemon/project.js";
import { stopProject } from "../../src/daemon/stop.js";
import { isRunning, linesOf, localClient, range, touch, until } from "../support/local.js";
import { scratchDirectory } from "../support/scratch.js";
import { userProject } from "../support/user-project.js";
import { commandIn, leaseOf, STATE } from "./support.js";

const ONE_CORE = { system: "local", cores: 1 };
const NO_WORKERS = { system: "local", jobs: 0 };

vi.stubEnv("SLURM_JOB_ID", undefined);
afterEach(() => void vi.stubEnv("BATCHPOOL_SCHEDULER", undefined));

function newProject(files) {
  const project = userProject(files);
  onTestFinished(() => stopProject(locateProject(project.directory)));
  const ensure = (options = {}) => ensureScheduler({ project: project.directory, cluster: NO_WORKERS, ...options });
  return { ...project, ...commandIn(project.directory), ensure, lease: () => leaseOf(project.directory) };
}

function editLease({ path }, changes) {
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...changes }));
}

test("a rerun uses the same worker, with the edited code and in its own working directory", async () => {
  const { directory, node, write, status, batchpool, lease } = newProject({
    "factor.js": "export const factor = 2;",
    "model.js": 'import { factor } from "./factor.js"; export const scale = (x) => x * factor;',
    "other/empty": "",
    "main.js": `
      import { connect, ensureScheduler } from "batchpool";
      import { scale } from "./model.js";
      const client = await connect(await ensureScheduler({ project: new URL(".", import.meta.url) }));
      console.log(JSON.stringify(await client.submit((x) => [scale(x), process.cwd(), process.ppid], 7)));`,
  });
  const first = JSON.parse((await node(["main.js"])).stdout);
  write({ "factor.js": "export const factor = 3;" });
  const second = JSON.parse((await node(["../main.js"], { cwd: join(directory, "other") })).stdout);
  expect(first).toEqual([14, directory, expect.any(Number)]);
  expect(second).toEqual([21, join(directory, "other"), first[2]]);

  const { pid } = lease().holder;
  const group = await execa("ps", ["-o", "pgid=,tty=", "-p", pid]);
  expect(group.stdout.trim()).toMatch(new RegExp(`^${pid} +\\?+$`));
  expect(statSync(join(directory, STATE)).mode & 0o777).toBe(0o700);
  const { connectionFile, ...rest } = await status();
  expect(rest).toMatchObject({
    running: true,
    pid,
    tasks: { completed: 2 },
    jobs: [{ id: "1" }],
    workers: [{ jobId: "1" }],
  });
  expect((await batchpool(["status"])).stdout).toMatch(/2 completed[^]*\n1 +RUNNING[^]*\nWORKER/);

  expect((await batchpool(["stop"])).stdout).toContain(`Stopped the scheduler, process ${pid}`);
  expect([isRunning(pid), isRunning(first[2]), existsSync(connectionFile)]).toEqual([false, false, false]);
  expect(await status()).toMatchObject({ running: false });
});

test("ten starts at once give one daemon, also after a crash", async () => {
  const { directory, ensure, lease } = newProject();
  for (const round of [1, 2]) {
    const files = await Promise.all(range(10).map(() => ensure()));
    expect(new Set(files).size).toBe(1);
    expect(readFileSync(join(directory, STATE, "scheduler.log"), "utf8").match(/Started/g)).toHaveLength(round);
    const { names, holder } = lease();
    expect(names).toEqual([`lease-${round}.json`]);
    process.kill(holder.pid, "SIGKILL");
  }
});

test("a lease whose pid now belongs to another process is taken over, and that process is left alone", async () => {
  const { ensure, lease, stop } = newProject();
  const first = await ensure();
  const { holder } = lease();
  process.kill(holder.pid, "SIGKILL");
  const stranger = execa("sleep", ["60"], { reject: false });
  onTestFinished(() => void stranger.kill());
  editLease(lease(), { holder: { ...holder, pid: stranger.pid } });

  expect(await stop()).toMatchObject({ stopped: [], problems: [] });
  expect(await ensure()).not.toBe(first);
  expect(isRunning(stranger.pid)).toBe(true);
});

test("a copy of a project has no claim on the original's daemon, and a link to it has", async () => {
  const [original, copy] = [newProject(), newProject()];
  const file = await original.ensure();
  await execa("cp", ["-Rp", join(original.directory, ".batchpool"), copy.directory]);
  expect(await stopProject(locateProject(copy.directory))).toMatchObject({ stopped: [], problems: [] });
  expect(await copy.ensure()).not.toBe(file);
  await execa("ln", ["-s", original.directory, join(copy.directory, "link")]);
  expect(await original.ensure({ project: join(copy.directory, "link") })).toBe(file);
});

test("the first format is read: a daemon from before a reboot is replaced", async () => {
  const { directory, ensure, lease } = newProject();
  const fixture = readFileSync(join(import.meta.dirname, "fixtures/lease-1.json"), "utf8");
  const [path, cluster] = [join(directory, STATE, "lease-1.json"), join(directory, ".batchpool/old")];
  for (const each of [dirname(path), cluster]) mkdirSync(each, { recursive: true });
  writeFileSync(path, fixture.replace("/projects/study/.batchpool/20260101T090000-4f2a1c", cluster));
  touch(join(cluster, "connection.json"));
  await execa("touch", ["-t", "202001010000", path]);
  await ensure();
  expect(lease()).toMatchObject({ names: ["lease-2.json"], format: 1, state: "running" });
  expect(existsSync(join(cluster, "connection.json"))).toBe(false);
});

test("the first format is read: the record of a dead driver leads to its jobs", async () => {
  const { directory, batchpool } = newProject({
    // A stand-in, since the quick tests have no Slurm. It shows that the queue was asked.
    "bin/squeue": "#!/bin/sh\necho 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1",
    ".batchpool/old/empty": "",
  });
  const record = join(directory, ".batchpool/old/driver.json");
  copyFileSync(join(import.meta.dirname, "fixtures/driver.json"), record);
  await execa("touch", ["-t", "202001010000", record]);
  await execa("chmod", ["+x", join(directory, "bin/squeue")]);
  const stop = await batchpool(["stop"], { env: { PATH: join(directory, "bin") }, reject: false });
  expect(stop).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/Jobs may remain[^]*Unable to contact/) });
  expect(existsSync(record)).toBe(true);
  rmSync(record);
});

test.each([
  ['{ "format": 2 }', "VERSION_MISMATCH", /newer batchpool/],
  ["{ torn", "STORAGE_FAILED", /lease-1.json is damaged/],
])("the lease %s is an error, and stays as it was", async (text, code, message) => {
  const { directory, ensure } = newProject({ [`${STATE}/lease-1.json`]: text });
  await expect(ensure()).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  expect(readFileSync(join(directory, STATE, "lease-1.json"), "utf8")).toBe(text);
});

test("different options and a different version are reported", async () => {
  const { ensure, lease, stop } = newProject();
  const file = await ensure({ cluster: { ...NO_WORKERS, cores: 2, nodeOptions: ["--no-warnings"] } });
  const reworded = { nodeOptions: "--no-warnings", memory: undefined, cores: 2, ...NO_WORKERS };
  expect(await ensure({ cluster: reworded })).toBe(file);
  expect(await ensure({ cluster: undefined })).toBe(file);
  await expect(ensure({ cluster: { ...reworded, cores: 4 } })).rejects.toMatchObject({
    code: "SCHEDULER_MISMATCH",
    message: expect.stringMatching(/`cores` is 2 there and 4 here\. End it with `batchpool stop \//),
  });
  editLease(lease(), { version: "0.0.0-old" });
  await expect(ensure({ cluster: reworded })).rejects.toMatchObject({
    code: "VERSION_MISMATCH",
    message: expect.stringContaining("0.0.0-old"),
  });
  expect((await stop()).stopped).toHaveLength(1);
});

test.each([
  [{ idleTimeout: 60 }, "idleTimeout"],
  [{ project: "two words" }, "project"],
  [{ project: import.meta.url }, "project"],
  [{ project: new URL("data:,") }, "project"],
  [{ cluster: new Map() }, "cluster"],
  [{ cluster: { system: "slrum" } }, "system"],
  [{ cluster: { ...NO_WORKERS, adapt: true } }, "adapt"],
  [{ cluster: { ...NO_WORKERS, cores: NaN } }, "cores"],
  [{ cluster: { ...NO_WORKERS, memory: 2 } }, "memory"],
  [{ cluster: { system: "local", jobs: -1 } }, "jobs"],
])("%j is refused", async (options, option) => {
  await expect(newProject().ensure(options)).rejects.toMatchObject({ code: "INVALID_OPTION", option });
});

test("a client keeps it alive, and it ends when it has been idle", async () => {
  const { ensure, lease, status } = newProject();
  const client = await connect(await ensure({ cluster: ONE_CORE, idleTimeout: "10ms" }));
  // Longer than a script is given to connect.
  expect(await client.submit(() => new Promise((resolve) => setTimeout(resolve, 3600, "late")))).toBe("late");
  expect(await status()).toMatchObject({ clients: 1, idleTimeoutMs: 10 });
  await client.close();
  await until(() => !isRunning(lease().holder.pid));
  expect(lease()).toMatchObject({ state: "ended", reason: "it had no client and no task for 10ms" });
});

test("`batchpool scheduler` runs it in the foreground, alone, until SIGTERM", async () => {
  const { batchpool, ensure } = newProject();
  const scheduler = batchpool(["scheduler", "--system=local", "--jobs=0"]);
  const file = String(await new Promise((resolve) => scheduler.stdout.once("data", resolve))).trim();
  expect(await ensure()).toBe(file);
  await expect(batchpool(["scheduler"])).rejects.toThrow(`already: process ${scheduler.pid}`);

  const client = await connect(file);
  const task = client.submit(() => 1).catch((error) => error);
  scheduler.kill("SIGTERM");
  expect(await task).toMatchObject({ code: "CLOSED" });
  expect(await scheduler).toMatchObject({ exitCode: 0 });
  expect(existsSync(file)).toBe(false);
});

test("`batchpool status --dashboard` gives a page, and the way to it", async () => {
  const { directory, batchpool, ensure } = newProject();
  await expect(batchpool(["status", "--dashboard"])).rejects.toThrow("No scheduler is running");
  await ensure();
  const { stdout: url, stderr } = await batchpool(["status", "--dashboard"]);
  expect((await fetch(url)).status).toBe(200);
  expect(stderr).toMatch(new RegExp(`ssh .*-L ${new URL(url).port}:`));
  expect(readFileSync(join(directory, STATE, "scheduler.log"), "utf8")).not.toContain(url);
});

test("it ends when its files are deleted, and when another has taken it for dead", async () => {
  const [deleted, superseded] = [newProject(), newProject()];
  await Promise.all([deleted.ensure(), superseded.ensure()]);
  const pids = [deleted, superseded].map(({ lease }) => lease().holder.pid);
  rmSync(join(deleted.directory, ".batchpool"), { recursive: true });
  const next = { ...superseded.lease(), holder: thisProcess(), state: "ended" };
  writeFileSync(join(superseded.directory, STATE, "lease-2.json"), JSON.stringify(next));
  await until(() => !pids.some(isRunning));
  expect(existsSync(join(deleted.directory, ".batchpool"))).toBe(false);
});

test("names give one directory several schedulers, and `stop` there ends them all", async () => {
  const { node, stop, status, batchpool, ensure } = newProject({
    "main.js": `
      import { ensureScheduler } from "batchpool";
      for (const project of ["a", "b", "a"]) console.log(await ensureScheduler({ project, cluster: ${JSON.stringify(NO_WORKERS)} }));`,
  });
  const [a, b, again] = (await node(["main.js"])).stdout.split("\n");
  expect([a === b, a === again]).toEqual([false, true]);
  expect(await status()).toMatchObject({ name: "a", connectionFile: a });
  expect((await batchpool(["status"])).stdout).toMatch(/^Name +a$/m);
  await ensure();
  await expect(ensure({ cluster: ONE_CORE })).rejects.toThrow(/End it with SIGTERM .*ends the named schedulers/);
  expect((await stop()).stopped).toHaveLength(3);
});

test("BATCHPOOL_SCHEDULER is used as it is, never stopped, and never replaced", async () => {
  const { directory, ensure, stop } = newProject();
  const { cluster } = await localClient();
  vi.stubEnv("BATCHPOOL_SCHEDULER", cluster.connectionFile);
  const client = await connect(await ensure());
  await stop();
  expect(await client.submit(() => 6 * 7)).toBe(42);

  const copy = join(scratchDirectory(), "connection.json");
  copyFileSync(cluster.connectionFile, copy);
  await cluster.close();
  for (const file of [cluster.connectionFile, copy]) {
    vi.stubEnv("BATCHPOOL_SCHEDULER", file);
    const message = expect.stringContaining(`BATCHPOOL_SCHEDULER names ${file}`);
    await expect(ensure()).rejects.toMatchObject({ code: "CONNECTION_FAILED", message });
  }
  expect(existsSync(join(directory, ".batchpool"))).toBe(false);
});

test("clients share a worker fairly, and one that is killed takes only its own tasks with it", async () => {
  const { directory, ensure, node, status } = newProject({
    "greedy.js": `
      import { connect, ensureScheduler } from "batchpool";
      import { appendFileSync } from "node:fs";
      import { setTimeout } from "node:timers/promises";
      const client = await connect(await ensureScheduler());
      await client.map((log) => setTimeout(30).then(() => appendFileSync(log, "greedy\\n")), Array(100_000).fill("turns"));`,
  });
  const log = join(directory, "turns");
  const client = await connect(await ensure({ cluster: ONE_CORE }));
  onTestFinished(() => client.close());
  const greedy = node(["greedy.js"], { reject: false });
  await until(() => linesOf(log).length > 0);

  const turn = async (index, log) => {
    await new Promise((resolve) => setTimeout(resolve, 30));
    (await import("node:fs")).appendFileSync(log, "modest\n");
    return index;
  };
  const modest = client.map(turn, range(40), { args: [log] });
  await until(() => linesOf(log).filter((line) => line === "modest").length >= 25);
  greedy.kill("SIGKILL");
  const turns = linesOf(log).slice(linesOf(log).indexOf("modest"));
  const share = turns.filter((line) => line === "modest").length / turns.length;
  expect(share).toBeGreaterThan(0.25);
  expect(share).toBeLessThan(0.75);
  expect(await modest).toEqual(range(40));
  expect(await status()).toMatchObject({ clients: 1, tasks: { running: 0, waiting: 0 } });
});

test("a rerun makes a pool that has stopped try again", async () => {
  const { directory, ensure } = newProject();
  const nodePath = join(directory, "node");
  const options = { cluster: { ...ONE_CORE, nodePath } };
  const first = await connect(await ensure(options));
  await expect(first.submit(() => 1)).rejects.toMatchObject({ code: "JOB_FAILED" });
  await execa("ln", ["-s", process.execPath, nodePath]);
  const second = await connect(await ensure(options));
  expect(await second.submit(() => 2)).toBe(2);
  await Promise.all([first.close(), second.close()]);
});
