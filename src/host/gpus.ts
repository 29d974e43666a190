// The environment variables that say which GPUs a process may use: reading them, and narrowing them to a task's share.
import { existsSync } from "node:fs";

/** The variables that limit a process to some GPUs. The first that lists any gives the GPUs their names. */
export const GPU_VARIABLES = [
  "CUDA_VISIBLE_DEVICES", // NVIDIA, and AMD's HIP too
  "HIP_VISIBLE_DEVICES", // AMD
  "ROCR_VISIBLE_DEVICES", // AMD's runtime, which lies beneath its HIP and its OpenCL
  "GPU_DEVICE_ORDINAL", // AMD's OpenCL
  "ZE_AFFINITY_MASK", // Intel, for Level Zero and OpenCL
] as const;

type GpuVariable = (typeof GPU_VARIABLES)[number];

/** An index, an Intel tile such as `0.1`, or a UUID. Batch systems hide all GPUs with words like `-1` and `NoDevFiles`. */
const DEVICE = /^(\d|GPU-|MIG-)/;

/** Grid Engine names what it granted in a variable for each resource, and sites choose the resources' names. */
const GRID_ENGINE_GPUS = /^SGE_HGR_(?!TASK_)\w*(gpu|cuda)/i;
/** Sites also choose the devices' names, such as `3`, `gpu3` or a UUID. An amount, such as `4.000G`, is none. */
const GRID_ENGINE_DEVICE = /^(?:(?:gpu|cuda|nvidia)[_-]?)?(\d+)$/i;
const UUID = /^(GPU|MIG)-[\da-f]{8}-/;

/** The GPUs that the environment allows, or nothing if it sets no limit. */
export function visibleGpus(env: NodeJS.ProcessEnv): string[] | undefined {
  const lists = GPU_VARIABLES.map((name) => listedIn(env, name));
  const named = lists.find((list) => list?.length) ?? grantedByGridEngine(env);
  return named ?? (lists.some((list) => list !== undefined) ? [] : undefined);
}

/** How many GPUs a process with this environment can use. Where no variable lists any, only NVIDIA's are found. */
export async function machineGpus(env: NodeJS.ProcessEnv = process.env): Promise<number> {
  const visible = visibleGpus(env);
  if (visible) return visible.length;
  // Asking takes a good part of a second, which only a machine with NVIDIA's driver should pay.
  if (!hasNvidiaDriver()) return 0;
  const { gpu } = await import("systeminformation");
  return (await gpu()).filter(({ vendor }) => /nvidia/i.test(vendor)).length;
}

/**
 * The variables that leave a process only these `devices`, which are some of `visibleGpus(env)`. Each variable may have
 * its own names for the job's GPUs, so they are matched by their places in the lists.
 */
export function narrowGpuVariables(
  env: NodeJS.ProcessEnv,
  devices: readonly string[],
  isAmdMachine = existsSync("/dev/kfd") && !hasNvidiaDriver(),
): Partial<Record<GpuVariable, string>> {
  const lists = new Map<GpuVariable, string[]>();
  for (const name of GPU_VARIABLES) {
    const list = listedIn(env, name);
    if (list?.length) lists.set(name, list);
  }
  const [names] = lists.values();
  if (names === undefined) return { CUDA_VISIBLE_DEVICES: devices.join() };

  // AMD's runtime hides the GPUs that ROCR_VISIBLE_DEVICES leaves out, and numbers the rest from 0. The layers above it
  // count in those numbers. Slurm sets all of these variables on any make of GPU, so only the driver tells who reads them.
  const runtimeList = lists.get("ROCR_VISIBLE_DEVICES");
  const upperLayers: GpuVariable[] = ["HIP_VISIBLE_DEVICES"];
  if (isAmdMachine) upperLayers.push("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL");
  const renumbered = runtimeList ? upperLayers.filter((name) => lists.has(name)) : [];
  const chosen = renumbered[0] && lists.get(renumbered[0])?.map((index) => runtimeList?.[Number(index)]);
  if (chosen?.every((device) => device !== undefined)) lists.set("ROCR_VISIBLE_DEVICES", chosen);

  const narrowed: Partial<Record<GpuVariable, string>> = {};
  for (const [name, list] of lists) {
    const own = devices.flatMap((device) => list[names.indexOf(device)] ?? []);
    narrowed[name] = (renumbered.includes(name) ? [...own.keys()] : own).join();
  }
  // To Intel's runtime an empty mask allows every GPU of the node, so this names one that does not exist.
  if (narrowed.ZE_AFFINITY_MASK === "") narrowed.ZE_AFFINITY_MASK = "-1";
  return narrowed;
}

function listedIn(env: NodeJS.ProcessEnv, name: GpuVariable): string[] | undefined {
  // Job scripts often copy Grid Engine's list, which has spaces for commas.
  return env[name]?.split(/[,\s]+/).filter((device) => DEVICE.test(device));
}

function grantedByGridEngine(env: NodeJS.ProcessEnv): string[] | undefined {
  for (const [name, value = ""] of Object.entries(env)) {
    if (!GRID_ENGINE_GPUS.test(name)) continue;
    const words = value.trim().split(/\s+/);
    const devices = words.map((word) => (UUID.test(word) ? word : GRID_ENGINE_DEVICE.exec(word)?.[1]));
    if (devices.every((device) => device !== undefined)) return devices;
  }
  return undefined;
}

function hasNvidiaDriver(): boolean {
  return existsSync("/dev/nvidiactl");
}
