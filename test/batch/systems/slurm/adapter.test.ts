// Replies that the lab's Slurm never gives, from programs that stand in for its commands.
import { afterEach, expect, test, vi } from "vitest";
import { explainEnds } from "../../../../src/batch/outcome.js";
import { readSacct, readSqueue } from "../../../../src/batch/systems/slurm/replies.js";
import { createBatchSystem } from "../../../../src/batch/registry.js";
import { quoteShell } from "../../../../src/common/shell.js";
import { scratchDirectory } from "../../../support/scratch.js";
import { submitJob, writeProgram } from "../../support.js";

afterEach(() => vi.unstubAllEnvs());

function site(programs) {
  const directory = scratchDirectory();
  for (const [name, body] of Object.entries({ squeue: "", ...programs })) writeProgram(directory, name, body);
  vi.stubEnv("PATH", `${directory}:${process.env.PATH}`);
  return (settings) => submitJob(createBatchSystem("slurm", settings), directory, ["true"]);
}
const says = (stdout, stderr = "", status = 0) =>
  `printf %s ${quoteShell(stdout)}; printf %s ${quoteShell(stderr)} >&2; exit ${status}`;

test.each([
  ["--- Welcome to Node 2 ---\n--> quota at 3.8% ...OK\n4711\n\n", ""],
  ["2026\nSubmitted batch job 4711\n12 jobs left\n", "sbatch: Partition: 7"],
  ["Submitted batch job 4711 on cluster far\n", ""],
  ["4711;far\n", 'sbatch: error: "SBATCH_X=1" -- invalid value, ignoring...'],
  ["\x1b[32m4711\x1b[0m\r\n", ""],
])("finds the id in %j", async (stdout, stderr) => {
  expect((await site({ sbatch: says(stdout, stderr) })()).ids).toEqual(["4711"]);
});

const POLICY = "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, ...)";

test.each([
  ["limited", `sbatch: error: AssocMaxSubmitJobLimit\n${POLICY}`],
  ["refused", `sbatch: error: QOSMinNode\n${POLICY}`],
  ["refused", "sbatch: error: lua: Use --mem-per-cpu."],
  ["uncertain", "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"],
])("is %s by %j", async (expected, stderr) => {
  const { status, error } = await site({ sbatch: says("--> Checking too many jobs...OK\n", stderr, 1) })();
  expect([status, error.code]).toEqual([expected, "SUBMIT_FAILED"]);
  expect(error.message).toContain(stderr);
});

test("a success with no id is settled by the queue", async () => {
  expect((await site({ sbatch: says("Thank you") })()).status).toBe("refused");
  expect((await site({ sbatch: says("Thank you"), squeue: "exit 1" })()).status).toBe("uncertain");
});

test.each([
  [[], "site"],
  [["--clusters=other"], ""],
])("with the arguments %j, sbatch's SLURM_CLUSTERS is %j, and it can authenticate", async (submitArgs, clusters) => {
  vi.stubEnv("SLURM_CLUSTERS", "site").stubEnv("SLURM_SACK_SOCKET", "/run/sack");
  const { error } = await site({ sbatch: 'echo "[$SLURM_CLUSTERS] $SLURM_SACK_SOCKET" >&2; exit 1' })({ submitArgs });
  expect(error.message).toContain(`[${clusters}] /run/sack`);
});

test("a missing command is named", async () => {
  const { status, error } = await site({})({ submitCommand: ["no-such-sbatch"] });
  expect([status, error.message]).toEqual(["refused", expect.stringContaining("no-such-sbatch was not found")]);
});

test("a site without accounting gives an unknown end, with the reason", async () => {
  site({ sacct: says("", "Slurm accounting storage is disabled", 1) });
  expect((await explainEnds(createBatchSystem("slurm"), [{ id: "1" }])).get("1")).toMatchObject({
    result: "unknown",
    reason: expect.stringContaining("accounting storage is disabled"),
  });
});

test("a state that we do not know is not an end, and other lines are passed over", () => {
  const output =
    "CLUSTER: far\n7|DOZING|N/A|NONE|0|None|a|b\nc\n8_2|PENDING|1800000000|N/A|0|Priority|x batchpool:bp1-2\n";
  expect(readSqueue(output)).toEqual([
    { id: "7", phase: "unknown", state: "DOZING" },
    {
      id: "8_2",
      arrayIndex: 2,
      tag: "bp1-2",
      phase: "pending",
      state: "PENDING",
      reason: "Priority",
      expectedStartAt: 18e11,
    },
  ]);
});

const row = ({ state = "PENDING", exit = "0", reason = "None", partitions = "batch", host = "n/a" }) =>
  `7|${state}|N/A|N/A|${exit}|${reason}|${partitions}|1800000000|${host}|batchpool:bp1-2\n`;

test.each([
  ["another format", "JOBID PARTITION NAME\n    7 batch batchpool\n", ""],
  ["another format, with no job", "JOBID PARTITION NAME\n", ""],
  ["a wrapper's own words", "Please do not poll so often.\n", ""],
  ["a row that is cut short", `${row({})}8|RUNN`, ""],
  ["a range in place of our array's elements", row({}).replace("7", "7_[1-5]"), ""],
  ["an error with the status 0", "", "slurm_load_jobs error: Socket timed out on send/recv operation"],
])("squeue gives no answer with %s", async (_, stdout, stderr) => {
  site({ squeue: says(stdout, stderr) });
  await expect(createBatchSystem("slurm").query({ ids: ["7"] })).rejects.toMatchObject({ code: "COMMAND_FAILED" });
});

test("a banner, colours and CRLF hide neither a job nor an empty queue", () => {
  const heading = "Welcome!\r\nJOBID|STATE|START_TIME|END_TIME|EXIT_CODE|REASON|PARTITION\r\n";
  expect(readSqueue(heading)).toEqual([]);
  expect(readSqueue(`${heading}\x1b[32m${row({ state: "RUNNING", host: "n1" }).trim()}\x1b[0m\r\n`)).toMatchObject([
    { id: "7", tag: "bp1-2", phase: "running", node: "n1", submittedAt: 18e11 },
  ]);
});

test.each([
  ["768", "3:0", { exitCode: 3 }],
  ["9", "0:9", { signal: 9 }],
  ["4021", "0:53", { signal: 53, reason: expect.stringContaining("could not open its log") }],
  ["253", "0:125", {}],
])("an end is %s before Slurm 23.02, and %s since", (older, newer, expected) => {
  const outcomes = [older, newer].map((exit) => readSqueue(row({ state: "FAILED", exit }))[0].outcome);
  expect(outcomes).toEqual(Array(2).fill({ result: "failed", state: "FAILED", ...expected }));
});

test.each([
  [{ reason: "PartitionTimeLimit" }, true, undefined],
  [{ reason: "PartitionTimeLimit", partitions: "batch,debug" }, false, undefined],
  [{ reason: "QOSMaxWallDurationPerJobLimit", partitions: "batch,debug" }, false, undefined],
  [{ reason: "DependencyNeverSatisfied", partitions: "batch,debug" }, true, undefined],
  [{ reason: "InvalidAccount" }, true, 300_000],
  [{ state: "EXPEDITING" }, false, undefined],
])("a pending job with %j is stuck: %s", (fields, isStuck, mayClearWithinMs) => {
  const [job] = readSqueue(row(fields));
  expect([job.phase, job.stuck !== undefined, job.mayClearWithinMs]).toEqual(["pending", isStuck, mayClearWithinMs]);
});

test.each([
  ["AssocMaxSubmitJobLimit", "", true],
  ["AssocMaxSubmitJobLimit", row({}).replace("batchpool:bp1-2", "(null)"), false],
  ["AssocMaxSubmitJobLimit", "no such option", false],
  ["Slurm job queue full", "", undefined],
])("after %s, the queue %j is empty: %s", async (words, queue, isQueueEmpty) => {
  const result = await site({ sbatch: says("", words, 1), squeue: says(queue) })();
  expect([result.status, result.isQueueEmpty]).toEqual(["limited", isQueueEmpty]);
});

test("a job's steps complete its outcome", () => {
  const rows = ["1|CANCELLED by 5|0:0", "1.batch|CANCELLED|0:15", "2|FAILED|1:0", "2.0|OUT_OF_MEMORY|0:125"];
  expect(readSacct([...rows, "3|RUNNING|0:0", "4_[2-5%2]|PENDING|0:0"].join("\n"))).toEqual([
    ["1", { result: "cancelled", state: "CANCELLED", signal: 15 }],
    ["2", { result: "out-of-memory", state: "FAILED", exitCode: 1 }],
  ]);
});
