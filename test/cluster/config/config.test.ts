import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { LSFCluster, PBSCluster, SGECluster, SLURMCluster } from "batchpool";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { readConfig } from "../../../src/cluster/config/config.js";
import { scratchDirectory } from "../../support/scratch.js";

const SITE = readFileSync(join(import.meta.dirname, "jobqueue.yaml"), "utf8");
const SITE_OPTIONS = {
  jobName: "analysis",
  cores: 8,
  memory: "28000000000B",
  processes: 4,
  queue: "batch",
  account: "0123",
  walltime: "01:00:00",
  deathTimeout: "90s",
  localDirectory: "$TMPDIR",
  jobScriptPrologue: ["module load node"],
  jobExtraDirectives: ["--exclusive"],
  jobDirectivesSkip: ["--mem"],
  interface: "lo",
};

let warnings;
beforeEach(() => {
  warnings = [];
  vi.spyOn(process.stderr, "write").mockImplementation((text) => warnings.push(text));
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

function save(text, path = join(scratchDirectory(), "jobqueue.yaml")) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}
const section = (system, ...lines) => `jobqueue:\n  ${system}:\n${lines.map((line) => `    ${line}\n`).join("")}`;

test.each([
  ["as it is", SITE],
  ["with CRLF", SITE.replaceAll("\n", "\r\n")],
  ["with CR", SITE.replaceAll("\n", "\r")],
  ["with a byte-order mark", `\uFEFF${SITE}`],
  ["with tabs after its colons", SITE.replaceAll(/(?<=\w): /g, ":\t")],
])("reads a site's file %s, with one warning", (_, text) => {
  expect(readConfig(save(text)).options).toEqual(SITE_OPTIONS);
  expect(warnings).toEqual([
    expect.stringContaining("python, worker-extra-args, scheduler-options.dashboard_address."),
  ]);
});

test.each([
  ["slurm", "memory: 2 GiB", { memory: "2147483648B" }],
  ["slurm", "memory: 4e9", { memory: "4000000000B" }],
  ["slurm", "job-mem: 4000", { jobMem: "4000MB" }],
  ["slurm", "memory: 16_000 MB", { memory: "16000000000B" }],
  ["slurm", "walltime: 01:30:00", { walltime: "01:30:00" }],
  ["slurm", "walltime: '12:00:00'", { walltime: "12:00:00" }],
  ["slurm", "walltime: UNLIMITED", { walltime: "0" }],
  ["slurm", "death-timeout: 5minutes", { deathTimeout: "5m" }],
  ["slurm", "job-extra: {-C bigmem, --exclusive}", { jobExtraDirectives: ["-C bigmem", "--exclusive"] }],
  ["slurm", "local-directory: ${SCRATCH:-/tmp}/$USER", { localDirectory: "${SCRATCH:-/tmp}/$USER" }],
  ["slurm", "scheduler-options: {host: 0.0.0.0}", {}],
  ["slurm", "scheduler-options: {host: ':9109'}", { port: 9109 }],
  ["slurm", "scheduler-options: {host: 'tcp://login:9109'}", { host: "login", port: 9109 }],
  ["slurm", "scheduler-options: {host: 0.0.0.0, port: 91, contact_address: 'gate:91'}", { host: "gate", port: 91 }],
  ["slurm", "interface: ib9\n    scheduler-options: {host: login}", { host: "login" }],
  ["slurm", "worker-extra-args: ['--resources GPU=1']", { resources: { GPU: 1 } }],
  ["slurm", `extra: [--resources, '"a=1, b=2e3"']\n    processes: 2`, { resources: { a: 2, b: 4000 }, processes: 2 }],
  ["pbs", "walltime: 12:00:00", { walltime: "12:00:00" }],
  ["lsf", "walltime: 1:30", { walltime: "1:30:00" }],
  ["slurm", "walltime: 12:00", { walltime: "720" }],
  ["slurm", "walltime: '12:00'", { walltime: "12:00" }],
  ["slurm", "walltime: '30'", { walltime: "30" }],
  ["pbs", "walltime: '30'", { walltime: "30s" }],
  ["lsf", "walltime: 00:30", { walltime: "00:30:00" }],
  ["lsf", "mem: 2000000000", { jobMem: "2000000000B" }],
  ["sge", "project: p1", { project: "p1" }],
  ["htcondor", "job_extra: { my_key: 1 }", { jobExtraDirectives: { my_key: 1 } }],
  ["htcondor", "shebang: '#!/usr/bin/env condor_submit'", {}],
])("for %s reads %j", (system, line, options) => {
  const config = readConfig(save(section(system, line)));
  expect([config.system, config.options, warnings]).toEqual([system, options, []]);
});

test.each([
  ["walltme: 1h", "walltme (did you mean walltime?)"],
  ["walltime: 12:00:00", "dask takes it for 43200 minutes"],
  ["worker-extra-args: [--resources=GPU=1, --lifetime=1h]", "--resources is read"],
  ["worker-extra-args: [--resources=GPU=1]\n    cores: 4", "once for each node"],
  ["cores: 8\n    processes: 1", "one task at a time"],
])("warns of %j", (line, warning) => {
  readConfig(save(section("slurm", line)));
  expect(warnings).toEqual([expect.stringContaining(warning)]);
});

test.each([
  ["jobqueue:\n\tslurm:\n\t\tcores: 2\n", /line 2: Tabs are not allowed.*Indent with spaces/],
  [section("slurm", "cores: 2", "memory: lots"), /line 4: Invalid `memory`: 'lots'/],
  [section("slurm", "env-extra:", "  - echo a: b"), /line 3: Invalid `env-extra`.*in quotes/],
  [section("slurm", "cores: 1", "name:\u00A0pasted"), /line 4: It has a non-breaking/],
  [section("slurm", "job-extra: {--mem: 4G}"), /Invalid `job-extra`/],
  [section("slurm", "log-directory: /logs/$NO_SUCH_NAME"), /line 3: .*\$NO_SUCH_NAME is not set/],
  [section("slurm", "log-directory: /logs/%u"), /cannot leave %u/],
  [section("slurm", "shared-temp-directory: /x/$(whoami)"), /Only \$NAME/],
  [section("slurm", "local-directory: /x/${PBS_JOBID%%.*}"), /Only \$NAME/],
  [section("slurm", "extra: [--resources GPU=0.5]"), /whole number/],
  [section("slurm", "scheduler-options: {contact_address: 'gate:91'}"), /Set `port: 91`/],
  [section("slurm", "cores:2"), /`jobqueue.slurm` must hold indented lines/],
  [section("pbs", "cores: 2"), /no settings under `jobqueue.slurm`. It has them for: pbs/],
  [Buffer.from(`\uFEFF${SITE}`, "utf16le"), /Save it as UTF-8/],
  ["#".repeat(300_000), /up to 256 KiB/],
])("says what is wrong with bad file %#", (text, message) => {
  const error = { code: "INVALID_OPTION", message: expect.stringMatching(message) };
  expect(() => readConfig(save(text), "slurm")).toThrow(expect.objectContaining(error));
});

const CLASSES = { slurm: SLURMCluster, pbs: PBSCluster, sge: SGECluster, lsf: LSFCluster };
const scriptOf = (system, lines, overrides) =>
  CLASSES[system].fromConfig(save(section(system, ...lines)), overrides).jobScript();

test.each([
  ["slurm", "--time=24:00:00"],
  ["lsf", "-W 24:00"],
  ["pbs", "walltime=00:24:00"],
  ["sge", "h_rt=00:24:00"],
])("on %s, `walltime: 1440` is %s", (system, directive) => {
  expect(scriptOf(system, ["walltime: 1440"])).toContain(directive);
});

test.each([
  ["slurm", "mem", ["--mem=1G"]],
  ["slurm", "cpus", ["--cpus-per-task=2"]],
  ["slurm", "#SBATCH -n 1", ["--ntasks=1"]],
  ["slurm", "-t", ["--time=01:00:00"]],
  ["pbs", "select", ["-l select=1:ncpus=2:mem=1gb"]],
  ["pbs", "ncpus", ["-l select=1:ncpus=2:mem=1gb"]],
  ["sge", "h_rt", ["-l h_rt=01:00:00"]],
  ["lsf", "span", ['-R "span[hosts=1]"']],
  ["lsf", "-M", ["-M 1GB", '-R "rusage[mem=1GB/host]"']],
])("on %s, skipping %j drops %j", (system, skip, dropped) => {
  const lines = ["cores: 2", "memory: 1GiB", "walltime: 01:00:00", "log-directory: /logs"];
  const directivesOf = (...more) => scriptOf(system, [...lines, ...more]).match(/(?<=^#[A-Z$]+ ).*/gm);
  const kept = directivesOf(`job-directives-skip: ['${skip}']`);
  expect(directivesOf().filter((directive) => !kept.includes(directive))).toEqual(dropped);
});

test("a path's variables and ~ are expanded", () => {
  vi.stubEnv("USER", "ann");
  vi.stubEnv("HOME", "/home/ann");
  const lines = ["log-directory: /${USER}/$USER/${NO_SUCH_NAME:-$USER}", "shared-temp-directory: ~/$USER"];
  const script = scriptOf("slurm", [...lines, "local-directory: ~/$SLURM_JOB_ID"]);
  expect(script).toMatch(/=\/ann\/ann\/ann\/worker.* \/home\/ann\/ann\/.* \/home\/ann\/"\$SLURM_JOB_ID"/s);
});

test("an override gets round a value that is refused", () => {
  expect(scriptOf("slurm", ["log-directory: $NO_SUCH_NAME"], { logDirectory: "/logs" })).toContain("=/logs/");
});

test("on PBS, PBS_ACCOUNT stands in for a missing account", () => {
  vi.stubEnv("PBS_ACCOUNT", "p1");
  expect(scriptOf("pbs", ["cores: 1"])).toContain("-A p1");
  expect(scriptOf("pbs", ["account: own"])).toContain("-A own");
});

test("a later file adds to a mapping", () => {
  const directory = scratchDirectory();
  save(section("htcondor", "job-extra-directives: {a: 1, b: 1}"), join(directory, "1.yaml"));
  save(section("htcondor", "job-extra-directives: {b: 2}"), join(directory, "2.yaml"));
  expect(readConfig(directory).options).toEqual({ jobExtraDirectives: { a: 1, b: 2 } });
});

test("follows anchors into a section of another name", () => {
  const text = "jobqueue:\n  slurm: &base\n    cores: 2\n  big:\n    <<: *base\n    queue: big\n";
  expect(readConfig(save(text), "slurm", "big").options).toEqual({ cores: 2, queue: "big" });
});

test("merges dask's usual places in dask's order", () => {
  const root = scratchDirectory();
  const places = {
    DASK_ROOT_CONFIG: "etc",
    CONDA_PREFIX: "conda",
    VIRTUAL_ENV: "none",
    HOME: "home",
    DASK_CONFIG: "own",
  };
  for (const [variable, name] of Object.entries(places)) vi.stubEnv(variable, join(root, name));
  vi.stubEnv("DASK_JOBQUEUE__SLURM__JOB_CPU", "5");
  save(section("slurm", "cores: 1", "queue: etc", "account: etc", "name: etc"), join(root, "etc/jobqueue.yaml"));
  save(section("slurm", "queue: conda", "local-directory: conda"), join(root, "conda/etc/dask/site.yml"));
  save(section("slurm", "local_directory: a", "name: a"), join(root, "home/.config/dask/a.yaml"));
  save(section("slurm", "local_directory: b", "account: null"), join(root, "home/.config/dask/b.yaml"));
  save("# jobqueue:\n", join(root, "home/.config/dask/jobqueue.yaml"));
  save(section("slurm", "name: own", "job-cpu: 4"), join(root, "own"));
  expect(readConfig().options).toEqual({ cores: 1, queue: "conda", localDirectory: "b", jobName: "own", jobCpu: 5 });
});
