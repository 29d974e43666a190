// docs/coming-from-dask-jobqueue.md gives the reason for each difference from dask-jobqueue's headers.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { renderJob } from "../../src/batch/script.js";
import { createBatchSystem } from "../../src/batch/registry.js";
import { scratchDirectory } from "../support/scratch.js";

const REQUEST = {
  jobName: "sweep",
  account: "p1",
  nodes: 1,
  cores: 4,
  memoryBytes: 2 ** 31,
  walltimeSeconds: 5401,
  log: { beforeId: "/logs/worker-", afterId: ".log" },
};
const render = (name, request, options) =>
  renderJob(createBatchSystem(name), { ...REQUEST, ...request }, { command: ["work"], ...options });
const directives = (...args) => render(...args).text.match(/(?<=^#[A-Z$]+ ).*/gm);

test.each([
  ["sge", { queue: "batch", project: "p2" }],
  ["pbs", { queue: "batch", gpus: 2 }],
  ["torque", { queue: "batch", gpus: 2 }],
  ["moab", { queue: "batch", qos: "high" }],
  ["lsf", { queue: "batch", gpus: 2, array: true }],
  ["htcondor", { diskBytes: 2 ** 30, gpus: 2 }],
])("the whole script for %s", async (name, request) => {
  await expect(render(name, request).text).toMatchFileSnapshot(`scripts/${name}.sh`);
});

test.each([
  ["sge", { jobExtraDirectives: ["-l h_rt=60,gpu=1"] }, ["-l h_rt=01:30:01"]],
  ["sge", { jobDirectivesSkip: ["-l"] }, ["-l mem_free=512M", "-l h_rt=01:30:01"]],
  ["sge", { jobExtraDirectives: ["#$ -pe mpi 4"], jobDirectivesSkip: ["-V"] }, ["-pe smp 4", "-V"]],
  ["pbs", { jobExtraDirectives: ["-lnodes=1:ppn=4"] }, ["-l select=1:ncpus=4:mem=2gb"]],
  ["pbs", { jobDirectivesSkip: ["-l walltime"] }, ["-l walltime=01:30:01"]],
  ["lsf", { jobExtraDirectives: ['-R "rusage[mem=5] select[fast]"'] }, ['-R "rusage[mem=2GB/host]"']],
  ["lsf", { jobExtraDirectives: ["-nnodes 1"] }, ["-n 4", '-R "span[hosts=1]"']],
  ["htcondor", { jobDirectivesSkip: ["RequestMemory"] }, ["request_memory = 2GB"]],
  ["htcondor", { jobExtraDirectives: ["GetEnv = PATH"] }, ["getenv = true"]],
])("on %s, %j drops only %j", (name, options, dropped) => {
  const kept = directives(name, {}, options);
  expect(directives(name).filter((directive) => !kept.includes(directive))).toEqual(dropped);
});

test("a resourceSpec stands in for what it names, and for nothing else", () => {
  const resources = (name, resourceSpec) => directives(name, { resourceSpec }).filter((line) => line.startsWith("-l"));
  expect(resources("pbs", "select=1:ncpus=36")).toEqual(["-l walltime=01:30:01", "-l select=1:ncpus=36"]);
  expect(resources("pbs", "filesystems=home")).toContain("-l select=1:ncpus=4:mem=2gb");
  expect(resources("sge", "h_vmem=4G, tmp=1G")).toEqual(["-l h_rt=01:30:01", "-l h_vmem=4G", "-l tmp=1G"]);
});

test.each([
  ["pbs", "walltime=00:03:00", "select=1:ncpus=4:mem=2gb walltime=00:03:00"],
  ["pbs", "mem=3gb", "ncpus=4 walltime=01:30:01 mem=3gb"],
  ["pbs", "ngpus=1", "ncpus=4 mem=2gb walltime=01:30:01 ngpus=1"],
  ["pbs", "ncpus=1", "mem=2gb walltime=01:30:01 ncpus=1"],
  ["torque", "mem=3gb", "nodes=1:ppn=4 walltime=01:30:01 mem=3gb"],
  ["torque", "procs=8", "mem=2gb walltime=01:30:01 procs=8"],
  ["sge", "h_rt=60", "mem_free=512M h_rt=60"],
])("on %s, the resourceSpec %j gives one request for each resource", (name, resourceSpec, expected) => {
  const resources = directives(name, { resourceSpec }).filter((line) => line.startsWith("-l"));
  expect(resources.join(" ").replaceAll("-l ", "")).toBe(expected);
});

test.each([
  ["pbs", "PATH", { PBS_O_PATH: "/venv", PATH: "/usr/bin:/bin" }, "/venv:/usr/bin:/bin"],
  ["pbs", "PATH", { PBS_O_PATH: "/usr/bin:/bin", PATH: "/usr/bin:/bin" }, "/usr/bin:/bin"],
  ["pbs", "PATH", { PATH: "/usr/bin:/bin" }, "/usr/bin:/bin"],
  ["sge", "PATH", { SGE_O_PATH: "/venv", PATH: "/usr/bin:/bin" }, "/venv:/usr/bin:/bin"],
  ["sge", "LD_LIBRARY_PATH", { BATCHPOOL_JOB_LIBRARY_PATH: "/a b", PATH: "/usr/bin:/bin" }, "/a b"],
])("on %s, a job gets the submitter's %s back from %j", (name, variable, env, expected) => {
  const path = join(scratchDirectory(), "job.sh");
  writeFileSync(
    path,
    render(name, { log: undefined }, { command: ["printenv", variable], shebang: "#!/bin/sh -u" }).text,
  );
  expect(
    execFileSync("/bin/sh", ["-u", path], { env: { ...env, PBS_JOBID: "1", JOB_ID: "1" }, encoding: "utf8" }),
  ).toBe(`${expected}\n`);
  expect(render(name, {}, { jobDirectivesSkip: ["-V"] }).text).not.toContain(`export ${variable}`);
});

test("a log that the user has redirected is left to them", () => {
  const script = render("pbs", {}, { jobExtraDirectives: ["-o mine.log"] });
  expect([script.logPath("1"), script.text.includes("exec >>")]).toEqual([undefined, false]);
});

test.each([
  ["sge", "qos", { qos: "high" }],
  ["sge", "gpus", { gpus: 1 }],
  ["sge", "jobName", { jobName: "2nd" }],
  ["sge", "nodes", { nodes: 2 }],
  ["pbs", "nodes", { nodes: 2 }],
  ["pbs", "constraint", { constraint: "fast" }],
  ["pbs", "jobName", { jobName: "a b" }],
  ["moab", "jobArray", { array: true }],
  ["lsf", "jobName", { jobName: "a[1-9]" }],
  ["lsf", "requeue", { warningSeconds: 60 }],
  ["htcondor", "queue", { queue: "batch" }],
  ["htcondor", "jobName", { jobName: "$$(Name)" }],
  ["slurm", "disk", { diskBytes: 1 }],
])("%s refuses this %s: %j", (name, option, request) => {
  expect(() => render(name, request)).toThrow(expect.objectContaining({ code: "INVALID_OPTION", option }));
});
