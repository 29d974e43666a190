// What other sites' sinfo and sacct print. toolkit.slurm.test.ts has the real commands.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { availableNodes, checkRequest, expandHostlist, jobStats, listNodes } from "batchpool/slurm";
import { execa } from "execa";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SLURM_STATES } from "../../src/slurm-toolkit/job-states.js";
import { findJobId } from "../../src/slurm-toolkit/job-logs.js";
import { availableIn, nodesOf } from "../../src/slurm-toolkit/nodes.js";
import { partitionsOf } from "../../src/slurm-toolkit/partitions.js";
import { readJobs } from "../../src/slurm-toolkit/sacct.js";
import { readSinfo } from "../../src/slurm-toolkit/sinfo.js";
import { scratchDirectory } from "../support/scratch.js";
import { standIn } from "./stand-in.js";

const GiB = 2 ** 30;
const node = ({
  cluster = "c",
  partition = "p",
  name = "n",
  state = "idle",
  cpus = 8,
  gib = 1,
  gres = "(null)",
  used = "",
}) =>
  `${cluster}|${partition}|${name}|${state}|0/${cpus}/0/${cpus}|${gib * 1024}|0|${gres}|${used}|up|1:00:00|1-infinite|UNLIMITED|\n`;
const job = ({ id = "7", state = "COMPLETED", exit = "0:0", start = "120", rss = "" }) =>
  `${id}|${state}|${exit}|100|100|${start}|220|UNLIMITED|${rss}||cpu=2,mem=1G|2|01:40.000|n[08-09]|p|a|b\n`;

test.each([
  ["mixed-", "mixed", ["planned"], 8],
  ["idle~", "idle", ["powered_down"], 8],
  ["idle*", "idle", ["not_responding"], 0],
  ["mixed+drain", "draining", ["drain"], 0],
  ["drng@", "draining", ["drain", "reboot_requested"], 0],
  ["IDLE+RESERVED", "idle", ["reserved"], 0],
  ["idle+newfangled", "idle", ["newfangled"], 0],
  ["sulking", "unknown", [], 0],
])("a node that is %s", (text, state, flags, idle) => {
  const rows = readSinfo(node({ state: text }));
  expect(nodesOf(rows)).toMatchObject([{ state, flags, cpus: { idle }, rawState: text }]);
  expect(Object.keys(availableIn(rows, () => true))).toEqual(idle ? ["c"] : []);
});

test.each([
  [
    "gpu:a:4(S:0,1),gpu:b_1g.5gb:7,disk:no_consume:1",
    "gpu:a:2(IDX:0,3),gpu:b_1g.5gb:0(IDX:N/A)",
    [
      ["a", 4, 2],
      ["b_1g.5gb", 7, 7],
    ],
  ],
  ["gpu:2", "gpu:(null):1(IDX:0)", [[null, 2, 1]]],
  ["gpu:2080:4", "gpu:3", [["2080", 4, 1]]],
  ["(null)", "gpu:0", []],
])("the GPUs of %s", (gres, used, gpus) => {
  expect(nodesOf(readSinfo(node({ gres, used })))[0].gpus.map(Object.values)).toEqual(gpus);
});

test("nodes are listed once, by cluster and partition, with or without a database", async () => {
  standIn({
    sinfo: `printf 'CLUSTER: c\n${node({ partition: "p*" })}${node({ partition: "q" })}${node({ cluster: "d" })}'`,
  });
  expect(await listNodes()).toMatchObject([{ cluster: "c", partitions: ["p", "q"] }, { cluster: "d" }]);
  expect(await availableNodes()).toMatchObject({ c: { p: [{ hostname: "n" }], q: [{}] }, d: { p: [{}] } });
  await expect(listNodes({ states: ["free"] })).rejects.toMatchObject({ code: "INVALID_OPTION" });
  const sinfo = `case "$*" in *--clusters*) exit 1;; esac; printf '${node({ cluster: "N/A" })}'`;
  standIn({ sinfo, scontrol: "echo 'ClusterName   = plain'" });
  expect(await listNodes()).toMatchObject([{ cluster: "plain" }]);
});

test("a request must fit one kind of node, not the best of each", async () => {
  const mixed = node({ partition: "p*", cpus: 64 }) + node({ partition: "p*", name: "m", gib: 99 });
  const partitions = partitionsOf(readSinfo(mixed + node({ partition: "big", cpus: 64, gib: 99 })));
  expect(await checkRequest({ cpusPerTask: 64 }, partitions)).toEqual([]);
  const problems = await checkRequest({ cpusPerTask: 64, memoryBytes: 2 * GiB }, partitions);
  expect(problems).toMatchObject([{ kind: "combination", partition: "p", fits: ["big"] }]);
});

test.each([
  [{ nodes: 3 }, "nodes"],
  [{ ntasks: 17 }, "cpus"],
  [{ cpusPerTask: 4, memoryPerCpuBytes: GiB }, "memory"],
  [{ gres: "gpu:a100:3" }, "gpus"],
  [{ gres: "gpu:3", gpusPerTask: 1 }, "gpus"],
  [{ timeSeconds: 0 }, "time"],
  [{ timeSeconds: 600, other: { "time-min": "2" } }, "time"],
  [{ partitions: ["q"] }, "partition"],
  [{ memoryBytes: 1, memoryPerGpuBytes: 1 }, "exclusive"],
])("%j does not fit a catalogue", async (request, kind) => {
  const catalogue = [
    { name: "p", nodes: 2, cpusPerNode: 8, memoryBytes: 2 * GiB, gpusPerNode: 2, timeLimitSeconds: 60 },
  ];
  expect(await checkRequest(request, catalogue)).toMatchObject([{ kind }]);
});

test("a catalogue that `partitions --json` saved is read", async () => {
  const catalogue = JSON.parse(readFileSync(new URL("fixtures/partitions.json", import.meta.url), "utf8"));
  expect(await checkRequest({ gres: "gpu:a100:2" }, catalogue)).toEqual([]);
  expect(await checkRequest({ gres: "gpu:v100:1" }, catalogue)).toMatchObject([{ kind: "gpus" }]);
  delete catalogue[0].nodeTypes[0].cpus;
  await expect(checkRequest({}, catalogue)).rejects.toMatchObject({ option: "partitions.0.nodeTypes.0.cpus" });
});

test("a job's figures come from its steps", () => {
  const steps =
    job({ id: "7.batch", state: "CANCELLED", exit: "0:15", rss: "1024K" }) + job({ id: "7.0", rss: "0.50G" });
  expect(readJobs(job({ state: "CANCELLED by 10" }) + steps)).toMatchObject([
    {
      ...{ name: "a|b", state: "CANCELLED", exitCode: null, signal: 15, queuedSeconds: 20, maxRssBytes: GiB / 2 },
      ...{ cpuEfficiency: 0.5, memoryEfficiency: 0.5, nodes: ["n08", "n09"], failedSteps: [{ id: "7.batch" }] },
    },
  ]);
});

test("every state is known by name and code, and what is not keeps its text", () => {
  for (const { name, code } of SLURM_STATES) {
    expect(readJobs(job({ state: name }) + job({ id: "8", state: code }))).toMatchObject([
      { state: name },
      { state: name },
    ]);
  }
  expect(readJobs(job({ state: "ODD", start: "soon" }))).toMatchObject([
    { state: "unknown", rawState: "ODD", isFinished: false, unknown: { State: "ODD", Start: "soon" } },
  ]);
});

test("no value makes the sinfo or sacct parser throw, or give NaN", () => {
  const field = fc.string({
    unit: fc.constantFrom(..."019:-+*/[](),.K", "gpu:", "mem=", "idle", "None"),
    maxLength: 6,
  });
  const noNaN = (key, value) => (typeof value === "number" && !Number.isFinite(value) ? expect.fail(key) : value);
  const property = fc.property(fc.array(field, { minLength: 16, maxLength: 16 }), (fields) => {
    const line = `${fields.join("|")}\n`;
    const parsed = [nodesOf(readSinfo(line)), partitionsOf(readSinfo(line)), readJobs(`1|${line}1.batch|${line}`)];
    expect(parsed.map((list) => list.length)).toEqual([1, 1, 1]);
    JSON.stringify(parsed, noNaN);
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});

test("host lists expand, up to a limit", () => {
  expect(expandHostlist("r[1-2]n[09-10],login")).toEqual(["r1n09", "r1n10", "r2n09", "r2n10", "login"]);
  expect(() => expandHostlist("n[1-9999]x[1-9999]")).toThrow(expect.objectContaining({ code: "TOO_LARGE" }));
  for (const text of ["n[1", "n[2-1]", "n[]"]) expect(() => expandHostlist(text)).toThrow("as Slurm does");
  const property = fc.property(fc.array(fc.tuple(fc.nat(999), fc.nat(9)), { minLength: 1 }), (ranges) => {
    const names = ranges.flatMap(([first, more]) => Array.from({ length: more + 1 }, (_, at) => `n${first + at}`));
    expect(expandHostlist(`n[${ranges.map(([first, more]) => `${first}-${first + more}`)}]`)).toEqual(names);
  });
  fc.assert(property, { seed: 6 });
});

test.each([
  [{ "slurm-9.out": "", "slurm-10.out": "" }, "10"],
  [{ "slurm-9_1.out": "", "slurm-9_2.out": "" }, "9"],
  [{ "fit_2_1234.err": "", "job.sh": "#!/bin/sh\n#SBATCH -e %x_%j.err" }, "1234"],
  [{ "run.log": "*** JOB 55 ON n1 CANCELLED" }, "55"],
  [{ "data-2024.csv": "" }, undefined],
])("the job of a directory with %j", async (files, id) => {
  const directory = scratchDirectory();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  expect(await findJobId(directory)).toBe(id);
});

test("an old record of an id that has come round again gives way to the job in the queue", async () => {
  standIn({ sacct: `printf '${job({})}'`, squeue: "echo '7|PENDING|||1800000000|||10:00||||1|||batch|mine'" });
  expect(await jobStats("7")).toMatchObject({ state: "PENDING", name: "mine", isFinished: false });
});

test("a cache in format 1 answers without Slurm, until a later job leaves a log", async () => {
  const directory = scratchDirectory();
  cpSync(new URL("fixtures/stats-1", import.meta.url), directory, { recursive: true });
  standIn({
    sacct: "echo Slurm accounting storage is disabled >&2; exit 1",
    scontrol: "echo slurm_load_jobs error: Invalid job id specified >&2; exit 1",
  });
  writeFileSync(join(directory, "sample1.out"), "");
  await expect(jobStats(join(directory, "sample1.out"))).rejects.toThrow("It is a file");
  expect(await jobStats(directory)).toMatchObject({ id: "74", state: "FAILED", exitCode: 3 });
  await expect(jobStats(directory, { useCache: false })).rejects.toMatchObject({ code: "NO_ACCOUNTING" });
  writeFileSync(join(directory, "slurm-75.out"), "");
  standIn({ sacct: `printf '${job({ id: "75" })}'`, squeue: "" });
  expect((await jobStats(directory)).id).toBe("75");
  expect(JSON.parse(readFileSync(join(directory, "batchpool-stats.json"), "utf8"))).toMatchObject({
    version: 1,
    jobId: "75",
  });
});

test.each([
  ["batchpool/slurm", false],
  ["zeromq", true],
])("importing %s loads ZeroMQ: %s", async (name, loads) => {
  const code = `await import("${name}"); console.log(/zeromq/.test(process.report.getReport().sharedObjects))`;
  const { stdout } = await execa(process.execPath, [
    "--input-type=module",
    "--eval",
    `process.report.excludeNetwork = true; ${code}`,
  ]);
  expect(stdout).toBe(String(loads));
});
