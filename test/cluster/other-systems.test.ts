import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createBatchSystem, HTCondorCluster, LSFCluster, PBSCluster, SGECluster, SLURMCluster } from "batchpool";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { useStandIn } from "../lab/stand-in/install.js";
import { scratchDirectory } from "../support/scratch.js";

function save(name, text) {
  const path = join(scratchDirectory(), name);
  writeFileSync(path, text);
  return path;
}
const config = (system, ...lines) => save("jobqueue.yaml", `jobqueue:\n  ${system}:\n    ${lines.join("\n    ")}\n`);
const refusal = (option) => expect.objectContaining({ code: "INVALID_OPTION", option });

test.each([
  [SLURMCluster, "slurm", "#SBATCH --mem=1908M\n"],
  [SGECluster, "sge", "#$ -pe smp 2\n#$ -l mem_free=954M\n#$ -l h_rt=01:00:00\n"],
  [PBSCluster, "pbs", "#PBS -l select=1:ncpus=2:mem=1908mb\n"],
  [LSFCluster, "lsf", "#BSUB -W 01:00\n"],
  [HTCondorCluster, "htcondor", "#CONDOR request_memory = 1908MB\n"],
])("fromConfig %#, with an override", (Cluster, system, directives) => {
  const path = config(system, "cores: 8", "processes: 4", "memory: 2GB", "walltime: 01:00:00");
  expect(Cluster.fromConfig(path, { cores: 2 }).jobScript()).toContain(directives);
});

test("an option that the cluster refuses is traced to its line", () => {
  const path = config("htcondor", "cores: 2", "queue: long");
  expect(() => HTCondorCluster.fromConfig(path)).toThrow(`${path}, line 4: Invalid \`queue\`: 'long'. HTCondor cannot`);
});

test("--config settles the system, and --system and other flags override it", () => {
  const path = config("pbs", "cores: 2", "queue: long");
  const script = (...flags) =>
    execFileSync(process.execPath, ["dist/cli.js", "script", "--config", path, ...flags], { encoding: "utf8" });
  expect(script()).toContain("#PBS -q long\n#PBS -l select=1:ncpus=2\n");
  expect(script("--system", "torque", "--queue", "short")).toContain("#PBS -q short\n#PBS -l nodes=1:ppn=2\n");
});

test("a worker is not told a walltime that the resourceSpec has replaced", () => {
  expect(new PBSCluster({ walltime: "5m", resourceSpec: "walltime=180" }).jobScript()).not.toContain("--walltime");
  expect(new SGECluster({ walltime: "5m", gpus: 1, resourceSpec: "gpu=1" }).jobScript()).toContain("--walltime 300s");
});

test("what is ambiguous or would break the job is refused", () => {
  expect(() => new LSFCluster({ walltime: "01:30" })).toThrow(refusal("walltime"));
  expect(() => new SLURMCluster({ disk: "1GB" })).toThrow(refusal("disk"));
  const jobExtraDirectives = { should_transfer_files: "YES", transfer_input_files: "a.txt" };
  expect(() => new HTCondorCluster({ jobExtraDirectives })).toThrow(/Use `transferFiles`/);
});

describe("a site's own system", () => {
  useStandIn("lsf");

  test("submits its jobs, which are cancelled when the driver is killed", async () => {
    const batchpool = JSON.stringify(createRequire(import.meta.url).resolve("batchpool"));
    const site = save(
      "site.mjs",
      `import { createBatchSystem } from ${batchpool};
      export default function createSite(settings) {
        const lsf = createBatchSystem("lsf", settings);
        return {
          name: "site",
          syntax: { ...lsf.syntax, directives: (request) => [...lsf.syntax.directives(request), "-H"] },
          ...Object.fromEntries(["submit", "query", "outcomes", "cancel"].map((name) => [name, lsf[name].bind(lsf)])),
          toJSON: () => ({ name: "site", settings, module: import.meta.url }),
        };
      }`,
    );
    const program = `import { CustomCluster } from ${batchpool};
      import createSite from ${JSON.stringify(site)};
      const cluster = new CustomCluster(createSite, { interface: "lo" });
      await cluster.scale({ jobs: 1 });
      console.log(cluster.jobs[0].id);`;
    const stdio = ["ignore", "pipe", "inherit"];
    const driver = spawn(process.execPath, [save("driver.mjs", program)], { cwd: scratchDirectory(), stdio });
    onTestFinished(() => driver.kill("SIGKILL"));
    const ids = [String((await once(driver.stdout, "data"))[0]).trim()];
    const state = async () => (await createBatchSystem("lsf").query({ ids }))[0].state;

    expect(await state()).toBe("PSUSP");
    driver.kill("SIGKILL");
    await vi.waitFor(async () => expect(await state()).toBe("EXIT"), { timeout: 30_000, interval: 300 });
  });
});
