// A job script runs here in the environment that its batch system would give it, with `env` in place of the worker.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { createBatchSystem, CustomCluster, HTCondorCluster, LSFCluster, PBSCluster, SGECluster } from "batchpool";
import { expect, test } from "vitest";
import { grantedToThisJob } from "../../src/batch/granted.js";
import { nodeShape } from "../../src/worker/node-shape.js";
import { scratchDirectory } from "../support/scratch.js";

const MiB = 2 ** 20;
/** More than the machine has, so that a worker that fell back on the machine cannot pass. */
const CORES = availableParallelism() + 3;

async function resourcesInJob(Cluster, options, jobEnvironment, stated = {}) {
  const directory = scratchDirectory();
  const output = join(directory, "environment");
  const workerCommand = ["sh", "-c", 'env >"$0"', output];
  const script = join(directory, "job.sh");
  writeFileSync(script, new Cluster({ ...options, workerCommand, logDirectory: directory }).jobScript(), {
    mode: 0o700,
  });
  execFileSync(script, ["1.0"], { env: { PATH: process.env.PATH, ...jobEnvironment } });
  return (await nodeShape(stated, parseEnv(readFileSync(output, "utf8")))).resources;
}

function slotAd(text) {
  const path = join(scratchDirectory(), ".machine.ad");
  writeFileSync(path, text);
  return { _CONDOR_MACHINE_AD: path };
}

test.each([
  ["PBS", PBSCluster, {}, { NCPUS: `${CORES}` }],
  ["Torque", PBSCluster, { variant: "torque" }, { PBS_NUM_PPN: `${CORES}` }],
  ["Moab", PBSCluster, { variant: "moab" }, { PBS_NUM_PPN: `${CORES}` }],
  ["Grid Engine", SGECluster, {}, { NSLOTS: `${CORES}` }],
  ["LSF", LSFCluster, {}, { LSB_MCPU_HOSTS: `n1 ${CORES} n2 ${CORES} `, LSB_DJOB_NUMPROC: `${2 * CORES}` }],
])(
  "on %s, a worker has its job's cores and GPUs, and the memory that was asked for",
  async (_, Cluster, options, env) => {
    expect(await resourcesInJob(Cluster, { ...options, jobMem: "300MB" }, env)).toMatchObject({
      cores: CORES,
      processes: CORES,
      memoryBytes: 300 * MiB,
      gpus: 0,
    });
    expect(await resourcesInJob(Cluster, options, { CUDA_VISIBLE_DEVICES: "2,3" })).toMatchObject({
      cores: 1,
      gpus: 2,
    });
  },
);

test("on HTCondor, a worker has what its slot has", async () => {
  const withGpus = slotAd(`TotalCpus = 99\nCpus = ${CORES}\nMemory = 384\nGPUs = 1\nTotalMemory = 9999\n`);
  expect(await resourcesInJob(HTCondorCluster, {}, withGpus)).toMatchObject({
    cores: CORES,
    memoryBytes: 384 * MiB,
    gpus: 1,
  });
  const without = { ...slotAd("Cpus = 1\nMemory = 128\n"), CUDA_VISIBLE_DEVICES: "10000" };
  expect(await resourcesInJob(HTCondorCluster, {}, without)).toMatchObject({ cores: 1, gpus: 0 });
});

test("a worker's flags beat its job's variables, which beat those of a Slurm job around it", async () => {
  const env = { NSLOTS: "1", SLURM_JOB_ID: "7", SLURM_CPUS_ON_NODE: "64" };
  expect(await resourcesInJob(SGECluster, {}, env)).toMatchObject({ cores: 1 });
  expect(await resourcesInJob(SGECluster, {}, env, { cores: 5 })).toMatchObject({ cores: 5 });
  expect(await resourcesInJob(SGECluster, {}, env, { processes: 3 })).toMatchObject({ cores: 3, processes: 3 });
});

test("on PBS a worker has the CPUs of all of its node's MPI processes, unless a launcher starts one for each", async () => {
  const nodeFile = join(scratchDirectory(), "nodes");
  writeFileSync(nodeFile, "n1\nn1\nn1\nn10\n");
  const env = { NCPUS: "2", PBS_NODEFILE: nodeFile };
  expect(await resourcesInJob(PBSCluster, {}, env)).toMatchObject({ cores: 6 });
  expect(await resourcesInJob(PBSCluster, { launcher: "env" }, env)).toMatchObject({ cores: 2 });
});

test("on a site's own system a worker has what was asked for, or what Slurm says if that is beneath", async () => {
  const Site = CustomCluster.bind(null, (settings) => createBatchSystem("slurm", settings));
  expect(await resourcesInJob(Site, {}, {})).toMatchObject({ cores: 1, gpus: 0 });
  const asked = { jobCpu: CORES, jobMem: "300MB" };
  expect(await resourcesInJob(Site, asked, {})).toMatchObject({ cores: CORES, memoryBytes: 300 * MiB });
  const slurm = { SLURM_JOB_ID: "1", SLURM_CPUS_ON_NODE: "64", SLURM_MEM_PER_NODE: "400" };
  expect(await resourcesInJob(Site, asked, slurm)).toMatchObject({ cores: 64, memoryBytes: 400 * MiB });
});

test.each([
  [{ PBS_JOBID: "1", NCPUS: "7" }],
  [{ PBS_JOBID: "1", PBS_NUM_PPN: "7" }],
  [{ SGE_TASK_ID: "undefined", NSLOTS: "7" }],
  [{ LSB_JOBID: "1", LSB_MCPU_HOSTS: "n1 7" }],
])("a worker that is started by hand in a job with %j has that job's cores", async (env) => {
  const variables = await grantedToThisJob({ PATH: process.env.PATH, ...env });
  expect((await nodeShape({}, Object.fromEntries(variables))).resources).toMatchObject({ cores: 7, gpus: 0 });
});

test("Slurm's memory per GPU counts for each GPU", async () => {
  const env = { SLURM_JOB_ID: "1", SLURM_GPUS_ON_NODE: "2", SLURM_MEM_PER_GPU: "500" };
  expect((await nodeShape({}, env)).resources.memoryBytes).toBe(1000 * MiB);
});

test("a worker warns when it has to number a job's GPUs itself", async () => {
  const job = { BATCHPOOL_JOB_CORES: "1" };
  expect((await nodeShape({ gpus: 2 }, job)).warning).toContain("CUDA_VISIBLE_DEVICES=0,1");
  const granted = await nodeShape({ gpus: 1 }, { ...job, SGE_HGR_gpu: "3" });
  expect(granted).toMatchObject({ devices: ["3"], warning: undefined });
  expect((await nodeShape({ gpus: 2 }, {})).warning).toBeUndefined();
});
