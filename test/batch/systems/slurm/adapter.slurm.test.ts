import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rm } from "node:fs/promises";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { createBatchSystem, loadSystem } from "../../../../src/batch/registry.js";
import { cancelTagged } from "../../../../src/batch/tags.js";
import { isOver, isRunning, submitJob, waitForJob, waitForOutcome, writeProgram } from "../../support.js";

const slurm = createBatchSystem("slurm");
const directory = mkdtempSync(join(tmpdir(), "batchpool-test-"));
afterAll(() => rm(directory, { recursive: true }));

const submit = (command, options, system = slurm) => submitJob(system, directory, command, options);
const SLEEP = ["sleep", "200"];
const HELD = { jobExtraDirectives: ["--hold"] };
const shown = (id) => execFileSync("scontrol", ["show", "job", id], { encoding: "utf8" });
const waitForLog = (job, text) =>
  vi.waitFor(() => expect(readFileSync(job.script.logPath(job.id), "utf8")).toContain(text), { timeout: 60_000 });
async function logOf({ id, script }) {
  await waitForJob(slurm, id, isOver);
  return readFileSync(script.logPath(id), "utf8");
}

describe.concurrent("Slurm", () => {
  test("reads the request as it was meant", async () => {
    const request = { cores: 3, memoryBytes: 1100 * 2 ** 20, walltimeSeconds: 5400, queue: "gpu", gpus: 2 };
    const { id } = await submit(SLEEP, { request: { ...request, account: "root", qos: "normal" }, ...HELD });
    const expected =
      "Account=root QOS=normal TimeLimit=01:30:00 Partition=gpu NumTasks=1 CPUs/Task=3 MinMemoryNode=1100M";
    expect(shown(id).split(/\s+/)).toEqual(expect.arrayContaining(expected.split(" ")));
    expect(shown(id)).toMatch(/TresPerNode=gres.gpu:2/);
    await slurm.cancel([id]);
  });

  test("takes names, paths and arguments as text", async () => {
    const text = `a b "c" 'd' #e %j $(echo f) \`g\``;
    const place = join(directory, text);
    const command = ["bash", "-c", 'printf "%s\\n" "$SLURM_JOB_NAME" "$PWD" "$0"', text];
    const job = await submitJob(slurm, place, command, { request: { jobName: `${text}\\` }, cwd: place });
    expect(job.script.logPath(job.id)).toBe(join(place, `job-${job.id}.log`));
    expect(await logOf(job)).toBe(`${text}\\\n${place}\n${text}\n`);
  });

  test("accepts an extra directive in place of the one it excludes, and keeps the user's comment", async () => {
    const jobExtraDirectives = ["--mem-per-cpu=100", "--hold --comment='project x'", `-o ${directory}/%x.%5j`];
    const { id, tag, script } = await submit(SLEEP, { request: { memoryBytes: 2 ** 30 }, jobExtraDirectives });
    expect(shown(id)).toContain("MinMemoryCPU=100M");
    expect(shown(id)).toContain(`Comment=project x batchpool:${tag}`);
    expect(script.logPath(id)).toBe(`${directory}/test.${id.padStart(5, "0")}`);
    expect(await cancelTagged(slurm, { tagPrefixes: [tag] })).toEqual([id]);
  });

  test("starts the command once on each node, with its CPUs", async () => {
    const command = ["bash", "-c", "echo $BATCHPOOL_JOB_ID $SLURMD_NODENAME $SLURM_CPUS_PER_TASK"];
    const job = await submit(command, { request: { nodes: 3, cores: 2 } });
    const lines = (await logOf(job)).trim().split("\n").sort();
    expect(lines).toEqual([1, 2, 3].map((node) => `${job.id} node${node} 2`));
  });

  test.each([undefined, "srun"])(
    "lets the command handle scancel, then runs the epilogue (launcher %s)",
    async (launcher) => {
      const program = `process.on("SIGTERM", () => setTimeout(() => { console.log("left"); process.exit(); }, 500));
      console.log("ready"); setInterval(() => {}, 1000);`;
      const job = await submit([process.execPath, "-e", program], { launcher, jobScriptEpilogue: ["echo epilogue"] });
      await waitForLog(job, "ready");
      await slurm.cancel([job.id]);
      expect(await logOf(job)).toMatch(/^left$[^]*^epilogue$/m);
    },
  );

  test("runs the warning's lines and leaves the command alone", async () => {
    const job = await submit(["bash", "-c", "echo ready; sleep 200"], { onWarning: ["echo warned"] });
    await waitForLog(job, "ready");
    execFileSync("scancel", ["--batch", "--signal=USR1", job.id]);
    await waitForLog(job, "warned");
    const running = await waitForJob(slurm, job.id, isRunning);
    expect(running.endsAt - running.startedAt).toBe(86_400_000);
    await slurm.cancel([job.id]);
  });

  test.each([
    [["true"], { result: "completed", state: "COMPLETED", exitCode: 0 }],
    [["bash", "-c", "exit 3"], { result: "failed", state: "FAILED", exitCode: 3 }],
    [["bash", "-c", "kill -9 $$"], { result: "failed", state: "FAILED", signal: 9 }],
  ])("tells the end of %j from the queue and from accounting alike", async (command, outcome) => {
    const { id } = await submit(command);
    expect((await waitForJob(slurm, id, isOver)).outcome).toEqual(outcome);
    expect(await waitForOutcome(slurm, id)).toEqual(outcome);
  });

  test("explains a job that could not open its log", async () => {
    const { id } = await submit(["true"], { request: { log: join(directory, "missing/x.log") } });
    expect((await waitForJob(slurm, id, isOver)).outcome.reason).toContain("could not open its log");
  });

  test.each([
    [{ queue: "debug", walltimeSeconds: 600 }, "PartitionTimeLimit"],
    [{ nodes: 9 }, "PartitionNodeLimit"],
    [{ cores: 99 }, "PartitionConfig"],
  ])("knows that %j never starts", async (request, reason) => {
    const { id } = await submit(SLEEP, { request });
    expect(await waitForJob(slurm, id, (job) => job.reason === reason)).toMatchObject({
      phase: "pending",
      stuck: expect.any(String),
    });
    await slurm.cancel([id]);
  });

  test("tells a refusal from a limit", async () => {
    const refused = await submit(SLEEP, { request: { queue: "nope" } });
    expect(refused).toMatchObject({ status: "refused", error: { code: "SUBMIT_FAILED" } });
    expect(refused.error.message).toContain("Invalid partition name specified");
    expect((await submit(SLEEP, { request: { qos: "limited" }, arraySize: 3 })).status).toBe("limited");
  });

  test("cancels single elements of an array, and spares running ones when asked", async () => {
    const { ids, tag, script } = await submit(["bash", "-c", "echo $BATCHPOOL_JOB_ID; sleep 200"], { arraySize: 3 });
    for (const id of ids) await waitForLog({ id, script }, id);
    const held = await submit(SLEEP, { arraySize: 3, ...HELD });
    await slurm.cancel([ids[2], "99999"]);
    await slurm.cancel([ids[0], held.ids[1], held.ids[2], "99999"], { pendingOnly: true });
    const single = await submit(SLEEP);
    await waitForJob(slurm, single.id, isRunning);
    await slurm.cancel([single.id, "99999"], { pendingOnly: true });
    expect(await cancelTagged(slurm, { ids: [single.id] })).toEqual([single.id]);
    await waitForJob(slurm, ids[2], isOver);
    expect((await cancelTagged(slurm, { tagPrefixes: [tag, held.tag] })).sort()).toEqual(
      [ids[0], ids[1], held.ids[0]].sort(),
    );
  });

  test("lets another process cancel by tag, on a cluster that was named", async () => {
    const named = createBatchSystem("slurm", { submitArgs: ["-M", "lab"] });
    const [ours, other] = [await submit(SLEEP, HELD, named), await submit(SLEEP, HELD)];
    const rebuilt = await loadSystem(JSON.parse(JSON.stringify(named)));
    expect(await cancelTagged(rebuilt, { tagPrefixes: [ours.tag] })).toEqual([ours.id]);
    await waitForJob(slurm, ours.id, isOver);
    expect(await cancelTagged(slurm, { ids: [other.id] })).toEqual([other.id]);
  });

  test("finds a job whose reply was lost or garbled", async () => {
    const mark = join(directory, "queued");
    const hangs = writeProgram(directory, "hangs", `sbatch "$@" >${mark}; sleep 200`);
    const lost = await submit(
      SLEEP,
      HELD,
      createBatchSystem("slurm", { submitCommand: [hangs], commandTimeoutMs: 8000 }),
    );
    expect([lost.status, existsSync(mark)]).toEqual(["uncertain", true]);
    expect(await cancelTagged(slurm, { tagPrefixes: [lost.tag] })).toEqual([readFileSync(mark, "utf8").trim()]);

    const garbles = writeProgram(directory, "garbles", 'echo 1234; sbatch "$@"; echo 5678');
    const found = await submit(SLEEP, HELD, createBatchSystem("slurm", { submitCommand: [garbles] }));
    expect(await cancelTagged(slurm, { tagPrefixes: [found.tag] })).toEqual(found.ids);
  });
});

describe("the environment", () => {
  afterEach(() => vi.unstubAllEnvs());

  test("of a surrounding job neither reaches a new job nor hides it", async () => {
    const stale = { SLURM_JOB_ID: "1", SLURM_CPU_BIND: "mask_cpu:3", SLURM_NTASKS: "2", SLURM_MEM_PER_NODE: "500" };
    const defaults = { SBATCH_JOB_NAME: "theirs", SBATCH_PARTITION: "debug", SQUEUE_PARTITION: "gpu" };
    for (const [name, value] of Object.entries({ ...stale, ...defaults })) vi.stubEnv(name, value);
    const command = ["bash", "-c", 'echo "$SLURM_JOB_NAME $SLURM_JOB_PARTITION [$SLURM_MEM_PER_NODE]"'];
    const job = await submit(command, { launcher: "srun" });
    expect(await slurm.query({ ids: [job.id] })).toHaveLength(1);
    expect(await logOf(job)).toBe("test debug []\n");
    expect(process.env).toMatchObject(stale);
  });
});

test("an outage is never an answer", async () => {
  const controller = (action) => execFileSync("test/lab/slurm-lab", ["controller", action]);
  controller("stop");
  const [submitted, ...others] = await Promise.allSettled([
    submit(SLEEP),
    slurm.query({ ids: ["1"] }),
    slurm.cancel(["1"]),
  ]);
  controller("start");
  expect(submitted.value.status).toBe("uncertain");
  expect(others.map(({ reason }) => reason?.code)).toEqual(["COMMAND_FAILED", "COMMAND_FAILED"]);
});
