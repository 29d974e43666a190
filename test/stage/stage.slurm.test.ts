import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runStage, submitStage } from "batchpool";
import { jobStats } from "batchpool/slurm";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { standIn } from "../slurm-toolkit/stand-in.js";
import { scratchDirectory } from "../support/scratch.js";
import { column, PATIENCE, stageContract } from "./contract.js";

const slurm = (more) => ({ directory: scratchDirectory(), pollInterval: "200ms", ...more });
const numbered = (count, command) => Array.from({ length: count }, (_, at) => ({ name: `j${at}`, command }));

// Slurm's shortest limit is a minute, so this job runs beside the other tests.
let slow;
beforeAll(async () => {
  const jobs = [
    { name: "slow", command: "sleep 300", request: { walltime: "1m" } },
    { name: "three", command: "exit 3" },
  ];
  slow = await submitStage("slow", jobs, { directory: process.env.SLURM_LAB_DIR });
});
afterAll(() => slow.cancel());

stageContract({ pollInterval: "200ms" });

test("a job's request overrides the stage's, and its directory gives its figures", async () => {
  const command = "echo $SLURM_JOB_NAME $SLURM_JOB_PARTITION $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE";
  const jobs = [
    { name: "a", command },
    { name: "b", command, request: { cores: 3, partition: "debug" } },
  ];
  const request = { cores: 2, memory: "100MB", queue: "batch" };
  const results = await runStage("s", jobs, slurm({ request, jobNamePrefix: "x." }));
  expect(column(results.jobs, "stdout")).toEqual(["x.a batch 2 100\n", "x.b debug 3 100\n"]);
  expect(await jobStats(results.jobs[1].directory)).toMatchObject({ id: results.jobs[1].id, partition: "debug" });
});

test.each([false, true])("a submit limit holds jobs back, and all of them run (jobArray: %s)", async (jobArray) => {
  const results = await runStage(
    "s",
    numbered(5, "echo $BATCHPOOL_JOB_NAME"),
    slurm({ request: { qos: "limited" }, jobArray }),
  );
  expect(column(results.jobs, "stdout").join("")).toBe("j0\nj1\nj2\nj3\nj4\n");
  expect(column(results.jobs, "id").some((id) => id.includes("_"))).toBe(jobArray);
});

test("status takes one query for an array of 200", async () => {
  const stage = await submitStage("s", numbered(200, "true"), slurm({ jobArray: true, submitArgs: ["--hold"] }));
  const calls = join(scratchDirectory(), "calls");
  standIn({ squeue: `echo squeue >> ${calls}; exec /usr/bin/squeue "$@"`, sacct: `echo sacct >> ${calls}` });
  expect(await stage.status()).toMatchObject({ status: "queued", totalJobs: 200, progress: 0 });
  expect(readFileSync(calls, "utf8")).toBe("squeue\n");
  await stage.cancel();
  expect((await stage.results()).status).toBe("cancelled");
});

test.each([
  [{ queue: "nope" }, "SUBMIT_FAILED", "nvalid partition"],
  [{ queue: "debug", walltime: "10m" }, "UNSATISFIABLE", "It would fit in: batch, gpu"],
  [{ account: "nope" }, "SUBMIT_FAILED", "Invalid account"],
])("a stage with a job that asks for %j leaves nothing in the queue", async (request, code, words) => {
  const jobs = [
    { name: "good", command: "sleep 300" },
    { name: "bad", command: "true", request },
  ];
  await expect(submitStage("none", jobs, slurm())).rejects.toMatchObject({
    code,
    message: expect.stringContaining(words),
  });
  await expect.poll(async () => (await execa("squeue", ["-h", "--name=none-good"])).stdout, PATIENCE).toBe("");
});

test("a job that is accepted and can never start fails with the reason", async () => {
  const { jobs } = await runStage("s", numbered(1, "true"), slurm({ submitArgs: ["-pdebug", "-t10"] }));
  expect(jobs[0]).toMatchObject({ status: "failed", reason: expect.stringContaining("PartitionTimeLimit") });
});

test.each(["queued", "dropped"])("a job whose reply is lost runs once (it was %s)", async (fate) => {
  const shared = scratchDirectory();
  writeFileSync(join(shared, "lose"), "");
  const lost = `${fate === "queued" ? '/usr/bin/sbatch "$@" >/dev/null;' : ""} echo "Socket timed out" >&2; exit 1`;
  standIn({ sbatch: `if rm ${shared}/lose 2>/dev/null; then ${lost}; fi; exec /usr/bin/sbatch "$@"` });
  expect((await runStage("s", numbered(1, `echo ran >> ${shared}/ran`), slurm())).success).toBe(true);
  expect(readFileSync(join(shared, "ran"), "utf8")).toBe("ran\n");
});

test("with no accounting, and after the queue has forgotten them, jobs still have their exit codes", async () => {
  const state = async () => (await execa("squeue", ["-h", "-tall", "--name=slow-slow", "-o%T"])).stdout;
  await expect.poll(state, { timeout: 150_000, interval: 500 }).toMatch(/^(TIMEOUT)?$/);
  standIn({ squeue: "true", sacct: "echo Slurm accounting storage is disabled >&2; exit 1" });
  expect((await slow.results()).jobs).toMatchObject([
    { status: "failed", state: "TIMEOUT", exitCode: 143, signal: 15 },
    { status: "failed", state: "FAILED", exitCode: 3 },
  ]);
});
