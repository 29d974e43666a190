// A job script runs here in the environment that its batch system would give it, with `env` in place of the worker.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { HTCondorCluster, LSFCluster, PBSCluster, SGECluster } from "batchpool";
import { expect, test } from "vitest";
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
