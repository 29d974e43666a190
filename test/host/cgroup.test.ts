import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { cgroupHeldMemory, cgroupMemoryBytes, memoryKillCounter } from "../../src/host/cgroup.js";
import { scratchDirectory } from "../support/scratch.js";

const V2 = "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";
const v1 = (group) => `35 25 0:31 ${group} /cg/memory rw shared:9 - cgroup cgroup rw,memory`;
const NO_V1_LIMIT = "9223372036854771712";

function rootWith(groups, mounts, files) {
  const root = scratchDirectory();
  for (const [path, text] of Object.entries({ "proc/self/cgroup": groups, "proc/self/mountinfo": mounts, ...files })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  }
  return root;
}

const limitWith = (groups, mounts, files) => cgroupMemoryBytes(rootWith(groups, mounts, files));

test("version 2: the lowest limit above the process counts, and not a neighbour's", () => {
  const files = {
    "cg/slurm/memory.max": 9000,
    "cg/slurm/job_7/memory.max": 600,
    "cg/slurm/job_7/step/task/memory.max": "max",
    "cg/slurm/job_8/memory.max": 100,
  };
  expect(limitWith("0::/slurm/job_7/step/task", V2, files)).toBe(600);
});

test("version 1, also beside a version 2 that counts no memory", () => {
  const groups = "5:cpu,cpuacct:/other\n4:memory:/job_7/step\n0::/user.slice";
  const files = {
    "cg/memory/memory.limit_in_bytes": NO_V1_LIMIT,
    "cg/memory/job_7/step/memory.limit_in_bytes": NO_V1_LIMIT,
  };
  const mounts = `${v1("/")}\n${V2}`;
  expect(limitWith(groups, mounts, files)).toBe(Infinity);
  expect(limitWith(groups, mounts, { ...files, "cg/memory/job_7/memory.limit_in_bytes": 600 })).toBe(600);
});

test("a mount of part of the tree counts only for a process inside that part", () => {
  const files = { "cg/memory/memory.limit_in_bytes": 600 };
  expect(limitWith("4:memory:/box/a", v1("/box/a"), files)).toBe(600);
  expect(limitWith("4:memory:/box/b", v1("/box/a"), files)).toBe(Infinity);
  expect(limitWith("0::/../b", V2, { "cg/memory.max": 600 })).toBe(Infinity);
});

test("a machine without cgroups has no limit", () => {
  expect(cgroupMemoryBytes(scratchDirectory())).toBe(Infinity);
});

test("kills are counted in the innermost group that counts them, and else for the machine", () => {
  const killsWith = (groups, mounts, files) => memoryKillCounter(rootWith(groups, mounts, files))();
  const machine = { "proc/vmstat": "pgfault 5\noom_kill 9" };
  const ofJob = { "cg/slurm/memory.events": "oom_kill 7", "cg/slurm/job_7/memory.events": "oom 4\noom_kill 2" };
  expect(killsWith("0::/slurm/job_7/step", V2, { ...machine, ...ofJob })).toBe(2);
  expect(killsWith("0::/other", V2, { ...machine, ...ofJob })).toBe(9);
  const version1 = { "cg/memory/job_7/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 3" };
  expect(killsWith("4:memory:/job_7", v1("/"), version1)).toBe(3);
  const oldKernel = { "cg/memory/job_7/memory.oom_control": "oom_kill_disable 0\nunder_oom 0" };
  expect(killsWith("4:memory:/job_7", v1("/"), oldKernel)).toBeUndefined();
});

test("what a job holds is read from the group that has its limit", () => {
  const files = {
    "cg/job_7/memory.max": 600,
    "cg/job_7/memory.stat": "anon 100\nfile 400\nshmem 30\nanon_thp 50",
    "cg/job_7/step/memory.max": "max",
    "cg/job_7/step/memory.stat": "anon 1\nshmem 1",
  };
  expect(cgroupHeldMemory(rootWith("0::/job_7/step", V2, files))).toEqual({ bytes: 130, sharedBytes: 30 });
});
