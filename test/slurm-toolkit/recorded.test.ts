// What the labs' two versions of Slurm printed about the same five jobs, each of 300 MB and five minutes: 1 exited with
// 3, 2 was killed, 3 is an array whose elements exited with 0 and 1, one is held and one runs. 24.11 keeps no accounts.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { readSqueue } from "../../src/batch/systems/slurm/replies.js";
import { nodesOf } from "../../src/slurm-toolkit/nodes.js";
import { readJobs } from "../../src/slurm-toolkit/sacct.js";
import { readControllerJobs } from "../../src/slurm-toolkit/scontrol.js";
import { readSinfo } from "../../src/slurm-toolkit/sinfo.js";
import { jobStats } from "../../src/slurm-toolkit/stats.js";
import { standIn } from "./stand-in.js";

const MiB = 2 ** 20;
const pathOf = (version, command) =>
  fileURLToPath(new URL(`fixtures/slurm-${version}/${command}.txt`, import.meta.url));
const reply = (version, command) => readFileSync(pathOf(version, command), "utf8");
const byId = (jobs) => Object.fromEntries(jobs.map((job) => [job.id, job]));

function expectTheFiveJobs(jobs, cpus) {
  const given = { cpus, memoryBytes: 300 * MiB, timeLimitSeconds: 300, partition: "batch", nodes: ["node1"] };
  expect(byId(jobs)).toMatchObject({
    1: { ...given, name: "fit a|b", state: "FAILED", exitCode: 3, signal: null },
    2: { state: "FAILED", exitCode: null, signal: 9 },
    "3_0": { state: "COMPLETED", exitCode: 0 },
    "3_1": { state: "FAILED", exitCode: 1 },
  });
  expect(jobs.filter(({ isFinished }) => !isFinished)).toMatchObject([
    { state: "PENDING", memoryBytes: null, nodes: [] },
    { state: "RUNNING", exitCode: null },
  ]);
  expect(jobs.flatMap(({ unknown }) => Object.keys(unknown))).toEqual([]);
}

describe.each([
  { version: "22.05", cpusOfJob: 1, cpusOfNode: 8, memoryOfNode: 16000 },
  { version: "24.11", cpusOfJob: 2, cpusOfNode: 4, memoryOfNode: 2000 },
])("Slurm $version", ({ version, cpusOfJob, cpusOfNode, memoryOfNode }) => {
  test("squeue", () => {
    const jobs = readSqueue(reply(version, "squeue"));
    expect(jobs.slice(-2)).toMatchObject([{ phase: "pending", reason: "JobHeldUser" }, { phase: "running" }]);
    expect(byId(jobs)).toMatchObject({
      1: { outcome: { result: "failed", exitCode: 3 } },
      2: { outcome: { signal: 9 } },
      "3_0": { arrayIndex: 0, outcome: { result: "completed", exitCode: 0 } },
      "3_1": { arrayIndex: 1, outcome: { exitCode: 1 } },
    });
  });

  test("scontrol", () => expectTheFiveJobs(readControllerJobs(reply(version, "scontrol")), cpusOfJob));

  test("sinfo", () => {
    const busy = nodesOf(readSinfo(reply(version, "sinfo"))).filter(({ state }) => state === "mixed");
    expect(busy).toMatchObject([
      { cpus: { allocated: cpusOfJob, total: cpusOfNode }, idleMemoryBytes: (memoryOfNode - 300) * MiB, gpus: [] },
    ]);
  });
});

test("sacct of 22.05", () => expectTheFiveJobs(readJobs(reply("22.05", "sacct")), 1));

test("without accounting, jobStats asks the controller, and makes up no usage", async () => {
  const sacct = `cat '${pathOf("24.11", "sacct")}' >&2; exit 1`;
  standIn({ sacct, scontrol: `awk -v RS= "/ArrayJobId=$3 /" '${pathOf("24.11", "scontrol")}'` });
  const stats = await jobStats(3);
  expect(stats).toMatchObject({ id: "3", state: "FAILED", exitCode: 1 });
  expect(stats).toMatchObject({ cpuSeconds: null, cpuEfficiency: null, maxRssBytes: null, memoryEfficiency: null });
  expect(stats.parts).toHaveLength(2);

  standIn({ sacct, scontrol: "echo Unable to contact slurm controller >&2; exit 1" });
  await expect(jobStats(3)).rejects.toMatchObject({
    code: "NO_ACCOUNTING",
    message: expect.stringContaining("Unable to contact"),
  });
});

// Slurm 22.05 printed the first. The others are written after its pattern.
test.each([
  ["gpu:a100:0(IDX:N/A),shard:a100:2(IDX:0-1)", 2],
  ["gpu:a100:1(IDX:3),shard:a100:7(IDX:0,2)", 1],
  ["gpu:a100:0(IDX:N/A),shard:a100:3(3/4,0/4,0/4,0/4)", 3],
  ["gpu:a100:0(IDX:N/A),mps:(null):50(IDX:1)", 3],
  ["gpu:a100:0(IDX:N/A),shard:3", 1],
  ["gpu:a100:1(IDX:0),shard:a100:0(IDX:N/A),mps:0", 3],
])("with %s in use, %i of four GPUs are idle", (gresUsed, idle) => {
  const row = `c|gpu|g1|mixed|2/6/0/8|16000|2000|gpu:a100:4,shard:a100:16|${gresUsed}|up|1:00|1-infinite|UNLIMITED|`;
  expect(nodesOf(readSinfo(row))[0].gpus).toEqual([{ type: "a100", total: 4, idle }]);
});
