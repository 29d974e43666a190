import { spawnSync } from "node:child_process";
import { LocalCluster, SLURMCluster } from "batchpool";

/** Starts two small Slurm jobs. Without Slurm, or with `--local`, it uses this machine instead. */
export async function startCluster() {
  if (process.argv.includes("--local") || !slurmAnswers()) return new LocalCluster();

  // Your site may also require a `queue` and an `account`.
  const cluster = new SLURMCluster({ cores: 2, memory: "1GB", walltime: "00:10:00" });
  await cluster.scale({ jobs: 2 });
  return cluster;
}

function slurmAnswers() {
  const { status, error } = spawnSync("sinfo", ["--summarize"], { timeout: 10_000 });
  const isInstalled = error?.code !== "ENOENT";
  if (isInstalled && status !== 0) console.error("Slurm is installed but does not answer; running locally.");
  return status === 0;
}
