// The life of child tasks, with real workers and runners.
import { currentTask } from "batchpool/task";
import { join } from "node:path";
import { expect, test } from "vitest";
import { EXAMPLES, runExample } from "../examples/checks.js";
import { scratchDirectory } from "../support/scratch.js";
import { isRunning, localClient, until } from "../support/local.js";
import { ROOT, userProject } from "../support/user-project.js";

/** Sends the pid of each runner from here down to the driver. The deepest task never ends. */
function descend(depth) {
  const { client, send } = currentTask();
  send({ pid: process.pid, worker: process.ppid });
  if (depth === 0) return new Promise(() => setInterval(() => {}, 1000));
  return client.with({ onMessage: send }).submit(descend, depth - 1);
}

/** A line of three tasks, once all of them run. A second attempt of the first asks a child for "again". */
async function startFamily(client, options = {}) {
  const runners = [];
  const future = client.with({ ...options, onMessage: (runner) => runners.push(runner) }).submit(() => {
    return currentTask().attempt === 1 ? descend(2) : currentTask().client.submit(() => "again");
  });
  let hasSettled = false;
  const outcome = future.catch((error) => error.code).finally(() => (hasSettled = true));
  // On a slow machine, a timeout may come before the last of them has started.
  await until(() => runners.length === 3 || hasSettled);
  const haveEnded = () => until(() => !runners.some(({ pid }) => isRunning(pid)));
  return { future, outcome, parent: runners[0], haveEnded };
}

test("descendants end when their parent is cancelled, times out, crashes or loses its worker", async () => {
  const { client } = await localClient();
  const cancelled = await startFamily(client);
  cancelled.future.cancel();
  await cancelled.haveEnded();

  const timedOut = await startFamily(client, { timeout: "4s" });
  expect(await timedOut.outcome).toBe("TIMEOUT");
  await timedOut.haveEnded();

  const crashed = await startFamily(client, { retries: 1 });
  process.kill(crashed.parent.pid, "SIGKILL");
  expect(await crashed.outcome).toBe("again");
  await crashed.haveEnded();

  const lost = await startFamily(client);
  process.kill(lost.parent.worker, "SIGKILL");
  expect(await lost.outcome).toBe("again");
  await lost.haveEnded();
});

test("a task that submits itself passes on what it has changed", async () => {
  const { client } = await localClient();
  function report(change) {
    if (change === "property") report.note = "of the function";
    if (change === "global") globalThis.note = "of the process";
    if (change !== undefined) return currentTask().client.submit(report);
    return report.note ?? (typeof note === "undefined" ? "none" : note);
  }
  const notes = [];
  for (const change of ["nothing", "property", "global"]) notes.push(await client.submit(report, change));
  expect(notes).toEqual(["none", "of the function", "of the process"]);
});

test("a parent goes on without its cores in the end, although the children that hold them keep sending", async () => {
  const { client } = await localClient({ cores: 2 });
  const child = (isQuick) => (isQuick ? "won" : new Promise(() => setInterval(() => currentTask().send("busy"), 50)));
  const winner = client.with({ cores: 2 }).submit(async () => {
    // A faster clock for the parent's minute of patience.
    const { setInterval } = globalThis;
    globalThis.setInterval = (callback, ms) => setInterval(callback, ms === 60_000 ? 2000 : ms);
    const own = currentTask().client.with({ onMessage() {} });
    const children = [true, false, false].map((isQuick) => own.submit(child, isQuick));
    const first = await Promise.race(children);
    for (const future of children) future.cancel();
    return first;
  });
  expect(await winner).toBe("won");
});

test("the example runs on this machine", async () => {
  const name = "adaptive-integral.js";
  EXAMPLES[name](await runExample(name, scratchDirectory(), ["--local"]));
});

test("a wait that can never end is an error that names what the parents hold", async () => {
  const { client } = await localClient({ memory: "300MiB", gpus: 1, resources: { licence: 1 } });
  const askTwice = (options) =>
    client
      .with(options)
      .submit(() =>
        currentTask()
          .client.with(options)
          .submit(() => 1),
      )
      .catch(({ code, message }) => `${code}: ${message}`);
  expect(await askTwice({ memory: "200MiB" })).toMatch(/^UNSATISFIABLE: .*holds 200 MiB of 300 MiB/);
  expect(await askTwice({ gpus: 1 })).toMatch(/^UNSATISFIABLE: .*holds the GPUs/);
  expect(await askTwice({ resources: { licence: 1 } })).toMatch(/^UNSATISFIABLE: .*holds the "licence"/);

  const endless = () => currentTask().client.submit(endless);
  await expect(client.submit(endless)).rejects.toMatchObject({
    code: "UNSATISFIABLE",
    message: expect.stringMatching(/at depth \d+, .*too little memory for another runner/),
  });
  expect(await client.submit(() => currentTask().client.submit(() => "fine"))).toBe("fine");
});

test("the driver is told of children left behind and of `connect()`, and the record has the family", async () => {
  const project = userProject({
    "main.js": `
      import { Client, LocalCluster, connect } from "batchpool";
      import { currentTask } from "batchpool/task";
      const cluster = new LocalCluster({ cores: 1 });
      const client = new Client(cluster);
      const forever = () => new Promise(() => setInterval(() => {}, 1000));
      function careless() {
        const { client } = currentTask();
        client.map(forever, [1, 2]);
        client.submit(forever).catch(() => { throw new Error("wrapped"); });
        return process.pid;
      }
      console.log(await client.submit(careless) === await client.submit(careless));

      async function leaf(n) {
        await new Promise((resolve) => setTimeout(resolve, 300));
        if (n === 2) throw new Error("bad leaf"); // line 17
        console.log("from a child");
      }
      async function tidy() {
        const futures = [() => 1, forever].map((fn) => currentTask().client.submit(fn));
        await Promise.race(futures);
        for (const future of futures) future.cancel();
      }
      await client.submit(tidy);
      const branch = () => currentTask().client.mapSettled(leaf, [1, 2]).then(() => {});
      const root = () => currentTask().client.submit(branch);
      await Promise.all([client.with({ forwardOutput: true }).submit(root), client.exec("true")]);

      const file = cluster.connectionFile;
      client.submit(async () => (await connect(file)).submit(() => 1));
      const write = process.stderr.write.bind(process.stderr);
      await new Promise((resolve) => {
        process.stderr.write = (text) => write(text, () => text.includes("connect()") && resolve());
      });
      await cluster.close();
    `,
  });
  const { stdout, stderr } = await project.node(["main.js"]);
  expect(stdout).toBe("true\nfrom a child");
  expect(stderr.match(/`careless` has returned before all its child tasks had ended/g)).toHaveLength(1);
  expect(stderr).not.toContain("`tidy` has returned");
  expect(stderr).toContain("Use `currentTask().client`");

  const tasks = (...flags) => project.node([join(ROOT, "dist/cli.js"), "tasks", ...flags]).then(({ stdout }) => stdout);
  const listed = JSON.parse(await tasks("--json"));
  const [root, branch, leaf] = ["root", "branch", "leaf"].map((name) => listed.find((task) => task.name === name));
  expect([root.parent, branch.parent, leaf.parent]).toEqual([null, root.id, branch.id]);
  expect(root.history[0].waitedMs).toBeGreaterThan(500);
  expect(await tasks()).toMatch(/ root .*\n.*└ branch .*\n.* {2}└ leaf .*\n.* {2}└ leaf .*\n.* true /);
  const failed = await tasks("--failed");
  expect(failed).toContain(`child of ${branch.id})`);
  expect(failed).toContain("main.js:17:");
});
