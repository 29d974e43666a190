import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, LocalCluster, moduleTask, SLURMCluster } from "batchpool";
import { execa } from "execa";
import { test as base, vi } from "vitest";

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const squares = (count) => range(count).map((x) => x * x);
export const linesOf = (path) => (existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : []);
export const until = (check, timeout = 90_000) => vi.waitUntil(check, { timeout, interval: 200 });
export const lab = (...args) => execa("test/lab/slurm-lab", args);

/** One test's own directory, job name and clusters. Tests that have one can run side by side. */
class Rig {
  directory = realpathSync(mkdtempSync(join(tmpdir(), "batchpool-test-")));
  jobName = `test-${randomBytes(4).toString("hex")}`;
  notices = [];
  #clusters = [];

  slurm(options) {
    return this.#keep(new SLURMCluster({ directory: this.directory, jobName: this.jobName, cores: 1, ...options }));
  }

  local(options) {
    return this.#keep(new LocalCluster({ directory: this.directory, cores: 1, ...options }));
  }

  path(name) {
    return join(this.directory, name);
  }

  /** Squares so many numbers, in tasks that take `ms`, or else wait for `openGate`. */
  map(cluster, count, { ms, ...options } = {}) {
    const square = moduleTask(fixture("tasks.js"), "square");
    const results = new Client(cluster).map(square, range(count), { args: [this.directory, ms], ...options });
    results.catch(() => {}); // it is awaited later
    return results;
  }

  openGate() {
    writeFileSync(this.path("gate"), "");
  }

  /** Every start of one of those tasks so far. */
  get starts() {
    const lines = linesOf(this.path("starts")).map((line) => line.split(" "));
    return lines.map(([x, jobId, workerPid]) => ({ x: Number(x), jobId, workerPid: Number(workerPid) }));
  }

  program(name, text) {
    writeFileSync(this.path(name), `#!/bin/bash\n${text}\n`, { mode: 0o755 });
    return this.path(name);
  }

  /** A wrapper for a batch command that counts its calls. */
  counted(command) {
    const path = this.program(command, `echo "$*" >> "$0.calls"; exec ${command} "$@"`);
    return { path, calls: () => linesOf(`${path}.calls`) };
  }

  /** What Slurm says of this test's jobs, as "ID STATE". */
  async queue(states = "PENDING,RUNNING") {
    const names = `${this.jobName},${this.jobName}-master`;
    const { stdout } = await execa("squeue", ["-hr", `--name=${names}`, `--states=${states}`, "-o", "%i %T"]);
    return stdout.split("\n").filter(Boolean).sort();
  }

  /** Waits until the job has been requeued, and spares it Slurm's two minutes' delay. */
  async restart(id) {
    await until(async () => (await this.queue())[0] === `${id} PENDING`);
    // A node refuses a job, which then fails, in the very second in which it killed the job's last run.
    await execa("scontrol", ["update", `job=${id}`, "StartTime=now+1"]);
  }

  async finish() {
    await Promise.all(this.#clusters.map((cluster) => cluster.close()));
    // A job that was cancelled as it started may still be creating its log.
    await rm(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }

  #keep(cluster) {
    this.#clusters.push(cluster);
    return cluster.on("notice", (message) => this.notices.push(message));
  }
}

export const test = base.extend({
  // eslint-disable-next-line no-empty-pattern
  rig: async ({}, use) => {
    const rig = new Rig();
    await use(rig);
    await rig.finish();
  },
});
