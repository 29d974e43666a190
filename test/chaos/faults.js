// Each fault calls `onHit` if it finds a victim, and resolves once it is over.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";

const LAB = join(import.meta.dirname, "../lab/slurm-lab");

export const FAULTS = {
  scancel: (chaos) => onJob(chaos, ["scancel"]),
  requeue: (chaos) => onJob(chaos, ["scontrol", "requeue"]),
  "SIGKILL of a worker": (chaos) => onProcess(chaos, "workers", "SIGKILL"),
  "SIGKILL of a runner": (chaos) => onProcess(chaos, "runners", "SIGKILL"),
  "SIGSTOP of a worker": (chaos) => onProcess(chaos, "workers", "SIGSTOP"),
  "SIGSTOP of a runner": (chaos) => onProcess(chaos, "runners", "SIGSTOP"),

  async "pulled cable"({ random, onHit }) {
    const [host, cables] = [`node${random.integer(1, 3)}`, random.pick([["ib0"], ["eth0"], ["ib0", "eth0"]])];
    const set = (state) => Promise.all(cables.map((cable) => execa(LAB, ["link", host, cable, state])));
    await set("down");
    onHit(`${host} ${cables.join(" and ")}`);
    await sleep(random.spread(3000, 40_000));
    await set("up");
  },

  async "controller outage"({ random, onHit }) {
    await execa(LAB, ["controller", "stop"]);
    onHit("slurmctld");
    await sleep(random.spread(5000, 60_000));
    await execa(LAB, ["controller", "start"], { stdio: "ignore" });
  },

  async "new goal"({ cluster, random, onHit }) {
    const jobs = random.integer(2, 3);
    const isFixed = random.chance(0.5);
    onHit(`${isFixed ? "scale to" : "adapt up to"} ${jobs} jobs`);
    await (isFixed ? cluster.scale({ jobs }) : cluster.adapt({ maximumJobs: jobs }));
  },
};

async function onJob({ cluster, random, onHit }, [command, ...args]) {
  const worker = random.pick(cluster.workers);
  if (worker === undefined) return;
  // It fails while the controller is down.
  const { failed } = await execa(command, [...args, worker.jobId], { reject: false });
  if (!failed) onHit(`job ${worker.jobId}`);
}

async function onProcess({ cluster, random, onHit }, kind, signal) {
  const pid = random.pick(ownProcesses(cluster)[kind]);
  if (pid === undefined || !send(pid, signal)) return;
  onHit(`process ${pid}`);
  if (signal !== "SIGSTOP") return;
  await sleep(random.spread(2000, 40_000));
  if (ownProcesses(cluster)[kind].includes(pid)) send(pid, "SIGCONT");
}

function send(pid, signal) {
  return unlessEnded(() => process.kill(pid, signal));
}

/** Only the processes of this lab are visible inside it, and it runs no other cluster. */
export function ownProcesses({ connectionFile }) {
  const found = { workers: [], runners: [] };
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    const words = unlessEnded(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0")) ?? [];
    const runs = (program) => words.some((word) => word === join(import.meta.dirname, "../../dist", program));
    if (runs("worker.cjs") && words.includes(connectionFile)) found.workers.push(Number(pid));
    else if (runs("runner.cjs")) found.runners.push(Number(pid));
  }
  return found;
}

function unlessEnded(action) {
  try {
    return action();
  } catch (error) {
    if (error.code !== "ENOENT" && error.code !== "ESRCH") throw error;
  }
}
