// Which of this host's CPUs a process may use.
import { readFileSync } from "node:fs";
import { readProcFile } from "./processes.js";

/** This process's CPUs, with the threads of one core next to each other. Empty on a system without /proc. */
export function allowedCpus(): number[] {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readProcFile("self/status") ?? "")?.[1] ?? "";
  const cpus = readCpuList(list).map((cpu) => ({ cpu, core: firstThreadOfCore(cpu) }));
  return cpus.sort((a, b) => a.core - b.core).map(({ cpu }) => cpu);
}

/** `0-2,8` is 0, 1, 2 and 8. */
function readCpuList(text: string): number[] {
  return [...text.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, at) => Number(first) + at),
  );
}

function firstThreadOfCore(cpu: number): number {
  try {
    return parseInt(readFileSync(`/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`, "utf8"));
  } catch {
    // Some containers hide the topology.
    return cpu;
  }
}
