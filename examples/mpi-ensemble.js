// Runs an ensemble of small MPI programs side by side. It needs an MPI's `mpicc`, Open MPI's or MPICH's.
import { execFileSync } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "batchpool";
import { startCluster } from "./cluster.js";

// The program goes in the working directory, not in /tmp, because the compute nodes must see it.
const directory = await mkdtemp("mpi-");
const program = join(directory, "integrate");
const cluster = await startCluster();
try {
  execFileSync("mpicc", [fileURLToPath(new URL("integrate.c", import.meta.url)), "-o", program, "-lm"]);
  const client = new Client(cluster, { ranks: 2 });
  const runs = await Promise.all([1, 2, 3, 4].map((power) => client.exec(program, [power])));
  for (const { stdout } of runs) console.log(stdout);
} finally {
  await cluster.close();
  await rm(directory, { recursive: true });
}
