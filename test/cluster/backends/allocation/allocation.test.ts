import { AllocationCluster, Client } from "batchpool";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { surroundingAllocation } from "../../../../src/cluster/backends/allocation/environment.js";
import { readNodes } from "../../../../src/cluster/backends/allocation/nodes.js";
import { scratchDirectory } from "../../../support/scratch.js";

afterEach(() => void vi.unstubAllEnvs());

test.each([
  (cluster) => new Client(cluster).submit(() => 1),
  (cluster) => cluster.scale({ jobs: 1 }),
  (cluster) => cluster.adapt(),
  (cluster) => cluster.waitForWorkers(),
])("outside an allocation, %s is a clear error", async (use) => {
  vi.stubEnv("SLURM_JOB_ID", undefined);
  const directory = join(scratchDirectory(), "clusters");
  await expect(use(new AllocationCluster({ directory }))).rejects.toThrow(/needs a Slurm allocation.*salloc/);
  expect(existsSync(directory)).toBe(false);
});

test("what an allocation cannot give is refused", async () => {
  vi.stubEnv("SLURM_JOB_ID", "7").stubEnv("SLURM_JOB_CPUS_PER_NODE", "8(x2)");
  const cluster = new AllocationCluster();
  await expect(cluster.scale({ jobs: 3 })).rejects.toThrow("the allocation has 2");
  await expect(cluster.waitForWorkers(3)).rejects.toThrow("the allocation has 2");
  await expect(cluster.scale({ cores: 3 })).rejects.toThrow("Give `jobs`");
  expect(() => cluster.addPool("gpu")).toThrow("one pool");
  expect(() => new AllocationCluster({ walltime: "1h" })).toThrow("settled by salloc");
  expect(() => new AllocationCluster([])).toThrow("Pass an object");
});

test("of several copies that srun has started, only the first may use the allocation", async () => {
  vi.stubEnv("SLURM_JOB_ID", "7").stubEnv("SLURM_JOB_CPUS_PER_NODE", "4").stubEnv("SLURM_PROCID", "0");
  expect(new AllocationCluster().jobScript()).toContain("srun");
  vi.stubEnv("SLURM_PROCID", "2");
  await expect(new Client(new AllocationCluster()).submit(() => 1)).rejects.toThrow(/number 3 [^]*without srun/);
});

test("its master job has the cluster's size on each node", () => {
  const script = new AllocationCluster({ cores: 8, memory: "4GB" }).masterScript({ script: "main.js", nodes: 4 });
  expect(script.match(/--(nodes|cpus-per-task|mem)=\S+/g)).toEqual(["--nodes=4", "--cpus-per-task=8", "--mem=4G"]);
});

test("nodes are read for this element of an array alone", () => {
  const allocation = surroundingAllocation({ SLURM_JOB_ID: "66", SLURM_JOB_CPUS_PER_NODE: "8(x2),4" });
  const reply = (state) => `JobId=667 ArrayJobId=66 ArrayTaskId=0 JobName=x
   JobState=RUNNING Reason=None
     Nodes=other CPU_IDs=0 Mem=1 GRES=

JobId=66 ArrayJobId=66 ArrayTaskId=2 JobName=x
   JobState=${state} Reason=None
   NumNodes=3 NumCPUs=20
     Nodes=n[09-10] CPU_IDs=0-7 Mem=0 GRES=
     Nodes=g1 CPU_IDs=0-1,4-5 Mem=1024 GRES=gpu:a100:2(IDX:0,2),gpu:v100:1(IDX:3)
`;
  expect(readNodes(reply("RUNNING"), allocation)).toEqual([
    { name: "n09", cores: 8, gpus: 0 },
    { name: "n10", cores: 8, gpus: 0 },
    { name: "g1", cores: 4, gpus: 3, memoryBytes: 2 ** 30 },
  ]);
  expect(readNodes(reply("COMPLETING"), allocation)).toEqual([]);
  expect(() => readNodes("Welcome", allocation)).toThrow("names no nodes");
});
