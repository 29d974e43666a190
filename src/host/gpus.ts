import { existsSync } from "node:fs";

/** The NVIDIA devices that the environment allows, or nothing if it sets no limit. */
export function visibleGpus(env: NodeJS.ProcessEnv): string[] | undefined {
  // Batch systems hide every device with words such as `-1` and `NoDevFiles`.
  return env.CUDA_VISIBLE_DEVICES?.split(",").filter((device) => /^\s*(\d|GPU-|MIG-)/.test(device));
}

/** How many NVIDIA GPUs a process with this environment can use. */
export async function machineGpus(env: NodeJS.ProcessEnv = process.env): Promise<number> {
  const visible = visibleGpus(env);
  if (visible) return visible.length;
  // Asking takes a good part of a second, which only a machine with NVIDIA's driver should pay.
  if (!existsSync("/dev/nvidiactl")) return 0;
  const { gpu } = await import("systeminformation");
  return (await gpu()).filter(({ vendor }) => /nvidia/i.test(vendor)).length;
}
