// No test here has a GPU: they check the variables only.
import { expect, test } from "vitest";
import { narrowGpuVariables, visibleGpus } from "../../src/host/gpus.js";

const [CUDA, HIP, ROCR] = ["CUDA", "HIP", "ROCR"].map((name) => `${name}_VISIBLE_DEVICES`);
const ORDINAL = "GPU_DEVICE_ORDINAL";
const ZE = "ZE_AFFINITY_MASK";
const UUID = "GPU-86e60957-0cc5-7959-855b-28f0d7bac243";
const FROM_SLURM = { [CUDA]: "0,1", [ROCR]: "0,1", [ORDINAL]: "0,1", [ZE]: "0,1" };

test.each([
  [{}, undefined],
  [{ [CUDA]: "NoDevFiles" }, []],
  [{ [CUDA]: "2 3" }, ["2", "3"]],
  [{ [ROCR]: "4,5" }, ["4", "5"]],
  [{ [ZE]: "1.0,1.1" }, ["1.0", "1.1"]],
  [{ SGE_HGR_gpu: "3" }, ["3"]],
  [{ SGE_HGR_gpu_mem: "4.000G", SGE_HGR_gpu_card: "gpu2 gpu5" }, ["2", "5"]],
  [{ SGE_HGR_GPU: UUID }, [UUID]],
  [{ SGE_HGR_gpu: "3", [CUDA]: "0" }, ["0"]],
  [{ SGE_HGR_gpu: "1.000000", SGE_HGR_licence: "2" }, undefined],
])("%j allows the GPUs %j", (env, expected) => {
  expect(visibleGpus(env)).toEqual(expected);
});

test.each([
  [{ SGE_HGR_gpu: "3 5" }, false, { [CUDA]: "5" }],
  [{ [CUDA]: `0,${UUID}`, [ZE]: "4,6" }, false, { [CUDA]: UUID, [ZE]: "6" }],
  [{ [HIP]: "2,3" }, true, { [HIP]: "3" }],
  [{ [ROCR]: "2,3" }, true, { [ROCR]: "3" }],
  [FROM_SLURM, false, { [CUDA]: "1", [ROCR]: "1", [ORDINAL]: "1", [ZE]: "1" }],
  [FROM_SLURM, true, { [CUDA]: "0", [ROCR]: "1", [ORDINAL]: "0", [ZE]: "1" }],
  [{ [ROCR]: "4,5,6", [HIP]: "0,2" }, true, { [ROCR]: "6", [HIP]: "0" }],
  [{ [ROCR]: "2,3", [HIP]: "2,3" }, true, { [ROCR]: "3", [HIP]: "0" }],
])("the second GPU of %j (AMD's driver: %s) is %j", (env, isAmdMachine, expected) => {
  expect(narrowGpuVariables(env, [visibleGpus(env)[1]], isAmdMachine)).toEqual(expected);
});

test("a task without GPUs sees none, by any variable", () => {
  expect(narrowGpuVariables(FROM_SLURM, [], false)).toEqual({ [CUDA]: "", [ROCR]: "", [ORDINAL]: "", [ZE]: "-1" });
});
