// What each option does to a job script, on each batch system.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { HTCondorCluster, LSFCluster, PBSCluster, SGECluster, SLURMCluster, submitStage } from "batchpool";
import { describe, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "../support/scratch.js";
import { ROOT } from "../support/user-project.js";
import { expectPinned, observeEach } from "./pinned.js";
import { projectWithStandIns } from "./project.js";

const pbs = { Class: PBSCluster, extra: "-m abe", skip: "-N", size: "-l walltime=00:05:00", spec: "scratch=1gb" };
const SYSTEMS = {
  slurm: { Class: SLURMCluster, extra: "--mail-type=END", skip: "-J", size: "--time=5" },
  sge: { Class: SGECluster, extra: "-m abe", skip: "-N", size: "-l h_rt=300", spec: "h_rss=4G,gpu=1" },
  pbs: { ...pbs, own: "select=2:ncpus=8" },
  torque: { ...pbs, base: { variant: "torque" }, own: "nodes=2:ppn=8" },
  moab: { ...pbs, base: { variant: "moab" }, own: "nodes=2:ppn=8" },
  lsf: { Class: LSFCluster, extra: "-N", skip: "-J", size: "-W 5", spec: "select[avx2]" },
  htcondor: { Class: HTCondorCluster, extra: "priority = 5", skip: "batch_name", size: "request_cpus = 9" },
};

// A value that is to show up in the body of a script has "user" in it.
const QUEUE = { queue: "q", partition: "p", account: "a", qos: "high", constraint: "avx2", jobName: "fit" };
const SIZE = { cores: 4, memory: "1500MB", gpus: 2, nodes: 2, walltime: "90m" };
const REQUEST = { ...QUEUE, ...SIZE, jobCpu: 8, jobMem: "3GB", project: "pr", parallelEnvironment: "mpi", disk: "2GB" };
const SCRIPT = { shebang: "#!/bin/bash -l", jobScriptPrologue: ["user-first", "user-second"] };
const NODE = {
  nodePath: "/user/node",
  nodeOptions: ["--expose-gc"],
  logDirectory: "/logs",
  jobScriptEpilogue: ["user-last"],
};
const WORKER = { processes: 2, resources: { licence: 2 }, deathTimeout: "2m", localDirectory: "$TMPDIR/x" };
const LAUNCH = { launcher: "user-launcher -n 1", workerCommand: "user-worker --x", jobArray: true, fileTransfer: true };
const DRIVER = {
  ...{ heartbeatTimeout: "9s", port: "9000-9100", interface: "lo", host: "login", maxPendingJobs: 3 },
  ...{
    submitCommand: "submit -x",
    submitArgs: ["-y"],
    cancelCommand: "cancel -z",
    commandTimeout: "5s",
    pollInterval: "2s",
  },
};
const COMBINATIONS = [
  {},
  { cores: 4, memory: "8GB", processes: 2, gpus: 1, walltime: "26:00:00", queue: "q", account: "a" },
  { cores: 4, memory: "8GB", nodes: 3 },
  { cores: 4, memory: "8GB", jobCpu: 8, jobMem: "9GB" },
  { account: "a", project: "pr" },
  { cores: 4, parallelEnvironment: "mpi" },
  ...[{ jobMem: "0" }, { gpus: 0 }, { walltime: "1-12" }, { walltime: "01:30" }, { launcher: "srun" }],
  ...[{ workerCommand: ["user worker", "--x"] }, { nodeOptions: "--expose-gc --no-warnings" }],
  ...[{ transferFiles: ["/data/a"] }, { jobExtraDirectives: { priority: 5 } }],
  { port: [9000, 9100], interface: ["lo"], submitCommand: ["submit"], submitArgs: "-y -z", cancelCommand: ["cancel"] },
  { port: 9000 },
];
const YAML = [
  ...[
    "name: fit",
    "job-name: fit",
    "cores: 4",
    "memory: 2GB",
    "memory: 2GiB",
    "processes: 2",
    "queue: q",
    "project: pr",
  ],
  ...[
    "account: a",
    "walltime: '01:30:00'",
    "walltime: '30'",
    "walltime: '1:30'",
    "walltime: 600",
    "job-cpu: 8",
    "job_cpu: 8",
  ],
  ...["ncpus: 8", "job-mem: 3000", "mem: 3GB", "disk: 1GB", "shebang: '#!/bin/bash -l'", "env-extra: [user-first]"],
  ...[
    "job-script-prologue: [user-first]",
    "job-script-epilogue: [user-last]",
    "death-timeout: 90",
    "local-directory: /x",
  ],
  ...["log-directory: /logs", "shared-temp-directory: /shared", "interface: lo", "submit-command-extra: [-y]"],
  ...[
    "cancel-command-extra: [-z]",
    "scheduler-options: { interface: lo, host: login, port: 9000 }",
    "python: /bin/python",
  ],
];

const singly = (options) => Object.entries(options).map(([name, value]) => ({ [name]: value }));

/** What a script asks for and runs, without the paths of this run. */
function summarise(script, directory = process.cwd()) {
  const text = script
    .replaceAll(process.execPath, "NODE")
    .replaceAll(join(ROOT, "dist"), "DIST")
    .replaceAll(directory, "CWD")
    .replaceAll(/\d{8}T\d{6}-[\da-f]{6}/g, "CLUSTER");
  const [shebang, ...lines] = text.split("\n");
  const isDirective = (line) => /^#(\$|[A-Z]{3,}) /.test(line);
  const body = lines.filter((line) => !isDirective(line));
  const command = body.find((line) => /connection\.json|main\.js/.test(line))?.replaceAll(/^exec | &$/g, "");
  const [, start = command, flags] = /^(.*connection\.json\S*)(.*)$/.exec(command) ?? [];
  const userLines = body.filter(
    (line) => /^user-(first|second|last)$/.test(line) || (command && line.includes(command)),
  );
  return {
    header: [shebang, ...lines.filter(isDirective).sort()].join("; "),
    runs: userLines.map((line) => (command && line.includes(command) ? start : line)).join("; "),
    flags: flags && new Set(flags.split(/ (?=--)/).slice(1)),
  };
}

function toFlags(options) {
  return Object.entries(options).flatMap(([name, value]) => {
    const flag = name === "project" ? "--job-project" : `--${name.replaceAll(/[A-Z]/g, "-$&").toLowerCase()}`;
    if (value === true) return flag;
    const values = name === "resources" ? Object.entries(value).map((pair) => pair.join("=")) : [value].flat();
    return values.map((each) => `${flag}=${each}`);
  });
}

describe.each(Object.entries(SYSTEMS))("%s", (system, { Class, base, extra, skip, size, spec = "x", own = spec }) => {
  const directives = { jobExtraDirectives: [extra], jobDirectivesSkip: [skip] };
  const everyOption = { ...REQUEST, ...SCRIPT, ...NODE, ...WORKER, ...LAUNCH, ...directives, resourceSpec: spec };
  const create = (options) => new Class({ ...base, ...options });
  const isAccepted = (options) =>
    typeof Object.values(observeEach([options], (each) => ({ script: create(each).jobScript() })))[0] === "object";

  test("the options of a cluster", () => {
    const overrides = [
      { cores: 2, walltime: "1h", jobExtraDirectives: [size] },
      { cores: 2, memory: "1GB", resourceSpec: own },
    ];
    const cases = [...singly({ ...everyOption, directory: "/shared" }), DRIVER, ...COMBINATIONS, ...overrides];
    expectPinned(
      `${system}/cluster`,
      observeEach(cases, (options) => summarise(create(options).jobScript())),
    );
  });

  test("the options of a pool, over its cluster's", () => {
    const cluster = { cores: 6, processes: 3, jobCpu: 12, memory: "2GB", jobMem: "4GB", queue: "main" };
    const cases = [{}, ...singly({ ...everyOption, maxPendingJobs: 3 })];
    expectPinned(
      `${system}/pool`,
      observeEach(cases, (options) => summarise(create(cluster).addPool("big", options).jobScript())),
    );
  });

  test("the options of a master job, and those that it inherits", () => {
    const master = { ...QUEUE, ...SIZE, ...SCRIPT, ...NODE, ...directives, args: ["a b"], requeue: true };
    const inherited = { ...QUEUE, ...SIZE, ...SCRIPT, ...NODE, ...directives, project: "pr" };
    const cases = [...singly(master).map((each) => [{}, each]), ...singly(inherited).map((each) => [each, {}])];
    // A master job takes the flags of the node that submits it.
    vi.spyOn(process, "execArgv", "get").mockReturnValue([]);
    onTestFinished(() => void vi.restoreAllMocks());
    const observe = ([cluster, options]) => summarise(create(cluster).masterScript({ script: "/main.js", ...options }));
    expectPinned(`${system}/master`, observeEach([...cases, [{}, { requeue: true, maxRequeues: 2 }]], observe));
  });

  test("the keys of dask's YAML", () => {
    const path = join(scratchDirectory(), "jobqueue.yaml");
    const lists = ["job-extra", "job-extra-directives"].map((key) => `${key}: ['${extra}']`);
    const skips = ["header-skip", "job-directives-skip"].map((key) => `${key}: ['${skip}']`);
    const observe = (line) => {
      writeFileSync(path, `jobqueue:\n  ${system === "torque" ? "pbs" : system}:\n    ${line}\n`);
      return summarise(Class.fromConfig(path, base).jobScript());
    };
    expectPinned(`${system}/yaml`, observeEach([...YAML, ...lists, ...skips, `resource-spec: '${spec}'`], observe));
  });

  test("the options of a stage", async () => {
    const { directory, env } = projectWithStandIns();
    vi.stubEnv("PATH", env.PATH);
    onTestFinished(() => void vi.unstubAllEnvs());
    const requests = [...singly({ ...REQUEST, resourceSpec: spec }).filter(isAccepted)];
    if (system === "slurm") requests.push({ ntasks: 4, cores: 2 }, { gres: "gpu:a100:1" });
    const jobs = requests.map((request) => ({ name: Object.keys(request)[0], command: "true", request }));
    // With `submitArgs`, the requests are not checked against the stand-in's partitions.
    const options = {
      system,
      directory,
      request: { walltime: "10m" },
      jobNamePrefix: "x-",
      submitArgs: "-v",
      ...SCRIPT,
    };
    const scriptsOf = async (jobs, options) => {
      const stage = await submitStage("stage", jobs, options);
      const read = (name) => readFileSync(join(stage.directory, "jobs", name, "job.sh"), "utf8");
      return Object.fromEntries(jobs.map(({ name }) => [name, summarise(read(name), stage.directory)]));
    };
    const withDirectives = await scriptsOf([{ name: "directives", command: "true" }], { ...options, ...directives });
    expectPinned(`${system}/stage`, { ...(await scriptsOf(jobs, options)), ...withDirectives });
  });

  test("the flags of `script` and `master`", async () => {
    const { batchpool, directory } = projectWithStandIns();
    const own = {
      sge: { parallelEnvironment: "mpi", project: "pr" },
      lsf: { project: "pr" },
      htcondor: { disk: "2GB", fileTransfer: true },
      slurm: { qos: "high", constraint: "avx2", nodes: 2 },
    };
    const job = {
      system,
      cores: 4,
      memory: "8GB",
      walltime: "90m",
      account: "a",
      jobName: "fit",
      ...SCRIPT,
      ...NODE,
      jobExtraDirectives: [extra],
      directory: "/shared",
    };
    const worker = { ...WORKER, ...DRIVER, ...own[system], jobCpu: 8, jobMem: "9GB", jobDirectivesSkip: [skip] };
    if (system !== "htcondor") Object.assign(job, { queue: "q" });
    if (spec !== "x") Object.assign(worker, { resourceSpec: spec });
    const [script, master] = await Promise.all([
      batchpool(["script", ...toFlags({ ...job, ...worker })]),
      batchpool(["master", "--dry-run", ...toFlags(job), "main.js", "--", "--size", "3"]),
    ]);
    expectPinned(`${system}/command`, {
      script: summarise(script.stdout, directory),
      master: summarise(master.stdout, directory),
    });
  });
});
