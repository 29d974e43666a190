// The end of a job does not reach all its processes at once.
import { readFileSync } from "node:fs";
import { Client } from "batchpool";
import { currentTask } from "batchpool/task";
import { execa } from "execa";
import { beforeAll, describe, expect } from "vitest";
import { signalIfPossible } from "../../src/host/processes.js";
import { linesOf, test, until } from "../cluster/support.js";
import { isRunning, range } from "../support/local.js";

/** The first attempt goes on after its program has died, and exits with 0. */
const SCRIPT = '[ -e "$0" ] && exec echo whole; sleep 200 & echo $$ $! > "$0"; wait; echo half';

async function runScript(path) {
  const { execFileSync } = await import("node:child_process");
  return execFileSync("sh", ["-c", SCRIPT, path], { encoding: "utf8" }).trim();
}

async function runScriptAndSave(path) {
  const { state, save } = currentTask();
  const output = state ?? (await runScript(path));
  await save(output);
  return output;
}

const TASKS = {
  "a command": async (client, path) => (await client.exec("sh", ["-c", SCRIPT, path])).stdout,
  "a command with a grace": async (client, path) =>
    (await client.exec("sh", ["-c", SCRIPT, path], { grace: "30s" })).stdout,
  "a function": (client, path) => client.submit(runScript, path),
  "a function that saves the script's output": (client, path) => client.submit(runScriptAndSave, path),
  "a function with a grace that saves it": (client, path) =>
    client.with({ grace: "30s" }).submit(runScriptAndSave, path),
  "the one item of a map that starts a program": async (client, path) =>
    (await client.map((x) => (x === 1500 ? runScript(path) : x), range(3000)))[1500],
};

/** The oldest first, which is the order of their pids. */
const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);

function inSlurmsOrder(pid) {
  const children = childrenOf(pid);
  return [...children.flatMap(inSlurmsOrder), ...children];
}

function send(signal, pids) {
  for (const pid of pids) signalIfPossible(Number(pid), signal);
}

/** Starts the task, and signals its job as far as the script's program. Gives the rest of the job once the script has ended. */
async function cutShort(rig, start) {
  const cluster = rig.slurm();
  await cluster.scale({ jobs: 1 });
  const client = new Client(cluster, { progress: false });
  const worker = await client.submit(() => process.ppid);
  const result = start(client, rig.path("pids"));
  const [shell, program] = (await until(() => linesOf(rig.path("pids"))[0])).split(" ");
  const order = [...inSlurmsOrder(worker), worker];
  send("SIGTERM", order.splice(0, order.indexOf(program) + 1));
  await until(() => !isRunning(shell));
  return { result, rest: order };
}

// Slurm's `proctrack/linuxproc` can lose its CPU halfway through signalling a job. No lab does that on demand, so these
// tests send the signals themselves, in the order of Slurm's kill_tree.c.
describe.concurrent("when the end of a job reaches a script's program first", () => {
  test.for(Object.keys(TASKS))("%s runs again", async (kind, { rig }) => {
    const { result, rest } = await cutShort(rig, TASKS[kind]);
    send("SIGTERM", rest);
    expect(await result).toBe("whole");
  });

  test("the outcome counts after all if the job does not end", async ({ rig }) => {
    const { result } = await cutShort(rig, TASKS["a command"]);
    expect(await result).toBe("half");
  });
});

test("a site's warning, SIGUSR1 for the whole job, ends none of a worker's processes", async ({ rig }) => {
  const cluster = rig.slurm();
  await cluster.scale({ jobs: 1 });
  const client = new Client(cluster, { progress: false });
  const worker = await client.submit(() => process.ppid);
  const processes = [...inSlurmsOrder(worker), worker];
  send("SIGUSR1", processes);
  await client.exec("true");
  expect(processes.filter(isRunning)).toEqual(processes);
});

describe("an MPI task whose ranks exit with 0 on SIGTERM", () => {
  const RANK = `[ $BATCHPOOL_TASK_ATTEMPT = 1 ] || exec echo whole
    trap 'echo half; exit 0' TERM; echo $SLURM_JOB_ID.$SLURM_STEP_ID >> "$0"; while :; do sleep 0.2; done`;

  beforeAll(() => execa("sacctmgr", ["-i", "modify", "qos", "normal", "set", "GraceTime=600"]));

  const preempt = () => execa("sbatch", ["--partition=gpu", "--qos=urgent", "--output=/dev/null", "--wrap=true"]);

  async function startRanks(rig, options) {
    const cluster = rig.slurm({ queue: "gpu", cores: 8, processes: 4 });
    await cluster.scale({ jobs: 1 });
    const client = new Client(cluster, { progress: false });
    const future = client.exec("sh", ["-c", RANK, rig.path("steps")], { ranks: 2, ...options });
    const step = await until(() => linesOf(rig.path("steps"))[1]);
    return { client, future, step };
  }

  test.for([{}, { grace: "30s" }])("runs again after preemption with a GraceTime (%j)", async (options, { rig }) => {
    const { future, step } = await startRanks(rig, options);
    await preempt();
    expect((await future).stdout).toBe("whole\nwhole");
    expect((await future.info()).jobId).not.toBe(step.split(".")[0]);
  });

  test("is not sent a second SIGTERM when another task makes their worker leave", async ({ rig }) => {
    const { client, future } = await startRanks(rig, { grace: "60s" });
    const saving = `[ $BATCHPOOL_TASK_ATTEMPT = 1 ] || exit 0
      save() { trap : TERM; sh -c 'until [ -e "$0" ]; do sleep 0.2; done' "$1"; echo saved with $? >> "$0"; exit; }
      trap 'save "$1"' TERM; echo ready >> "$0"; while :; do sleep 0.2; done`;
    const other = client.exec("sh", ["-c", saving, rig.path("other"), rig.path("gate")], { ranks: 1, grace: "60s" });
    await until(() => linesOf(rig.path("other")).length > 0);
    await preempt();
    // The first task is given back only after the worker has aborted both.
    await until(async () => (await future.info()).state === "waiting");
    rig.openGate();
    await Promise.all([future, other]);
    expect(linesOf(rig.path("other"))).toEqual(["ready", "saved with 0"]);
  });

  test("fails if only its step is cancelled", async ({ rig }) => {
    const { future, step } = await startRanks(rig);
    await execa("scancel", ["--signal=TERM", step]);
    await expect(future).rejects.toThrow(/killed with SIGTERM.*CANCELLED AT/s);
  });
});
