import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const range = (length) => Array.from({ length }, (_, index) => index);
export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
export const round = (number) => Number(number.toPrecision(3));

/** The N of the flag `--NAME=N`, or `usual` if there is none. */
export function countFlag(name, usual) {
  const flag = process.argv.find((word) => word.split("=")[0] === `--${name}`);
  if (flag === undefined) return usual;
  const count = Number(flag.split("=")[1]);
  if (Number.isSafeInteger(count) && count > 0) return count;
  throw new Error(`\`${flag}\` gives no whole number above 0. Write it like --${name}=${usual}.`);
}

export async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export async function medianSeconds(runs, work) {
  const times = [];
  while (times.length < runs) times.push(await seconds(work));
  return median(times);
}

let parent;

/** A directory that is deleted when the process exits. */
export function temporaryDirectory() {
  if (parent === undefined) {
    parent = mkdtempSync(join(tmpdir(), "batchpool-bench-"));
    process.on("exit", () => rmSync(parent, { recursive: true, force: true }));
  }
  return mkdtempSync(join(parent, "run-"));
}

/** Runs `work` on single-slot workers of this machine, with default options. */
export async function withWorkers(jobs, work) {
  const { Client, LocalCluster } = await import("batchpool");
  const cluster = new LocalCluster({ cores: 1, directory: temporaryDirectory() });
  try {
    await cluster.scale({ jobs });
    return await work(new Client(cluster), cluster);
  } finally {
    await cluster.close();
  }
}

/** `VmRSS` now, or `VmHWM` at its peak. Linux only. */
export function memoryMiB(pid, field = "VmRSS") {
  return Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}
