import { afterEach, expect, test, vi } from "vitest";
import { cleanEnvironment } from "../../src/batch/registry.js";

afterEach(() => vi.unstubAllEnvs());

test.each([
  { SLURM_JOB_ID: "1", SLURM_CPUS_ON_NODE: "4" },
  { PBS_JOBID: "1.a", PBS_NODEFILE: "/a" },
  { SGE_TASK_ID: "undefined", NSLOTS: "4" },
  { LSB_JOBID: "1", LSB_MCPU_HOSTS: "a 4" },
  { _CONDOR_JOB_AD: "/a", _CONDOR_MACHINE_AD: "/b" },
  { BATCHPOOL_JOB_ID: "1", BATCHPOOL_JOB_CORES: "4" },
])("a new job inherits neither %j nor that job's GPUs", (variables) => {
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "3").stubEnv("SLURM_CONF", "/site.conf");
  const outside = cleanEnvironment();
  expect(outside).toMatchObject({ CUDA_VISIBLE_DEVICES: "3", SLURM_CONF: "/site.conf" });

  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  expect(cleanEnvironment()).toEqual({ ...outside, CUDA_VISIBLE_DEVICES: undefined });
});
