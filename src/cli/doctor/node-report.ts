import type * as SystemInformation from "systeminformation";
import { countOf } from "../../common/figures.js";
import { formatSize } from "../../common/units.js";
import type { Probe } from "../../protocol/reach.js";
import type { WorkerResources } from "../../protocol/resources.js";

/** What the whole node has, whatever part of it the job was given. */
interface Hardware {
  cpuModel: string;
  cores: number;
  threads: number;
  memoryBytes: number;
  gpuModels: string[];
}

export interface NodeReport {
  host: string;
  /** Its version. */
  node: string;
  nodePath: string;
  /** The code of the error in writing to the cluster's directory. */
  directoryProblem?: string;
  probes: Probe[];
  hardware: Hardware | { problem: string };
}

export interface NodeQuestion {
  directory: string;
  hosts: string[];
  port: number;
  /** Where the package systeminformation is. */
  libraryUrl: string;
}

/** The task that the job runs. It refers to nothing outside itself, so that it also runs in a container. */
export async function reportFromNode({ directory, hosts, port, libraryUrl }: NodeQuestion): Promise<NodeReport> {
  const fs = await import("node:fs/promises");
  const net = await import("node:net");
  const os = await import("node:os");
  const codeOf = (error: NodeJS.ErrnoException): string => error.code ?? error.message;
  const probe = (host: string): Promise<Probe> =>
    new Promise((resolve) => {
      const socket = net.connect({ host, port, family: 4, timeout: 4000 });
      const settle = (problem?: string): void => {
        socket.destroy();
        resolve({ host, problem });
      };
      socket.on("connect", () => settle());
      socket.on("timeout", () => settle("no answer"));
      socket.on("error", (error) => settle(codeOf(error)));
    });
  const inspectHardware = async (): Promise<Hardware> => {
    const library = (await import(libraryUrl)) as typeof SystemInformation;
    const [cpu, memory, gpus] = await Promise.all([library.cpu(), library.mem(), library.gpu()]);
    return {
      cpuModel: `${cpu.manufacturer} ${cpu.brand}`.trim(),
      cores: cpu.physicalCores,
      threads: cpu.cores,
      memoryBytes: memory.total,
      gpuModels: gpus.map(({ model }) => model),
    };
  };
  const inspecting = inspectHardware().catch((error: Error) => ({ problem: error.message }));
  const file = `${directory}/written-on-a-node`;
  const writing = fs.writeFile(file, "x").then(() => fs.rm(file));
  return {
    host: os.hostname(),
    node: process.version,
    nodePath: process.execPath,
    directoryProblem: await writing.then(() => undefined, codeOf),
    probes: await Promise.all(hosts.map(probe)),
    hardware: await inspecting,
  };
}

/** Two sentences: what the node has, and what the job's worker has of it. */
export function describeHardware({ host, hardware }: NodeReport, given: WorkerResources): string {
  const amounts = `${countOf(given.cores, "CPU")}, ${formatSize(given.memoryBytes)} of memory and ${countOf(given.gpus, "GPU")}`;
  const job = `The job was given ${amounts}.`;
  if ("problem" in hardware) return `The hardware of ${host} could not be read (${hardware.problem}). ${job}`;
  const { cpuModel, cores, threads, memoryBytes, gpuModels } = hardware;
  const cpus = `${countOf(cores, "CPU core")} with ${countOf(threads, "thread")} (${cpuModel})`;
  const models = gpuModels.length > 0 ? ` (${[...new Set(gpuModels)].join(", ")})` : "";
  return `${host} has ${cpus}, ${formatSize(memoryBytes)} of memory and ${countOf(gpuModels.length, "GPU")}${models}. ${job}`;
}
