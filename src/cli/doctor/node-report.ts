import type { Probe } from "../../protocol/reach.js";

export interface NodeReport {
  host: string;
  /** Its version. */
  node: string;
  nodePath: string;
  /** The code of the error in writing to the cluster's directory. */
  directoryProblem?: string;
  probes: Probe[];
}

/** The task that the job runs. It refers to nothing outside itself, so that it also runs in a container. */
export async function reportFromNode(directory: string, hosts: string[], port: number): Promise<NodeReport> {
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
  const file = `${directory}/written-on-a-node`;
  const writing = fs.writeFile(file, "x").then(() => fs.rm(file));
  return {
    host: os.hostname(),
    node: process.version,
    nodePath: process.execPath,
    directoryProblem: await writing.then(() => undefined, codeOf),
    probes: await Promise.all(hosts.map(probe)),
  };
}
