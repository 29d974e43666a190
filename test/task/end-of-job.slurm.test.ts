// Slurm's `proctrack/linuxproc` can lose its CPU halfway through signalling a job. No lab does that on demand, so these
// tests send the signals themselves, in the order of Slurm's kill_tree.c.
import { readFileSync } from "node:fs";
import { Client } from "batchpool";
import { describe, expect } from "vitest";
import { linesOf, test, until } from "../cluster/support.js";
import { isRunning } from "../support/local.js";

/** The first attempt goes on after its program has died, and exits with 0. */
const SCRIPT = '[ -e "$0" ] && exec echo whole; sleep 200 & echo $$ $! > "$0"; wait; echo half';

const TASKS = {
  "a command": async (client, path) => (await client.exec("sh", ["-c", SCRIPT, path])).stdout,
  "a command with a grace": async (client, path) =>
    (await client.exec("sh", ["-c", SCRIPT, path], { grace: "30s" })).stdout,
  "a function": (client, path) =>
    client.submit(
      async (script, file) => {
        const { execFileSync } = await import("node:child_process");
        return execFileSync("sh", ["-c", script, file], { encoding: "utf8" }).trim();
      },
      SCRIPT,
      path,
    ),
};

/** The oldest first, which is the order of their pids. */
const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);

function inSlurmsOrder(pid) {
  const children = childrenOf(pid);
  return [...children.flatMap(inSlurmsOrder), ...children];
}

function terminate(pids) {
  for (const pid of pids) {
    try {
      process.kill(Number(pid), "SIGTERM");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }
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
  terminate(order.splice(0, order.indexOf(program) + 1));
  await until(() => !isRunning(shell));
  return { result, rest: order };
}

describe.concurrent("when the end of a job reaches a script's program first", () => {
  test.for(Object.keys(TASKS))("%s runs again", async (kind, { rig }) => {
    const { result, rest } = await cutShort(rig, TASKS[kind]);
    terminate(rest);
    expect(await result).toBe("whole");
  });

  test("the outcome counts after all if the job does not end", async ({ rig }) => {
    const { result } = await cutShort(rig, TASKS["a command"]);
    expect(await result).toBe("half");
  });
});
